package ancestry

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"

	"github.com/clawsup/clawsup/internal/subprocess"
)

// PeerUser returns the account whose socket at client is connected to server on this machine.
// Unless we are root, macOS shows only our own account's sockets, and any other is ErrNoPeer.
func PeerUser(ctx context.Context, client, server netip.AddrPort) (uid int, err error) {
	argv := []string{"/usr/sbin/lsof", "-nPw", "-F", "un", fmt.Sprint("-iTCP:", client.Port())}
	output, err := subprocess.Command{Argv: argv, Timeout: lsofTimeout}.Run(ctx)
	// It exits 1 when it finds nothing.
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return 0, fmt.Errorf("cannot list sockets: %w", err)
	}
	return userInLsof(output.Stdout, newSocketEnds(client, server))
}
