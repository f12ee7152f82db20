package gateway

import (
	"cmp"
	"slices"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/record"
)

func (g *Instance) Setup(set configs.Set) record.Setup {
	if g.Config.Kind != config.KindOpenClaw {
		return record.Setup{}
	}
	setup, _ := g.Install.Setup(set)
	if g.Config.Validate != nil || g.launchErr != nil { // nobody knows what the owner's validator reads
		setup.Program = ""
	}
	return setup
}

// perProcess matches the variables that systemd sets anew for each process, although it may list values of its own for them.
var perProcess = pattern.New(`^(?:SYSTEMD_EXEC_PID|INVOCATION_ID|JOURNAL_STREAM|MANAGERPID\w*|MEMORY_PRESSURE_\w+)=`)

func (g *Instance) StartedWithProgram(seen record.Observation, set configs.Set) bool {
	if g.Config.Kind != config.KindOpenClaw {
		return false
	}
	_, files := g.Install.Setup(set)
	started := startedAt(seen)
	newer := func(path string) bool {
		changed, exists := changedAt(path)
		return exists && !changed.Before(started)
	}
	env := ancestry.Environ(cmp.Or(seen.Service.PID, seen.Listener.PID))
	lacking := func(variable string) bool {
		return !slices.Contains(env, variable) && !perProcess().MatchString(variable)
	}
	return env != nil && !slices.ContainsFunc(files, newer) && !slices.ContainsFunc(g.launch.Env, lacking)
}
