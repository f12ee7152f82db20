package jobs

import (
	"testing"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

func TestOptionalJobKeepsClearOfARequiredOne(t *testing.T) {
	const required = "[[job]]\nname = 'brief'\ncommand = 'true'\nlock = 'agent'\nschedule = '@every 1m'\n"
	for keys, want := range map[string]record.Cause{
		"optional = true\nlock = 'agent'": record.CauseBlackout,
		"optional = true\nlock = 'other'": "",
		"lock = 'agent'":                  "",
	} {
		cfg := configOf(t, required+"[[job]]\nname = 'sweep'\ncommand = 'true'\n"+keys)
		w := &Wrapper{Home: config.Home{Dir: t.TempDir()}}
		lock, why := w.acquireLock(t.Context(), NewOrder(cfg, cfg.Jobs[1]), record.JobSummary{})
		if why.Cause != want || (lock != nil) != (want == "") {
			t.Errorf("%q: got %+v", keys, why)
		}
		lock.Release()
	}
}
