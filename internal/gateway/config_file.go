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

func (g *Instance) OtherConfigFiles(main []byte) (includes, dotenv []string) {
	return g.Install.OtherConfigFiles(main)
}

// installVersions yields OpenClaw as its config sets it up, then as each of clawsup's copies
// of the good configs would, newest first, and last as its own copy would. Another kind of server has none.
func (g *Instance) installVersions(yield func(openclaw.Install) bool) {
	if g.Config.Kind != config.KindOpenClaw {
		return
	}
	for _, file := range slices.Concat([]string{g.ConfigFile()}, configs.GoodFiles(g.home.ConfigsDir()), []string{g.OwnGoodFile()}) {
		if set, err := configs.LoadCopy(g, file); err == nil && !yield(g.Install.WithConfig(set)) {
			return
		}
	}
}

// installWith returns OpenClaw as a config would set it up. It is zero for another kind of server.
func (g *Instance) installWith(set configs.Set) openclaw.Install {
	if g.Config.Kind != config.KindOpenClaw {
		return openclaw.Install{}
	}
	return g.Install.WithConfig(set)
}

func (g *Instance) Clobbered(content []byte) bool {
	return slices.ContainsFunc(g.Install.ClobberedFiles(), func(path string) bool {
		data, err := regular.ReadFile(path, openclaw.MaxFileSize)
		return err == nil && bytes.Equal(data, content)
	})
}

func (g *Instance) BootedOn(seen record.Observation, set configs.Set) bool {
	started := startedAt(seen)
	return !slices.ContainsFunc(set.Files(), func(file configs.File) bool {
		changed, exists := changedAt(file.Path)
		return exists == file.Missing || exists && !changed.Before(started)
	})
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
