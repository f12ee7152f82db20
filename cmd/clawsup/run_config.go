package main

import (
	"os"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/supervisor"
)

// configForRun returns the config that a run of the named job goes by.
func (a *app) configForRun(name string, hasCommand bool) (*config.Config, error) {
	source := config.NewSource(a.home.ConfigFile())
	cfg := source.LoadJobs()
	if cfg.Fault == nil {
		a.acceptConfig(source)
		return cfg, nil
	}
	// A slip in the config must not stop every job in the crontab.
	if job, _ := cfg.Job(name); !hasCommand && job.Command == nil {
		return nil, cfg.Fault
	}
	a.warnf("%s", supervisor.ConfigWarning(cfg))
	if cfg.Doubts(name) {
		a.warnf("%s: its own entry cannot be read, so it runs on its flags alone", name)
	}
	return cfg, nil
}

// acceptConfig keeps the copy of a valid config, as a daemon would: a crontab needs none.
func (a *app) acceptConfig(source *config.Source) {
	if _, err := os.Stat(a.home.ConfigFile()); err == nil {
		_ = source.Accept() // the next run tries again, and cron would mail a warning each time
	}
}
