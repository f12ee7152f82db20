package e2e

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/clawsup/clawsup/internal/record"
)

// chatDrills count the messages that reach a phone.
func chatDrills() []drillRow {
	return []drillRow{{
		name: "five problems during a chat outage, three of them over", alert: "3 problems came and went", quick: true,
		alerts: func(s *site) []received { return s.bot.containing("") },
		open: func(s *site) {
			s.open("child", fmt.Sprintf("[[notify]]\nkind = \"telegram\"\nurl = %q\ntoken = %q\nchat_id = %s",
				s.bot.url, botToken, ownerChat))
		},
		inject: func(s *site, faulty bool) {
			s.bot.failWith.Store(http.StatusBadGateway)
			for n, job := range []string{"backup", "mail", "sync", "brief", "reminder"} {
				s.home.run("run", job, "--", either(faulty, "false", "true"))
				if faulty {
					s.hook.await(s.t, job+" failed at ")
				}
				if faulty && n < 3 {
					s.home.run("run", job, "--", "true").exits(0)
					s.hook.await(s.t, job+" works again")
				}
			}
			if faulty {
				s.bot.refused.await(s.t, "reminder failed")
			}
			s.bot.failWith.Store(0)
			s.startStopwatch()
		},
		mend: func(s *site) {
			s.home.run("forget", "brief").exits(0)
			s.home.run("forget", "reminder").exits(0)
		},
		check: func(s *site, faulty bool) {
			if !faulty {
				return
			}
			digest := s.bot.await(s.t, "came and went").Text
			wrong, over, _ := strings.Cut(digest, "came and went")
			wantText(s.t, "what is still wrong", wrong, "brief failed at ", "reminder failed at ")
			wantText(s.t, "what is over", over, "backup failed", "mail failed", "sync failed")
			if alerts, ends := len(s.alerts()), len(s.hook.ofKind(record.KindRecovery)); alerts != 5 || ends != 3 {
				s.t.Errorf("the webhook got %d alerts and %d recoveries, and not one for each event", alerts, ends)
			}
		},
	}}
}
