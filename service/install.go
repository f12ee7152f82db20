package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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

	host host // nil is this machine's
}

// stopMargin is the daemon's own time to stop, after its gateway's.
const stopMargin = 30 * time.Second

// host is what differs between systemd and launchd when installing one service.
type host interface {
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

func (in Installation) on() host {
	switch {
	case in.host != nil:
		return in.host
	case runtime.GOOS == "darwin":
		return thisMac().job(strings.TrimSuffix("dev.clawsup.agent."+in.Profile, "."), in.System)
	case in.Profile == "":
		return &systemd{systemTool("systemctl"), in.System, "clawsup.service"}
	}
	return &systemd{systemTool("systemctl"), in.System, "clawsup-" + in.Profile + ".service"}
}

// Driver returns the driver of clawsup's own service, installed or not.
func (in Installation) Driver() Driver { return in.on() }

// File returns the path of the unit or plist.
func (in Installation) File() string { return in.on().file() }

// Text returns the unit or plist.
func (in Installation) Text() (string, error) {
	for _, value := range slices.Concat(in.Argv, in.Env, []string{in.User, in.Dir, in.LogFile}) {
		if !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
			return "", fmt.Errorf("cannot put %q in a service file: it has a control character or is not UTF-8; rename it", value)
		}
	}
	return in.on().render(in)
}

// Reachable returns an error that names the fix, unless the service manager answers.
func (in Installation) Reachable(ctx context.Context) error { return in.on().reachable(ctx) }

// Install writes the service's file, in place of an earlier one, and queues a
// fresh start. If the file cannot be written, the earlier one is kept.
func (in Installation) Install(ctx context.Context) error {
	h := in.on()
	text, err := in.Text()
	if err != nil {
		return err
	}
	// kardianos refuses to replace a file. Neither manager reads one with this ending.
	earlier := h.file() + ".old"
	if err := os.Rename(h.file(), earlier); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot replace the %s: %w", h, err)
	}
	if err = h.register(ctx, text); err == nil {
		err = os.Chmod(h.file(), 0o644) // whatever the umask: launchd refuses a file that others may write
	}
	if err != nil {
		os.Remove(h.file())
		_ = os.Rename(earlier, h.file()) // there is none on a first install
		return fmt.Errorf("cannot install the %s: %w", h, err)
	}
	os.Remove(earlier)
	if err := h.activate(ctx); err != nil {
		return fmt.Errorf("cannot start the %s: %w", h, err)
	}
	return nil
}

// Uninstall queues a stop of the service, and removes its file. It touches nothing else.
func (in Installation) Uninstall(ctx context.Context) error {
	h := in.on()
	if err := h.unregister(ctx); err != nil {
		return fmt.Errorf("cannot remove the %s: %w", h, err)
	}
	return nil
}

// library returns kardianos's handle on a service whose file is text, which
// must not contain "{{". Its own templates neither quote nor start at boot.
func library(name string, system bool, text string) (kardianos.Service, error) {
	return kardianos.New(nil, &kardianos.Config{Name: name, Option: kardianos.KeyValue{
		"UserService": !system, "SystemdScript": text, "LaunchdConfig": text,
	}})
}
