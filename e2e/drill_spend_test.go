package e2e

import (
	"fmt"

	"github.com/clawsup/clawsup/internal/standin"
)

func spendDrills() []drillRow {
	const quickPolls = `poll_interval = "200ms"`
	// The spend stays in the last hour, so the owner ends the incident by allowing it.
	allow := func(s *site) { s.configure("child", quickPolls, "[watch]\ntokens_per_hour = 5000000") }
	return []drillRow{
		{
			name: "a job spends 2.6 million tokens", alert: `The biggest spender is the job "digest"`, quick: true,
			open: func(s *site) { s.openWithCron("") },
			inject: func(s *site, faulty bool) {
				s.cron.addRun("", object{"usage": object{"input_tokens": either(faulty, 2_600_000, 900_000)}})
				s.awaitTokensAbove(900_000 - 1)
			},
			mend: allow,
		},
		{
			name: "silent heartbeats spend millions of tokens", alert: "The biggest spender is the heartbeat", quick: true,
			open: openWith("child", quickPolls),
			inject: func(s *site, faulty bool) {
				s.misbehave(standin.Faults{PromptTokens: either(faulty, 600_000, 100_000)})
				for range 3 {
					must(s.t, s.dir.Heartbeat("check"))
				}
				s.awaitTokensAbove(300_000)
			},
			mend: allow,
		},
		{
			name: "the gateway leaks past restart_above_memory", alert: "memory_high",
			open:   openWith("child", "[watch]\nrestart_above_memory = '150MiB'"),
			inject: func(s *site, faulty bool) { s.leak(either(faulty, 200, 50)) },
			check:  func(s *site, faulty bool) { s.wantBoots(either(faulty, 2, 1)) },
		},
	}
}

// leak has the gateway take some more MiB, until its process ends.
func (s *site) leak(mib int) {
	s.t.Helper()
	s.chat.write(ownerChat, fmt.Sprintf("@@leak:%d@@ @@say:leaked %[1]d@@", mib))
	s.chat.await(s.t, fmt.Sprint("leaked ", mib))
}
