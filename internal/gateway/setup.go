package gateway

import (
	"cmp"
	"slices"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

func (g *Instance) Setup(data []byte) record.Setup {
	if g.Config.Kind != config.KindOpenClaw {
		return record.Setup{}
	}
	setup, _ := g.Install.Setup(data)
	if g.Config.Validate != nil || g.launchErr != nil { // nobody knows what the owner's validator reads
		setup.Program = ""
	}
	return setup
}

func (g *Instance) StartedWithProgram(seen record.Observation, data []byte) bool {
	if g.Config.Kind != config.KindOpenClaw {
		return false
	}
	_, files := g.Install.Setup(data)
	started := startedAt(seen)
	newer := func(path string) bool {
		changed, exists := changedAt(path)
		return exists && !changed.Before(started)
	}
	env := ancestry.Environ(cmp.Or(seen.Service.PID, seen.Listener.PID))
	lacking := func(variable string) bool { return !slices.Contains(env, variable) }
	return env != nil && !slices.ContainsFunc(files, newer) && !slices.ContainsFunc(g.launch.Env, lacking)
}
