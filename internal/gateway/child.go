package gateway

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/service"
)

func newChild(home config.Home, cfg config.Gateway) *service.Child {
	options := service.ChildOptions{
		Argv:        cfg.Run,
		Env:         os.Environ(),
		StateDir:    home.RuntimeDir(),
		LogFile:     filepath.Join(home.LogsDir(), "gateway.log"),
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

// RunChild keeps a child gateway running, from when the config first asks for one until ctx ends.
// It calls changed whenever the child starts or ends.
func (f *Finder) RunChild(ctx context.Context, h *loop.Heartbeat, changed func(), logError loop.ErrorLog) error {
	child := f.awaitChild(ctx, h)
	if child == nil {
		return nil
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(signals)
	ended := make(chan error, 1)
	go func() { ended <- child.Run(ctx) }()
	for {
		cfg, reloaded := f.config.Watch()
		if cfg.Gateway.Manager == config.ManagerChild && cfg.Gateway.Run != nil {
			child.Reconfigure(cfg.Gateway.Run, cfg.Gateway.StopTimeout.Duration)
		}
		h.Idle()
		select {
		case <-reloaded:
		case err := <-ended:
			return err
		case <-child.Changed():
			changed()
		case sig := <-signals:
			h.Beat()
			logError("pass a signal on to the gateway", child.Signal(sig))
		}
	}
}

// awaitChild returns nil if ctx ends before a search finds a child gateway.
func (f *Finder) awaitChild(ctx context.Context, h *loop.Heartbeat) *service.Child {
	for {
		last, searched := f.last.Watch()
		if last.instance != nil && last.instance.ManagedBy(config.ManagerChild) {
			return last.instance.Driver.(*service.Child)
		}
		if !h.Wait(ctx, searched) {
			return nil
		}
	}
}
