package e2e

import (
	"testing"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

func TestPauseHoldsBackWarningsUntilItEnds(t *testing.T) {
	t.Parallel()
	for code, cause := range map[string]func(*site){
		"config_invalid": func(s *site) { s.edit("browsr", object{}) },
		"channel_down":   func(s *site) { s.misbehave(standin.Faults{ChannelDown: true}) },
	} {
		t.Run(code, func(t *testing.T) {
			deadman := newDeadman(t)
			s := openSite(t, "child", deadman.toml())
			s.home.run("pause").exits(0)
			s.awaitState(record.GatewayPaused)
			cause(s)
			deadman.awaitPings(t, 3*manyProbes)
			s.hook.never(t, code)
			s.home.run("unpause").exits(0)
			s.hook.await(t, code)
		})
	}
}
