package e2e

import (
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

func restartDrills() []drillRow {
	return []drillRow{{
		name: "restart onto a config that cannot start", alert: hooksError, quick: true,
		inject: func(s *site, faulty bool) {
			s.restart("hooks", "--no-rehearsal", "--apply-config", s.candidate("hooks.enabled", faulty)).exits(either(faulty, 4, 0))
		},
		check: checkRolledBack,
	}, {
		name: "restart with nothing to roll back", alert: "restart_failed", quick: true,
		inject: func(s *site, faulty bool) {
			s.misbehave(standin.Faults{DieAfter: either(faulty, time.Nanosecond, 0)})
			s.restart("doomed").exits(either(faulty, 1, 0))
		},
		mend: (*site).clearFaults,
	}, {
		name: "agent that ignores its wake", alert: "wake", quick: true,
		inject: func(s *site, faulty bool) {
			// Silence after a tool call is work.
			s.misbehave(standin.Faults{SilentWake: true})
			s.restart("carry on", "--context", either(faulty, "", "@@exec:true@@")).exits(0)
		},
		check: func(s *site, faulty bool) {
			if r := s.awaitEnd("carry on", record.RestartCompleted); r.Wake.State != either(faulty, record.WakeSilent, record.WakeDone) {
				s.t.Errorf("the wake is %+v", r.Wake)
			}
		},
	}, {
		name: "model that fails the wake", alert: "mock failure",
		inject: func(s *site, faulty bool) {
			s.misbehave(standin.Faults{FailTurn: faulty})
			s.restart("carry on").exits(0)
		},
		check: checkBoots(2, 2),
	}}
}
