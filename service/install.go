package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	kardianos "github.com/kardianos/service"
)

// Installation is clawsup as a service of systemd or launchd. Its file can be
// read by every user, so nothing in here may be a secret.
type Installation struct {
	Profile string // each profile has a service of its own
	System  bool   // the machine's service, as against the user's
	User    string // whom it runs as
	Dir     string // where it starts
	Argv    []string
	Env     []string
	// LogFile takes the daemon's output under launchd, which has no journal.
	LogFile string
	// StopTimeout is how long a child gateway may drain.
	StopTimeout time.Duration

	override installer // nil is this machine's own
}

// stopSeconds is how long the manager is to wait for a stop: for the gateway's drain, and then for the daemon itself.
func (in Installation) stopSeconds() int {
	return int(math.Ceil((in.StopTimeout + 30*time.Second).Seconds()))
}

// installer is what differs between systemd and launchd when installing one service.
type installer interface {
	Driver
	file() string
	render(in Installation) (string, error)
	// reachable returns an error, with its fix, unless the manager answers.
	reachable(ctx context.Context) error
	// register writes the file, which does not exist, and has the service start at boot or login.
	register(ctx context.Context, text string) error
	// activate queues a start from the file as it is now, in place of any running process.
	activate(ctx context.Context) error
	// unregister queues a stop and removes the file.
	unregister(ctx context.Context) error
}

func (in Installation) manager() installer {
	switch {
	case in.override != nil:
		return in.override
	case runtime.GOOS == "darwin":
		return thisMac().job(strings.TrimSuffix("dev.clawsup.agent."+in.Profile, "."), in.System)
	case in.Profile == "":
		return &systemd{systemTool("systemctl"), in.System, "clawsup.service"}
	}
	return &systemd{systemTool("systemctl"), in.System, "clawsup-" + in.Profile + ".service"}
}

// Driver returns the driver of clawsup's own service, installed or not.
func (in Installation) Driver() Driver { return in.manager() }

// File returns the path of the unit or plist.
func (in Installation) File() string { return in.manager().file() }

// Text returns the unit or plist.
func (in Installation) Text() (string, error) {
	for _, value := range slices.Concat(in.Argv, in.Env, []string{in.User, in.Dir, in.LogFile}) {
		if !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
			return "", fmt.Errorf("cannot put %q in a service file: it has a control character or is not UTF-8; rename it", value)
		}
	}
	return in.manager().render(in)
}

// Reachable returns an error that names the fix, unless the service manager answers.
func (in Installation) Reachable(ctx context.Context) error { return in.manager().reachable(ctx) }

// Install writes the service's file, in place of an earlier one, and queues a
// fresh start. If the file cannot be written, the earlier one is kept.
func (in Installation) Install(ctx context.Context) error {
	m := in.manager()
	text, err := in.Text()
	if err != nil {
		return err
	}
	// kardianos refuses to replace a file. Neither manager reads one with this ending.
	earlier := m.file() + ".old"
	if err := os.Rename(m.file(), earlier); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot replace the %s: %w", m, err)
	}
	if err = m.register(ctx, text); err == nil {
		err = os.Chmod(m.file(), 0o644) // whatever the umask: launchd refuses a file that others may write
	}
	if err != nil {
		os.Remove(m.file())
		_ = os.Rename(earlier, m.file()) // there is none on a first install
		return fmt.Errorf("cannot install the %s: %w", m, err)
	}
	os.Remove(earlier)
	if err := m.activate(ctx); err != nil {
		return fmt.Errorf("cannot start the %s: %w", m, err)
	}
	return nil
}

// Uninstall queues a stop of the service, and removes its file. It touches nothing else.
func (in Installation) Uninstall(ctx context.Context) error {
	if err := in.manager().unregister(ctx); err != nil {
		return fmt.Errorf("cannot remove the %s: %w", in.manager(), err)
	}
	return nil
}

// libraryService returns kardianos's handle on a service whose file is text, which
// must not contain "{{". Its own templates neither quote nor start at boot.
func libraryService(name string, system bool, text string) (kardianos.Service, error) {
	return kardianos.New(nil, &kardianos.Config{Name: name, Option: kardianos.KeyValue{
		"UserService": !system, "SystemdScript": text, "LaunchdConfig": text,
	}})
}
