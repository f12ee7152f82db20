package ancestry

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// tableReadings is how often a socket is looked for. The kernel can pass one over when others close while it lists them.
const tableReadings = 3

// PeerUser returns the account whose socket at client is connected to server on this machine.
func PeerUser(_ context.Context, client, server netip.AddrPort) (uid int, err error) {
	for range tableReadings {
		for _, table := range socketTables {
			if uid, err := userInTable(table, newSocketEnds(client, server)); !errors.Is(err, ErrNoPeer) {
				return uid, err
			}
		}
	}
	return 0, ErrNoPeer
}

func userInTable(table string, socket socketEnds) (uid int, err error) {
	f, err := os.Open(table)
	if errors.Is(err, fs.ErrNotExist) && strings.HasSuffix(table, "6") {
		return 0, ErrNoPeer // IPv6 is off
	}
	if err != nil {
		return 0, fmt.Errorf("cannot list sockets: %w", err)
	}
	defer f.Close()
	const local, remote, user, inode = 1, 2, 7, 9
	lines := bufio.NewScanner(f)
	for lines.Scan() {
		fields := strings.Fields(lines.Text())
		// A socket that its process has closed has no inode, and may be listed as root's whoever had it.
		if len(fields) > inode && fields[inode] != "0" && newSocketEnds(tableEnd(fields[local]), tableEnd(fields[remote])) == socket {
			return strconv.Atoi(fields[user])
		}
	}
	if err := lines.Err(); err != nil {
		return 0, fmt.Errorf("cannot list sockets: %w", err)
	}
	return 0, ErrNoPeer
}

// tableEnd reads an address and its port. It is not valid for anything else, such as a heading.
func tableEnd(text string) netip.AddrPort {
	host, digits, _ := strings.Cut(text, ":")
	port, _ := strconv.ParseUint(digits, 16, 16)
	return netip.AddrPortFrom(tableAddress(host), uint16(port))
}
