package e2e

import (
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
	"github.com/clawsup/clawsup/internal/store"
)

// componentDrills are the faults of the gateway's plugins, database and logins, and the loss of something that worked.
func componentDrills() []drillRow {
	open := openWith("child", `poll_interval = "200ms"`)
	return []drillRow{{
		name: "a plugin throws as it loads", alert: "plugin_failed", quick: true, open: open,
		inject: func(s *site, faulty bool) {
			s.edit("plugins", s.writePlugin("maps", either(faulty, `throw new Error("boom")`, "")))
			s.selfRestart() // a gateway that runs refuses to take up a plugin that throws
		},
		mend: func(s *site) { s.edit("plugins.entries.maps.enabled", false) },
	}, {
		name: "the gateway's database is damaged", alert: "gateway_state_damaged", quick: true, open: open,
		inject: func(s *site, faulty bool) {
			s.misbehave(standin.Faults{DatabaseError: either(faulty, notADatabase, "")})
		},
		mend:  (*site).clearFaults,
		check: checkBoots(1, 1),
	}, {
		name: "a login has two minutes left", alert: "login_expiring", quick: true, open: open,
		inject: func(s *site, faulty bool) {
			s.misbehave(loginFor(either(faulty, "token", "oauth"), !faulty, 2*time.Minute))
		},
		mend: (*site).clearFaults,
	}, {
		name: "an edit turns the channel off", alert: "capability_lost", quick: true, open: open,
		inject: func(s *site, faulty bool) {
			waitFor(s.t, "the channel to be remembered", func() bool { return s.remembers("telegram") })
			s.startStopwatch()
			s.edit("channels.telegram.enabled", !faulty)
		},
		mend: func(s *site) { s.edit("channels.telegram.enabled", true) },
	}}
}

// remembers reports whether the daemon has stored that the channel, plugin or agent works.
func (s *site) remembers(id string) bool {
	st, err := store.Open(s.t.Context(), s.home.database())
	must(s.t, err)
	defer st.Close()
	known, err := st.Capabilities(s.t.Context())
	must(s.t, err)
	return slices.ContainsFunc(known.Proven, func(p record.ProvenCapability) bool { return p.ID == id })
}
