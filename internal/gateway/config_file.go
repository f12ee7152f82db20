package gateway

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
)

// ConfigFile is the gateway's own config. It is empty for a generic server that names none.
func (g *Instance) ConfigFile() string { return cmp.Or(g.Install.ConfigFile, g.Config.ConfigFile) }

func (g *Instance) OwnGoodFile() string { return g.Install.LastGoodFile }

// configVersions lists the config file, and then clawsup's copies of the good configs, newest first.
func (g *Instance) configVersions() []string {
	return append([]string{g.ConfigFile()}, configs.GoodFiles(g.home.ConfigsDir())...)
}

// installWith returns OpenClaw as the config in file would set it up. ok is false for an unreadable file or another kind of server.
func (g *Instance) installWith(file string) (install openclaw.Install, ok bool) {
	data, err := regular.ReadFile(file, openclaw.MaxFileSize)
	if err != nil || g.Config.Kind != config.KindOpenClaw {
		return install, false
	}
	return g.Install.WithConfig(data), true
}

func (g *Instance) Clobbered(content []byte) bool {
	return slices.ContainsFunc(g.Install.ClobberedFiles(), func(path string) bool {
		data, err := regular.ReadFile(path, openclaw.MaxFileSize)
		return err == nil && bytes.Equal(data, content)
	})
}

func (g *Instance) BootedOnFile(seen record.Observation) bool {
	changed, exists := changedAt(g.ConfigFile())
	return exists && changed.Before(startedAt(seen))
}

// changedAt returns the inode's change time, which `cp -p` and `mv` cannot set back.
func changedAt(path string) (_ time.Time, exists bool) {
	var file unix.Stat_t
	err := unix.Stat(path, &file)
	return time.Unix(file.Ctim.Unix()), err == nil
}

// startedAt returns a time before which the observed gateway had read no file. It is zero when unknown.
func startedAt(seen record.Observation) time.Time {
	if seen.Health.Uptime > 0 && seen.Listener.PID == 0 { // in a container
		const longestBoot = time.Minute // the config is read before the uptime begins
		return time.Now().Add(-seen.Health.Uptime - longestBoot)
	}
	started, err := ancestry.StartedAt(seen.Listener)
	if err != nil {
		return time.Time{}
	}
	const stampError = 20 * time.Millisecond // a start time is cut to a clock tick
	return started.Add(stampError)
}
