package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/probes"
	"github.com/clawsup/clawsup/service"
)

// ErrNoGateway means that the config asks for jobs only.
var ErrNoGateway = errors.New(`clawsup's config has gateway.kind = "none", so there is no gateway; remove that line to have one`)

// located is the result of looking for the gateway: it, or why there is none.
type located struct {
	*Gateway
	err error
}

// FindGateway looks for the gateway as the daemon does. It starts and writes nothing.
func FindGateway(ctx context.Context, home config.Home, cfg *config.Config) (*Gateway, error) {
	return locate(ctx, home, cfg, nil)
}

// relocate looks for the gateway again, since its service and config can change at any time.
func (d *daemon) relocate(ctx context.Context) (*Gateway, error) {
	d.locating.Lock()
	defer d.locating.Unlock()
	last := d.gateway.get().Gateway
	g, err := locate(ctx, d.Home, d.config.get(), last)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil && last != nil && !errors.Is(err, ErrNoGateway) && !errors.Is(err, service.ErrNotFound) {
		return last, err // a manager that is slow to answer has not lost the gateway
	}
	d.gateway.set(located{g, err})
	return g, err
}

// refreshGateway is relocate for a caller that goes on without a gateway. The watch and the status say why there is none.
func (d *daemon) refreshGateway(ctx context.Context) { _, _ = d.relocate(ctx) }

func locate(ctx context.Context, home config.Home, cfg *config.Config, last *Gateway) (*Gateway, error) {
	g := &Gateway{Config: cfg.Gateway, home: home, secrets: ownSecrets(cfg), holder: newLatest(portHolder{})}
	if last != nil {
		g.holder = last.holder
	}
	if g.Config.Kind == config.KindNone {
		return nil, ErrNoGateway
	}
	var err error
	if g.Driver, err = findDriver(ctx, home, g.Config, last); err != nil {
		return nil, err
	}
	if err = g.read(ctx); err == nil && g.outsideItsService(ctx) {
		g.Driver, g.unreadLaunch = byHandAfter(last), nil
		err = g.read(ctx)
	}
	if err != nil {
		return nil, err
	}
	return g, nil
}

// read fills in what follows from the driver.
func (g *Gateway) read(ctx context.Context) (err error) {
	if g.launch, err = g.Launch(ctx); err != nil {
		g.unreadLaunch = fmt.Errorf("cannot read how the gateway's service starts: %w", err)
	}
	g.secrets = slices.Concat(g.secrets, secret.InEnvironment(g.launch.Env), secret.InCommand(g.launch.Argv))
	g.health = probes.Health{URL: g.Config.HealthURL, Timeout: g.Config.ProbeTimeout.Duration}
	if g.Config.Kind == config.KindOpenClaw {
		return g.locateOpenClaw()
	}
	return nil
}

// outsideItsService reports whether the owner has stopped the service that we found by ourselves, and runs the gateway by hand.
func (g *Gateway) outsideItsService(ctx context.Context) bool {
	if g.Config.Manager != config.ManagerAuto || g.Config.Unit != "" || g.Name() == string(config.ManagerRPC) {
		return false
	}
	if state, err := g.State(ctx); err != nil || state.Phase != record.ServiceStopped {
		return false
	}
	listener, _ := ancestry.Listener(g.health.LocalPort()) // zero, and then not described, when there is none
	return isOpenClaw(listener)
}

func isOpenClaw(p record.Process) bool {
	info, err := ancestry.Describe(p.PID)
	return err == nil && info.Process.Is(p) && openclaw.IsGateway(info.Command)
}

func findDriver(ctx context.Context, home config.Home, cfg config.Gateway, last *Gateway) (service.Driver, error) {
	switch cfg.Manager {
	case config.ManagerCommands:
		return service.NewCommands(cfg.Restart, home.Runtime()), nil
	case config.ManagerChild:
		if last != nil && last.Name() == string(config.ManagerChild) {
			return last.Driver, nil
		}
		return newChild(home, cfg), nil
	case config.ManagerRPC:
		return byHandAfter(last), nil
	}
	unit, label := openclaw.ServiceNames(home.Profile)
	if cfg.Unit != "" {
		unit, label = cfg.Unit, cfg.Unit
	}
	driver, err := service.Find(ctx, string(cfg.Manager), unit, label)
	managed := last != nil && last.Name() != string(config.ManagerRPC)
	if err != nil && cfg.Manager == config.ManagerAuto && cfg.Unit == "" && (!managed || errors.Is(err, service.ErrNotFound)) {
		return byHandAfter(last), nil
	}
	return driver, err
}

func newChild(home config.Home, cfg config.Gateway) *service.Child {
	options := service.ChildOptions{
		Argv:        cfg.Run,
		Env:         os.Environ(),
		StateDir:    home.Runtime(),
		LogFile:     filepath.Join(home.Logs(), "gateway.log"),
		StopTimeout: cfg.StopTimeout.Duration,
		TermOnce:    cfg.Kind == config.KindGeneric,
	}
	if cfg.Kind == config.KindOpenClaw {
		options.Env = append(options.Env, openclaw.SupervisedEnv()...)
		if home.Profile != "" {
			options.Env = append(options.Env, "OPENCLAW_PROFILE="+home.Profile)
		}
		if cfg.ConfigFile != "" {
			options.Env = append(options.Env, "OPENCLAW_CONFIG_PATH="+cfg.ConfigFile)
		}
	}
	return service.NewChild(options)
}

func (g *Gateway) locateOpenClaw() (err error) {
	hints := openclaw.Hints{
		Profile:    g.home.Profile,
		ConfigFile: g.Config.ConfigFile,
		HealthURL:  g.Config.HealthURL,
		Secret:     g.Config.Token,
		Known:      g.secrets,
		Launch:     g.launch,
		Env:        os.Environ(),
	}
	if g.Install, err = openclaw.Locate(hints); err != nil {
		return err
	}
	g.health.URL, g.health.TLS, g.health.Read = g.Install.ReadyURL, g.Install.TLS, openclaw.ReadHealth
	if hand, ok := g.Driver.(*byHand); ok {
		// It restarts in the environment that it has, which may also hold its token.
		pid := hand.follow(g).PID
		if env := ancestry.Environ(pid); env != nil {
			info, _ := ancestry.Describe(pid) // empty if it has just gone
			hints.Launch = record.Launch{Argv: info.Command, Env: env}
			if own, err := openclaw.Locate(hints); err == nil && own.Port == g.Install.Port {
				g.Install = own
			}
		}
	}
	g.secrets = g.Install.Secrets()
	return nil
}
