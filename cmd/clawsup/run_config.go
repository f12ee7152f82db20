package main

import "github.com/clawsup/clawsup/internal/config"

// configForRun returns the config that a run of the named job goes by. whole
// says that it has all the owner's jobs, so that conclusions may be drawn about them.
func (a *app) configForRun(_ string, hasCommand bool) (cfg *config.Config, whole bool, err error) {
	cfg, err = a.loadConfig()
	if err == nil || !hasCommand {
		return cfg, true, err
	}
	// A slip in the config must not stop every job in the crontab.
	a.warnf("the job runs on its flags alone, because the config is invalid: %v", err)
	return &config.Config{}, false, nil
}
