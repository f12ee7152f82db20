package service

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	kardianos "github.com/kardianos/service"
)

const unitTemplate = `# Written by "clawsup install", which replaces it. Put your own settings in a drop-in.
[Unit]
Description=clawsup, the gateway's supervisor
StartLimitIntervalSec=0
%s
[Service]
Type=notify
ExecStart=%s
WorkingDirectory=-%s
%sRestart=always
RestartSec=3
WatchdogSec=60
# Only clawsup gets SIGTERM, so that a gateway run as its child can drain.
KillMode=mixed
TimeoutStopSec=%d
OOMPolicy=continue

[Install]
WantedBy=%s
`

func (s *systemd) file() string {
	if s.system {
		return "/etc/systemd/system/" + s.unit
	}
	return userUnitPath(s.unit)
}

func (s *systemd) render(in Installation) (string, error) {
	argv := in.Argv
	if strings.ContainsAny(argv[0], `"'\$`) { // systemd takes these in an argument, but not in a program's path
		argv = slices.Concat([]string{"/bin/sh", "-c", `exec "$0" "$@"`}, argv)
	}
	var command []string
	for _, arg := range argv {
		command = append(command, quoteUnitWord(strings.ReplaceAll(arg, "$", "$$")))
	}
	var order, settings string
	target := "default.target"
	if s.system {
		order, target = "Wants=network-online.target\nAfter=network-online.target\n", "multi-user.target"
		settings = "User=" + strings.ReplaceAll(in.User, "%", "%%") + "\n"
	}
	for _, pair := range in.Env {
		settings += "Environment=" + quoteUnitWord(pair) + "\n"
	}
	// This setting knows no quotes, so an awkward folder is left to "~", the account's home.
	dir := strings.ReplaceAll(in.Dir, "%", "%%")
	if quoteUnitWord(in.Dir) != dir {
		dir = "~"
	}
	return fmt.Sprintf(unitTemplate, order, strings.Join(command, " "), dir, settings, in.stopSeconds(), target), nil
}

// quoteUnitWord spells text as one word that systemd and kardianos both take literally.
func quoteUnitWord(text string) string {
	text = strings.ReplaceAll(text, "%", "%%")
	if text != "" && !strings.ContainsAny(text, ` "'\;{`) {
		return text
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "{{", `{\x7b`).Replace(text) + `"`
}

func (s *systemd) reachable(ctx context.Context) error {
	if !systemdBooted() {
		return fmt.Errorf("%w: this machine does not run systemd; "+
			"run `clawsup daemon` as the container's entry point or from your own init system, "+
			"with manager = \"child\" under [gateway] (on WSL, set systemd=true in /etc/wsl.conf)", ErrUnreachable)
	}
	_, err := s.show(ctx, "LoadState")
	if err != nil && !s.system {
		return fmt.Errorf("%w; start this user's systemd with `sudo loginctl enable-linger $USER`, "+
			"or run `sudo clawsup install --system`", err)
	}
	return err
}

// libraryService also sets what systemctl needs in this process's environment, since kardianos runs it there.
func (s *systemd) libraryService(text string) (kardianos.Service, error) {
	if dir := missingRuntimeDir(); dir != "" {
		os.Setenv("XDG_RUNTIME_DIR", dir)
		os.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+dir+"/bus")
	}
	os.Setenv("PATH", os.Getenv("PATH")+":"+filepath.Dir(string(s.systemctl)))
	return libraryService(strings.TrimSuffix(s.unit, ".service"), s.system, text)
}

func (s *systemd) register(ctx context.Context, text string) error {
	service, err := s.libraryService(text)
	if err != nil {
		return err
	}
	err = service.Install()
	if written, _ := os.ReadFile(s.file()); err != nil && string(written) != text {
		return err
	}
	p, showErr := s.show(ctx, "FragmentPath")
	if showErr == nil && !sameFile(p["FragmentPath"], s.file()) {
		return fmt.Errorf("systemd does not read %s; check that HOME is this account's own, "+
			"and that XDG_CONFIG_HOME is not set for systemd", s.file())
	}
	if err != nil {
		return cmp.Or(s.runVerb(ctx, "enable"), err) // kardianos drops the reason
	}
	return showErr
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func (s *systemd) activate(ctx context.Context) error { return s.queue(ctx, "restart") }

// unregister stops the service first, while systemd still knows how long that may take.
func (s *systemd) unregister(ctx context.Context) error {
	service, err := s.libraryService("")
	if err != nil {
		return err
	}
	if err := s.Stop(ctx); err != nil {
		return err
	}
	return service.Uninstall()
}
