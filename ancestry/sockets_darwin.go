package ancestry

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"strconv"
	"time"

	psnet "github.com/shirou/gopsutil/v3/net"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/subprocess"
)

const lsofTimeout = 10 * time.Second

// Listener returns the process that listens on a local TCP port, over IPv4 or IPv6.
func Listener(port int) (record.Process, error) {
	const everyProcess = 0
	owners, err := listeners(everyProcess, port)
	if err != nil {
		return record.Process{}, err
	}
	if owner := oldest(owners); owner.PID != 0 {
		return owner, nil
	}
	// lsof leaves out other users' sockets, so only a connection tells hidden from absent.
	conn, err := net.DialTimeout("tcp", net.JoinHostPort("localhost", strconv.Itoa(port)), time.Second)
	if err != nil {
		return record.Process{}, ErrNoListener
	}
	conn.Close()
	return record.Process{}, errHidden
}

// Listens reports whether p is alive and listens on the port.
func Listens(p record.Process, port int) (bool, error) {
	if alive, err := Alive(p); !alive {
		return false, err
	}
	owners, err := listeners(p.PID, port)
	return len(owners) > 0, err
}

// ListenerSocket is always empty on macOS, which does not name another user's sockets.
func ListenerSocket(int) string { return "" }

func listeners(pid, port int) ([]int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lsofTimeout)
	defer cancel()
	conns, err := psnet.ConnectionsPidWithContext(ctx, "tcp", int32(pid))
	if err != nil {
		return nil, fmt.Errorf("cannot list sockets: %w", err)
	}
	var pids []int
	for _, c := range conns {
		if c.Status == "LISTEN" && int(c.Laddr.Port) == port {
			pids = append(pids, int(c.Pid))
		}
	}
	return pids, nil
}

// PeerUser returns the account whose socket at client is connected to server on this machine.
// Unless we are root, macOS shows only our own account's sockets, and any other is errNoPeer.
func PeerUser(ctx context.Context, client, server netip.AddrPort) (uid int, err error) {
	argv := []string{"/usr/sbin/lsof", "-nPw", "-F", "un", fmt.Sprint("-iTCP:", client.Port())}
	output, err := subprocess.Command{Argv: argv, Timeout: lsofTimeout}.Run(ctx)
	// It exits 1 when it finds nothing.
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return 0, fmt.Errorf("cannot list sockets: %w", err)
	}
	return userInLsof(output.Stdout, newSocketEnds(client, server))
}
