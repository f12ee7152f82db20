package ancestry

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/clawsup/clawsup/internal/record"
)

var (
	// ErrNoListener means that nothing listens on the port.
	ErrNoListener = errors.New("nothing listens on the port")
	// errHidden means that something listens on the port, but we may not see what.
	errHidden = errors.New("the port belongs to a process that this user may not inspect")
	// errNoPeer means that no process which we can see holds the other end of a connection.
	errNoPeer = errors.New("no process in sight holds the other end of the connection")
)

// oldest returns the first started of these processes, or zero if all have ended. Children inherit
// a listening socket, and it is the one that opened it that owns the port.
func oldest(pids []int) record.Process {
	var first entry
	for _, pid := range pids {
		e, err := lookup(pid)
		if err != nil || e.zombie {
			continue
		}
		if first.PID == 0 || e.StartTicks < first.StartTicks || e.PID == first.parent {
			first = e
		}
	}
	return first.Process
}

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

// socketEnds are the addresses of one TCP socket, as the process that holds it sees them.
type socketEnds struct{ local, remote netip.AddrPort }

// newSocketEnds gives each address one spelling, since an IPv6 socket can carry an IPv4 connection.
func newSocketEnds(local, remote netip.AddrPort) socketEnds {
	plain := func(a netip.AddrPort) netip.AddrPort {
		return netip.AddrPortFrom(a.Addr().Unmap().WithZone(""), a.Port())
	}
	return socketEnds{plain(local), plain(remote)}
}

// userInLsof finds the owner of a socket in what `lsof -nP -F un` prints. Each process is a line
// "pPID" and a line "uUID", and then each of its sockets has a line "nLOCAL->REMOTE".
func userInLsof(output string, socket socketEnds) (uid int, err error) {
	user := ""
	for line := range strings.Lines(output) {
		switch value := strings.TrimSpace(line[1:]); line[0] {
		case 'p':
			user = ""
		case 'u':
			user = value
		case 'n':
			from, to, _ := strings.Cut(value, "->")
			local, _ := netip.ParseAddrPort(from) // what is no address matches none
			remote, _ := netip.ParseAddrPort(to)
			if uid, err := strconv.Atoi(user); err == nil && newSocketEnds(local, remote) == socket {
				return uid, nil
			}
		}
	}
	return 0, errNoPeer
}
