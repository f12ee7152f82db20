package ancestry

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
)

// PeerUser returns the account whose socket at client is connected to server on this machine.
// Unless we are root, macOS shows only our own account's sockets, and any other is ErrNoPeer.
func PeerUser(ctx context.Context, client, server netip.AddrPort) (uid int, err error) {
	ctx, cancel := context.WithTimeout(ctx, lsofTimeout)
	defer cancel()
	output, err := exec.CommandContext(ctx, "/usr/sbin/lsof", "-nPw", "-F", "un", fmt.Sprint("-iTCP:", client.Port())).Output()
	// It exits 1 when it finds nothing.
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return 0, fmt.Errorf("cannot list sockets: %w", err)
	}
	return userInLsof(string(output), newSocketEnds(client, server))
}
