package ancestry

import (
	"errors"
	"fmt"
	"net"
)

// Peer returns the process and user at the other end of conn, as the kernel
// names them. The pid is 0 for a process outside our pid namespace.
func Peer(conn *net.UnixConn) (pid int, uid int, err error) {
	raw, err := conn.SyscallConn()
	if err == nil {
		var peerErr error
		err = raw.Control(func(fd uintptr) { pid, uid, peerErr = peerOf(int(fd)) })
		err = errors.Join(err, peerErr)
	}
	if err != nil {
		return 0, 0, fmt.Errorf("cannot identify the caller: %w", err)
	}
	return pid, uid, nil
}
