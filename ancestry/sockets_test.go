package ancestry

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
)

// connect returns the descriptor of a client's socket of one family, and the ends of its connection as the server sees them.
func connect(t *testing.T, family int, host string) (fd int, client, server netip.AddrPort) {
	t.Helper()
	address := netip.MustParseAddr(host)
	listener, err := net.Listen("tcp", netip.AddrPortFrom(address, 0).String())
	if err != nil {
		t.Skipf("this machine lacks %s: %v", host, err)
	}
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	var to syscall.Sockaddr = &syscall.SockaddrInet6{Port: port, Addr: address.As16()}
	if family == syscall.AF_INET {
		to = &syscall.SockaddrInet4{Port: port, Addr: address.As4()}
	}
	syscall.ForkLock.RLock() // a child of another test must not keep it open
	fd, err = syscall.Socket(family, syscall.SOCK_STREAM, 0)
	syscall.CloseOnExec(fd)
	syscall.ForkLock.RUnlock()
	if err != nil {
		t.Skipf("this machine lacks the family: %v", err)
	}
	if err := syscall.Connect(fd, to); err != nil && !errors.Is(err, syscall.EINTR) {
		t.Fatal(err)
	}
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return fd, conn.RemoteAddr().(*net.TCPAddr).AddrPort(), conn.LocalAddr().(*net.TCPAddr).AddrPort()
}

func TestPeerUserIsKnownOnlyWhileItHoldsItsSocket(t *testing.T) {
	for name, tt := range map[string]struct {
		family int
		host   string
	}{"IPv4": {syscall.AF_INET, "127.0.0.1"}, "IPv6": {syscall.AF_INET6, "::1"}, "IPv4 in IPv6": {syscall.AF_INET6, "127.0.0.1"}} {
		t.Run(name, func(t *testing.T) {
			fd, client, server := connect(t, tt.family, tt.host)
			if uid, err := PeerUser(t.Context(), client, server); uid != os.Geteuid() || err != nil {
				t.Errorf("while open: got %d and %v", uid, err)
			}
			elsewhere := netip.AddrPortFrom(netip.MustParseAddr("192.0.2.7"), client.Port())
			if uid, err := PeerUser(t.Context(), elsewhere, server); !errors.Is(err, errNoPeer) {
				t.Errorf("the same port on another machine: got %d and %v", uid, err)
			}
			syscall.Close(fd)
			if uid, err := PeerUser(t.Context(), client, server); !errors.Is(err, errNoPeer) {
				t.Errorf("once closed: got %d and %v", uid, err)
			}
		})
	}
}

func TestUserInLsof(t *testing.T) {
	const output = "p10\nu501\nf7\nn127.0.0.1:9789\nf8\nn127.0.0.1:9789->127.0.0.1:5000\n" +
		"p11\nu502\nf5\nn127.0.0.1:5000->127.0.0.1:9789\nf6\nn[::ffff:127.0.0.1]:5001->[::ffff:127.0.0.1]:9789\n" +
		"p12\nf3\nn127.0.0.1:5002->127.0.0.1:9789\n\n" +
		"p13\nu0\nf3\nn[::1]:5003->[::1]:9789\nf4\nn127.0.0.1:5004->127.0.0.1:80\n"
	const nobody = -1
	for from, want := range map[string]int{
		"127.0.0.1:5000": 502, "127.0.0.1:5001": 502, "[::1]:5003": 0,
		"127.0.0.1:5002": nobody, "127.0.0.1:5003": nobody, "127.0.0.1:5004": nobody,
	} {
		client := netip.MustParseAddrPort(from)
		uid, err := userInLsof(output, newSocketEnds(client, netip.AddrPortFrom(client.Addr(), 9789)))
		if errors.Is(err, errNoPeer) {
			uid = nobody
		}
		if uid != want {
			t.Errorf("%s: got %d, want %d", from, uid, want)
		}
	}
}
