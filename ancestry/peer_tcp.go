package ancestry

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
)

// ErrNoPeer means that no process which we can see holds the other end of a connection.
var ErrNoPeer = errors.New("no process in sight holds the other end of the connection")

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
	return 0, ErrNoPeer
}
