package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// failingChannel is a second channel that answers with status while a job has something to announce.
func failingChannel(name string, quick bool, status int32) drillRow {
	return drillRow{
		name: name, alert: "notification_missing", quick: quick,
		open: func(s *site) {
			s.otherHook = newWebhook(s.t)
			s.openForJobs(s.otherHook.toml("other"))
		},
		inject: func(s *site, faulty bool) {
			s.otherHook.failWith.Store(either(faulty, status, http.StatusServiceUnavailable))
			s.runJob("date >>runs; echo The brief", "--announce").exits(0)
			if !faulty {
				s.otherHook.refused.await(s.t, "The brief")
				s.otherHook.failWith.Store(0)
			}
		},
		mend: func(s *site) {
			s.otherHook.failWith.Store(0)
			s.home.run("notify", "retry").exits(0)
		},
		check: func(s *site, _ bool) {
			s.otherHook.once(s.t, "The brief")
			if strings.Count(readFile(s.t, s.home.path("runs")), "\n") != 1 {
				s.t.Error("the job was run again")
			}
		},
	}
}

// clawsupDrills are the faults of clawsup's own config, port, channels and audit.
func clawsupDrills() []drillRow {
	return []drillRow{
		failingChannel("alert channel that keeps failing", false, http.StatusInternalServerError),
		failingChannel("alert channel that refuses", true, http.StatusNotFound),
		{
			name: "bad edit of clawsup's config", alert: "clawsup_config_invalid",
			inject: func(s *site, faulty bool) { s.configure("child", either(faulty, "tries = 9", "failures = 9")) },
			mend:   func(s *site) { s.configure("child") },
			check:  checkBoots(1, 1),
		}, {
			name: "wrong gateway token", alert: "gateway_auth",
			open: openWith("rpc"),
			inject: func(s *site, faulty bool) {
				s.daemon.stop()
				s.configure("rpc", fmt.Sprintf("token = %q", either(faulty, "not-the-token", gatewayToken)))
				s.startDaemon()
			},
			mend:  func(s *site) { s.configure("rpc") },
			check: checkBoots(1, 1),
		}, {
			name: "gateway's service removed", alert: "gateway_not_found",
			open: openWith("systemd"),
			inject: func(s *site, faulty bool) {
				if faulty {
					systemctl(s.t, "disable", "--now", s.unit())
					must(s.t, os.Remove(filepath.Join(os.Getenv("HOME"), ".config", "systemd", "user", s.unit())))
				}
				systemctl(s.t, "daemon-reload")
			},
			mend: func(s *site) { s.install() },
		}, {
			name: "clawsup's port taken", alert: "http_unavailable",
			open: func(s *site) { s.openForJobs() },
			inject: func(s *site, faulty bool) {
				s.daemon.stop()
				port := freePort(s.t)
				s.home.listen, s.removeFault = fmt.Sprint("127.0.0.1:", port), takePort(s.t, either(faulty, port, freePort(s.t)))
				s.home.configure(jobsOnly, s.hook.toml("ops"))
				s.home.start(s.home.path("daemon.out"), s.home.bin, "daemon")
			},
			mend: func(s *site) { s.removeFault() },
		}, {
			name: "audit missed", alert: "audit_missed",
			open: func(s *site) {
				s.useSteppedClock()
				s.openForJobs(fmt.Sprintf("[audit]\ntimes = [%q]", time.Now().Add(2*time.Hour).Format("15:04")))
				s.home.awaitStored("the audits to be planned", "singletons WHERE name = 'audit_log' AND body ->> 'cursor' IS NOT NULL")
				s.home.run("audit").exits(0)
			},
			inject: func(s *site, faulty bool) { s.stepClock(either(faulty, 12*time.Hour, time.Hour)) },
			mend:   func(s *site) { s.home.run("audit").exits(0) },
		},
	}
}
