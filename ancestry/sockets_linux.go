package ancestry

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v3/process"

	"github.com/clawsup/clawsup/internal/record"
)

// tableLine is the length of a line of /proc/net/tcp.
const tableLine = 150

var socketTables = []string{"/proc/net/tcp", "/proc/net/tcp6"}

// socketRow is one line of a socket table, as the kernel prints it.
type socketRow struct{ local, remote, state, uid, inode string }

// socketRows reads a socket table, bufferSize bytes at a time. An error ends the rows.
func socketRows(table string, bufferSize int) iter.Seq2[socketRow, error] {
	return func(yield func(socketRow, error) bool) {
		f, err := os.Open(table)
		if errors.Is(err, fs.ErrNotExist) && strings.HasSuffix(table, "6") {
			return // IPv6 is off
		}
		if err == nil {
			defer f.Close()
			lines := bufio.NewScanner(f)
			lines.Buffer(make([]byte, bufferSize), bufio.MaxScanTokenSize)
			lines.Scan() // the heading
			for lines.Scan() {
				if c := strings.Fields(lines.Text()); len(c) > 9 && !yield(socketRow{c[1], c[2], c[3], c[7], c[9]}, nil) {
					return
				}
			}
			err = lines.Err()
		}
		if err != nil {
			yield(socketRow{}, fmt.Errorf("cannot list sockets: %w", err))
		}
	}
}

// Listener returns the process that listens on a local TCP port, over IPv4 or IPv6.
func Listener(port int) (record.Process, error) {
	sockets, err := listeningSockets(port, false)
	if err != nil {
		return record.Process{}, err
	}
	if len(sockets) == 0 {
		return record.Process{}, ErrNoListener
	}
	pids, err := process.Pids()
	if err != nil {
		return record.Process{}, fmt.Errorf("cannot list processes: %w", err)
	}
	var owners []int
	for _, pid := range pids {
		if has, _ := hasSocket(int(pid), sockets[:1]); has {
			owners = append(owners, int(pid))
		}
	}
	if owner := oldest(owners); owner.PID != 0 {
		return owner, nil
	}
	if ListenerSocket(port) == "" {
		return record.Process{}, ErrNoListener // it closed while we looked
	}
	return record.Process{}, errHidden
}

// Listens reports whether p is alive and listens on the port. It returns
// errHidden when something listens and we may not look into p.
func Listens(p record.Process, port int) (bool, error) {
	sockets, err := listeningSockets(port, true)
	if err != nil || len(sockets) == 0 {
		return false, err
	}
	has, readErr := hasSocket(p.PID, sockets)
	if alive, err := Alive(p); !alive {
		return false, err
	}
	if errors.Is(readErr, fs.ErrPermission) {
		return false, errHidden
	}
	return has, readErr
}

// ListenerSocket names the socket that listens on the port, even when its
// owner is hidden. The name changes when the port is opened again. It is empty when unknown.
func ListenerSocket(port int) string {
	if sockets, _ := listeningSockets(port, false); len(sockets) > 0 {
		return sockets[0]
	}
	return ""
}

// listeningSockets returns the inodes of the port's listeners, those that loopback reaches first.
// Unless all are wanted it stops at the first of those, and it reads a line at
// a time: the kernel takes milliseconds to look for what follows the listeners.
func listeningSockets(port int, all bool) ([]string, error) {
	const listening = "0A"
	var local, others []string
	for _, table := range socketTables {
		for row, err := range socketRows(table, tableLine) {
			if err != nil {
				return nil, err
			}
			if row.state != listening {
				break // the kernel lists listeners first
			}
			switch address := parseAddress(row.local); {
			case int(address.Port()) != port:
			case !address.Addr().IsLoopback() && !address.Addr().IsUnspecified():
				others = append(others, row.inode)
			case all:
				local = append(local, row.inode)
			default:
				return []string{row.inode}, nil
			}
		}
	}
	return append(local, others...), nil
}

// parseAddress reads HOST:PORT as /proc prints it: in hexadecimal, the host as 32-bit words in the machine's byte order.
func parseAddress(text string) netip.AddrPort {
	host, digits, _ := strings.Cut(text, ":")
	port, _ := strconv.ParseUint(digits, 16, 16)
	ip, _ := hex.DecodeString(host)
	for i := 0; i+4 <= len(ip); i += 4 {
		binary.NativeEndian.PutUint32(ip[i:], binary.BigEndian.Uint32(ip[i:]))
	}
	address, _ := netip.AddrFromSlice(ip) // not valid if it is none
	return netip.AddrPortFrom(address.Unmap(), uint16(port))
}

func hasSocket(pid int, inodes []string) (bool, error) {
	dir := procPath(pid, "fd/")
	fds, err := os.ReadDir(dir)
	if err != nil {
		return false, err
	}
	for _, fd := range fds {
		target, err := os.Readlink(dir + fd.Name())
		if errors.Is(err, fs.ErrPermission) {
			return false, err
		}
		if inode, ok := strings.CutPrefix(target, "socket:["); ok && slices.Contains(inodes, strings.TrimSuffix(inode, "]")) {
			return true, nil
		}
	}
	return false, nil
}

// tableReadings is how often a socket is looked for. The kernel can pass one over when others close while it lists them.
const tableReadings = 3

// PeerUser returns the account whose socket at client is connected to server on this machine.
func PeerUser(_ context.Context, client, server netip.AddrPort) (uid int, err error) {
	const bufferSize = 4 << 10
	wanted := newSocketEnds(client, server)
	for range tableReadings {
		for _, table := range socketTables {
			for row, err := range socketRows(table, bufferSize) {
				if err != nil {
					return 0, err
				}
				// A socket that its process has closed has no inode, and may be listed as root's whoever had it.
				if row.inode != "0" && newSocketEnds(parseAddress(row.local), parseAddress(row.remote)) == wanted {
					return strconv.Atoi(row.uid)
				}
			}
		}
	}
	return 0, errNoPeer
}
