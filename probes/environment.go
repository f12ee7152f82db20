// Package probes reads and never acts. It checks a server's health, the
// environment in which services run, and what throttles a process.
package probes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/subprocess"
)

// queryTimeout bounds a run of one of the system's own programs.
const queryTimeout = 10 * time.Second

// Environment reads the surroundings in which services run. Its zero value
// is this machine. An error from any method means unknown.
type Environment struct {
	// Root is put before every path that is opened.
	Root string
	// FakeQuery, if set, answers in place of the system's programs.
	FakeQuery func(argv []string) (string, error)
}

// Query returns what a program of the system, such as systemctl, prints. When
// the program fails, that includes its error stream.
func (e Environment) Query(ctx context.Context, argv ...string) (string, error) {
	if e.FakeQuery != nil {
		return e.FakeQuery(argv)
	}
	cmd := subprocess.Command{Argv: argv, Env: append(os.Environ(), "LC_ALL=C"), Timeout: queryTimeout}
	if os.Getenv("XDG_RUNTIME_DIR") == "" { // as under cron or su, where systemctl could not find the user's manager
		cmd.Env = append(cmd.Env, fmt.Sprintf("XDG_RUNTIME_DIR=/run/user/%d", os.Getuid()))
	}
	output, err := cmd.Run(ctx)
	if err != nil {
		first, _, _ := strings.Cut(output.Stderr, "\n")
		return output.Stdout + output.Stderr, fmt.Errorf("%s: %w", strings.TrimSpace(filepath.Base(argv[0])+" "+first), err)
	}
	return output.Stdout, nil
}

// FreeDisk returns how many bytes an ordinary user can still write at path,
// and a number that is the same for paths on one disk.
func (e Environment) FreeDisk(path string) (free uint64, disk int64, err error) {
	var space unix.Statfs_t
	var file unix.Stat_t
	if err := errors.Join(unix.Statfs(e.Root+path, &space), unix.Stat(e.Root+path, &file)); err != nil {
		return 0, 0, fmt.Errorf("cannot measure the disk of %s: %w", path, err)
	}
	if space.Blocks == 0 {
		return 0, 0, fmt.Errorf("the disk of %s does not tell its size", path)
	}
	return space.Bavail * uint64(space.Bsize), int64(file.Dev), nil
}

// Lingers reports whether systemd keeps a user's services running without a login.
func (e Environment) Lingers(user string) (bool, error) {
	_, err := os.Stat(e.Root + "/var/lib/systemd/linger/" + user)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

var (
	nodeHeader = pattern.New(`(?m)^#define NODE_(?:MAJOR|MINOR|PATCH)_VERSION (\d+)`)
	nodeFolder = pattern.New(`/node(?:js|-versions)?(?:@\d+)?[/-]v?(\d+\.\d+\.\d+)[/_-]|/node@(\d+)/`)
)

// NodeVersion returns the version of the Node at path without running it,
// from the headers installed with it or from its folder's name. The answer
// is three numbers, the major version alone, or empty.
func (e Environment) NodeVersion(path string) string {
	real, err := filepath.EvalSymlinks(e.Root + path)
	if err != nil {
		return ""
	}
	header, _ := os.ReadFile(filepath.Join(real, "../../include/node/node_version.h"))
	if parts := nodeHeader().FindAllSubmatch(header, 3); len(parts) == 3 {
		return fmt.Sprintf("%s.%s.%s", parts[0][1], parts[1][1], parts[2][1])
	}
	if m := nodeFolder().FindStringSubmatch(real); m != nil {
		return m[1] + m[2]
	}
	return ""
}
