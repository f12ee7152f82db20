package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/subprocess"
	"github.com/clawsup/clawsup/restart"
)

// guarded is the gateway as a restart and the watch use it.
type guarded struct {
	*Gateway
	// unkept means that there is no daemon to keep a child running.
	unkept bool
}

func (g guarded) Obstacle(s record.Sighting) string {
	switch manager := config.Manager(g.Name()); {
	case manager == config.ManagerChild && g.unkept:
		return "the gateway is a child of clawsup's daemon, which is not running; run `clawsup daemon`, or `clawsup install`"
	case s.Stranger != "":
		return fmt.Sprintf("port %d is held by %s, which is not the gateway of the %s; stop that, or give the gateway another port", g.health.LocalPort(), s.Stranger, g)
	case manager == config.ManagerRPC && s.Service.PID == 0 && !s.Health.Answer.Serving():
		return "no gateway is running, and no service could start one; run `openclaw gateway install`, or `openclaw gateway run`"
	}
	return ""
}

func (guarded) Signal(p record.Process, sig syscall.Signal) bool {
	return p.PID != 0 && ancestry.Signal(p, sig) == nil
}

func (g guarded) Connect(ctx context.Context) (restart.Conn, error) {
	client, err := g.Dial(ctx)
	if err != nil {
		return nil, err
	}
	return client, nil
}

func (g guarded) OwnGoodFile() string      { return g.Install.LastGoodFile }
func (g guarded) InstalledVersion() string { return g.Install.Version }

func (g guarded) Clobbered(config []byte) bool {
	return slices.ContainsFunc(g.Install.ClobberedFiles(), func(path string) bool {
		data, err := regular.ReadFile(path, openclaw.MaxFileSize)
		return err == nil && bytes.Equal(data, config)
	})
}

// BootedOnFile goes by the inode's change time, which `cp -p` and `mv` cannot set back.
func (g guarded) BootedOnFile(s record.Sighting) bool {
	var file unix.Stat_t
	if unix.Stat(g.ConfigFile(), &file) != nil {
		return false
	}
	changed := time.Unix(file.Ctim.Unix())
	if s.Health.Uptime > 0 && s.Listener.PID == 0 { // in a container
		const longestBoot = time.Minute // the config is read before the uptime begins
		return changed.Before(time.Now().Add(-s.Health.Uptime - longestBoot))
	}
	started, err := ancestry.StartedAt(s.Listener)
	const stampError = 20 * time.Millisecond // a start time is cut to a clock tick
	return err == nil && changed.Before(started.Add(stampError))
}

func (g guarded) Validate(ctx context.Context, file string) (objections []record.Objection, err error) {
	switch {
	case g.unreadLaunch != nil:
		return nil, g.unreadLaunch
	case g.Config.Validate != nil:
		if objections = g.missing(); objections == nil {
			objections, err = g.runValidator(ctx, file)
		}
	case g.Config.Kind == config.KindOpenClaw:
		objections, err = g.Install.Validate(ctx, file)
	default:
		if objections = g.missing(); objections == nil {
			err = errors.ErrUnsupported
		}
	}
	if err == nil && objections == nil {
		objections = g.portTaken(ctx, file)
	}
	return objections, err
}

// missing objects to a program of the service that has gone.
func (g guarded) missing() []record.Objection {
	if gone := g.Install.Missing(); gone != nil || len(g.launch.Argv) == 0 {
		return gone
	}
	program := g.launch.Argv[0]
	if _, err := os.Stat(program); strings.HasPrefix(program, "/") && errors.Is(err, os.ErrNotExist) {
		return []record.Objection{{Key: program, Message: "the service's program is gone: put it back"}}
	}
	return nil
}

// portTaken objects to an OpenClaw config that moves the gateway to another program's port.
func (g guarded) portTaken(ctx context.Context, file string) []record.Objection {
	data, err := regular.ReadFile(file, openclaw.MaxFileSize)
	if err != nil || g.Config.Kind != config.KindOpenClaw {
		return nil
	}
	moved := *g.Gateway
	install := g.Install.WithConfig(data)
	if moved.health.URL = install.ReadyURL; install.Port == g.Install.Port {
		return nil
	}
	if stranger := moved.Observe(ctx).Stranger; stranger != "" {
		return []record.Objection{{Key: "gateway.port", Message: fmt.Sprintf("port %d is held by %s; stop that, or choose another", install.Port, stranger)}}
	}
	return nil
}

// runValidator runs gateway.validate where the service would run. Any exit but 0 is an objection.
func (g guarded) runValidator(ctx context.Context, file string) ([]record.Objection, error) {
	const limit = 2 * time.Minute
	argv := slices.Clone(g.Config.Validate)
	if len(argv) == 3 && argv[0] == "/bin/sh" && argv[1] == "-c" { // a path must not be read as shell code
		argv[2] = strings.NewReplacer(`"{config}"`, `"$1"`, `'{config}'`, `"$1"`, "{config}", `"$1"`).Replace(argv[2])
		argv = append(argv, "sh", "{config}")
	}
	for i := range argv {
		argv[i] = strings.ReplaceAll(argv[i], "{config}", file)
	}
	output, err := subprocess.Command{Argv: argv, Dir: g.launch.Dir, Env: g.launch.Env, Timeout: limit, Combined: true}.Run(ctx)
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		said := cmp.Or(secret.Excerpt(output.Stdout, 2000, g.secretsWith(file)...), "it printed nothing")
		return []record.Objection{{Key: "validate", Message: fmt.Sprintf("%v: %s", err, said)}}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot run gateway.validate; mend it in config.toml: %w", err)
	}
	return nil, nil
}

// secretsWith adds the secrets of a config that is not yet the gateway's.
func (g guarded) secretsWith(file string) []secret.Value {
	data, err := regular.ReadFile(file, openclaw.MaxFileSize)
	if err != nil || g.Config.Kind != config.KindOpenClaw {
		return g.secrets
	}
	return slices.Concat(g.secrets, g.Install.WithConfig(data).Secrets())
}

// contains reports whether a process runs inside the gateway, and so would block its drain or die with it.
func (g guarded) contains(ctx context.Context, pid int) bool {
	var root record.Process
	if state, err := g.State(ctx); err == nil && state.PID != 0 {
		root, _ = ancestry.Identify(state.PID) // zero if it has just gone
	} else if s := g.Observe(ctx); s.Stranger == "" && s.Listener.PID != 1 { // pid 1 holds a port for others
		root = s.Listener
	}
	below, _ := ancestry.Descends(pid, root) // false when unknown
	return root.PID != 0 && (below || ancestry.SameService(pid, root))
}
