package ancestry

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v3/process"

	"github.com/clawsup/clawsup/internal/record"
)

// tableLine is the length of a line of /proc/net/tcp.
const tableLine = 150

var socketTables = []string{"/proc/net/tcp", "/proc/net/tcp6"}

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
	if owner, ok := oldest(owners); ok {
		return owner.Process, nil
	}
	if ListenerSocket(port) == "" {
		return record.Process{}, ErrNoListener // it closed while we looked
	}
	return record.Process{}, ErrHidden
}

// Listens reports whether p is alive and listens on the port. It returns
// ErrHidden when something listens and we may not look into p.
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
		return false, ErrHidden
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
	var local, others []string
	suffix := fmt.Sprintf(":%04X", port)
	for _, table := range socketTables {
		f, err := os.Open(table)
		if errors.Is(err, fs.ErrNotExist) && strings.HasSuffix(table, "6") {
			continue // IPv6 is off
		}
		if err != nil {
			return nil, fmt.Errorf("cannot list sockets: %w", err)
		}
		defer f.Close()
		const address, state, inode, listening = 1, 3, 9, "0A"
		lines := bufio.NewScanner(f)
		lines.Buffer(make([]byte, tableLine), bufio.MaxScanTokenSize)
		lines.Scan() // the heading
		for lines.Scan() {
			fields := strings.Fields(lines.Text())
			if len(fields) <= inode || fields[state] != listening {
				break // the kernel lists listeners first
			}
			switch host, ok := strings.CutSuffix(fields[address], suffix); {
			case ok && reachedByLoopback(host) && !all:
				return []string{fields[inode]}, nil
			case ok && reachedByLoopback(host):
				local = append(local, fields[inode])
			case ok:
				others = append(others, fields[inode])
			}
		}
		if err := lines.Err(); err != nil {
			return nil, fmt.Errorf("cannot list sockets: %w", err)
		}
	}
	return append(local, others...), nil
}

func reachedByLoopback(host string) bool {
	address := tableAddress(host)
	return address.IsLoopback() || address.IsUnspecified()
}

// tableAddress reads an address as /proc prints it: 32-bit words in the machine's byte order.
func tableAddress(host string) netip.Addr {
	ip, _ := hex.DecodeString(host)
	for i := 0; i+4 <= len(ip); i += 4 {
		binary.NativeEndian.PutUint32(ip[i:], binary.BigEndian.Uint32(ip[i:]))
	}
	address, _ := netip.AddrFromSlice(ip) // not valid if it is none
	return address.Unmap()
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
