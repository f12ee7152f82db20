package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

// drillCron is the stand-in's scheduler: the jobs that it lists, and their history.
type drillCron struct {
	s    *site
	jobs []object
	runs []json.RawMessage
}

func (s *site) openWithCron(entry string) {
	s.cron = &drillCron{s: s}
	s.cron.setJobs(object{}, "digest", "curator")
	s.open("child", `poll_interval = "1s"`, "[[automation]]\nname = \"digest\"\ngrace = \"1s\"\n"+entry)
	waitFor(s.t, "the gateway's jobs to be listed", func() bool { return len(s.status().Jobs) == 2 })
}

// setJobs replaces the jobs. The first gets the state given, and all are otherwise due in an hour.
func (c *drillCron) setJobs(state object, names ...string) {
	c.jobs = nil
	for _, name := range names {
		if state["nextRunAtMs"] == nil {
			state["nextRunAtMs"] = time.Now().Add(time.Hour).UnixMilli()
		}
		c.jobs = append(c.jobs, object{"id": name, "name": name, "enabled": state["autoDisabled"] == nil, "state": state,
			"schedule": object{"kind": "every", "everyMs": time.Hour.Milliseconds()},
			"payload":  object{"kind": "agentTurn", "model": "mock/primary", "timeoutSeconds": 60}})
		state = object{}
	}
	c.publish()
}

// addRun adds a run of the first job. It is a good one, asked for by hand, but for the fields given.
// A prompt makes it a real turn, with a transcript and a record of its tools.
func (c *drillCron) addRun(prompt string, fields object) {
	began := laterMillisecond(c.s.t)
	row := object{"jobId": "digest", "jobName": "digest", "runId": "manual", "runAtMs": began.UnixMilli(),
		"status": "ok", "summary": "Today's digest",
		"provider": "mock", "model": "primary", "usage": object{"total_tokens": 254}, "deliveryStatus": "delivered",
		"delivery": object{"resolved": object{"ok": true, "channel": "telegram", "to": ownerChat}}}
	if prompt != "" {
		c.s.chat.write(ownerChat, fmt.Sprintf("%s @@say:turn %d@@", prompt, len(c.runs)))
		c.s.chat.await(c.s.t, fmt.Sprint("turn ", len(c.runs)))
		row["sessionKey"] = mainSession
	}
	row["durationMs"] = time.Since(began).Milliseconds()
	maps.Copy(row, fields)
	c.runs = slices.Insert(c.runs, 0, encodeJSON(c.s.t, row))
	c.publish()
}

func (c *drillCron) publish() {
	cron := standin.Cron{Runs: c.runs}
	for _, job := range c.jobs {
		cron.Jobs = append(cron.Jobs, encodeJSON(c.s.t, job))
	}
	must(c.s.t, c.s.dir.SetCron(cron))
}

// badCronRun is a run of the gateway's own that differs from a good one in some fields.
func badCronRun(name, alert string, quick bool, fields object) drillRow {
	return drillRow{
		name: name, alert: alert, quick: quick,
		open:   func(s *site) { s.openWithCron("") },
		inject: func(s *site, faulty bool) { s.cron.addRun("", either(faulty, fields, nil)) },
		mend:   func(s *site) { s.cron.addRun("", nil) },
	}
}

// badCronState is a job of the gateway's whose state is wrong, until it next runs.
func badCronState(name, alert string, state func(now time.Time, faulty bool) object) drillRow {
	return drillRow{
		name: name, alert: alert,
		open:   func(s *site) { s.openWithCron("") },
		inject: func(s *site, faulty bool) { s.cron.setJobs(state(time.Now(), faulty), "digest", "curator") },
		mend:   (*site).mendCron,
	}
}

func (s *site) mendCron() {
	s.cron.setJobs(object{"lastRunAtMs": time.Now().UnixMilli()}, "digest", "curator")
	s.cron.addRun("", nil)
}

func cronDrills() []drillRow {
	open := func(s *site) { s.openWithCron("") }
	silent := object{"summary": "NO_REPLY", "deliveryStatus": "not-delivered", "deliverySuppressionReason": "silent"}
	return []drillRow{
		badCronRun("cron run on a fallback model", "model_fallback", true, object{"model": "backup"}),
		badCronRun("cron run that cannot log in", "auth", false,
			object{"status": "error", "error": "401", "errorReason": "auth", "usage": nil, "deliveryStatus": "unknown"}),
		badCronRun("cron run with an empty result", "empty_result", false,
			object{"status": "error", "error": "empty response", "deliveryStatus": "unknown"}),
		badCronRun("cron run of an unknown shape", "automation_unreadable", false, object{"status": object{"code": "ok"}}),
		badCronState("cron job overdue", "task_missed", func(now time.Time, faulty bool) object {
			return object{"nextRunAtMs": now.Add(either(faulty, time.Second, time.Minute*10)).UnixMilli()}
		}),
		badCronState("cron job stuck", "automation_stuck", func(now time.Time, faulty bool) object {
			return object{"runningAtMs": now.Add(either(faulty, -time.Hour, 0)).UnixMilli()}
		}),
		badCronState("cron job disabled after errors", "automation_disabled", func(now time.Time, faulty bool) object {
			disabled := object{"autoDisabled": object{"reason": "errors", "atMs": now.UnixMilli(), "consecutiveErrors": 10}}
			return either(faulty, disabled, object{"consecutiveErrors": 0})
		}),
		{
			name: "cron job moved off its pinned model", alert: "runtime_mismatch",
			open: func(s *site) { s.openWithCron(`expect.model = "mock/primary"`) },
			inject: func(s *site, faulty bool) {
				model := either(faulty, "dear", "primary")
				s.cron.jobs[0]["payload"] = object{"kind": "agentTurn", "model": "mock/" + model}
				// The status shows the job's next run and not its model, so a new next run shows that the edit was seen.
				next := time.Now().Add(2 * time.Hour).Truncate(time.Second)
				s.cron.jobs[0]["state"] = object{"nextRunAtMs": next.UnixMilli()}
				s.cron.publish()
				waitFor(s.t, "the edit to be seen", func() bool {
					return slices.ContainsFunc(s.status().Jobs, func(job record.JobStatus) bool { return job.NextAt.Equal(next) })
				})
				s.startStopwatch()
				s.cron.addRun("", object{"model": model})
			},
			mend: (*site).mendCron,
		}, {
			name: "cron run that only talks", alert: "zero_work",
			open:   func(s *site) { s.openWithCron("min_tool_calls = 1") },
			inject: func(s *site, faulty bool) { s.cron.addRun(either(faulty, "talk", "@@exec:true@@"), nil) },
			mend:   func(s *site) { s.cron.addRun("@@exec:true@@", nil) },
		}, {
			name: "cron run whose message is refused", alert: "notification_missing", quick: true,
			open: open,
			inject: func(s *site, faulty bool) {
				s.cron.addRun("", either(faulty, object{"deliveryStatus": "not-delivered", "deliveryError": "403: Forbidden"}, nil))
			},
			check: func(s *site, faulty bool) {
				if n := len(s.chat.containing("Today's digest")); n != either(faulty, 1, 0) {
					s.t.Errorf("the run's text was sent again %d times", n)
				}
			},
		}, {
			name: "cron job gone silent", alert: "automation_silent",
			open: open,
			inject: func(s *site, faulty bool) {
				for i := range either(faulty, 9, 7) {
					s.cron.addRun("", either(i < 6, nil, silent))
				}
			},
			mend: (*site).mendCron,
		}, {
			name: "cron job fired twice", alert: "automation_fired_twice",
			open: open,
			inject: func(s *site, faulty bool) {
				s.cron.addRun("", object{"runId": ""})
				s.cron.addRun("", object{"runId": either(faulty, "", "manual")})
			},
			mend: func(s *site) {
				s.cron.addRun("", object{"runId": "", "runAtMs": time.Now().Add(time.Hour).UnixMilli()})
			},
		}, {
			name: "cron run cut off by a restart", alert: "run_lost_to_restart", quick: true,
			open: open,
			inject: func(s *site, faulty bool) {
				began := time.Now()
				s.restart("new plugin").exits(0)
				row := object{"runAtMs": began.UnixMilli(), "durationMs": time.Since(began).Milliseconds()}
				if faulty {
					row["status"], row["error"], row["model"] = "error", "cron: job interrupted by gateway restart", ""
				}
				s.cron.addRun("", row)
			},
			mend: func(s *site) {
				s.hook.await(s.t, "(new plugin) cut it off")
				s.cron.addRun("", nil)
			},
		}, {
			name: "cron job lost in a restart", alert: "automation_vanished",
			open: open,
			inject: func(s *site, faulty bool) {
				s.misbehave(standin.Faults{SlowBoot: time.Second})
				s.selfRestart()
				s.cron.setJobs(object{}, []string{"digest", "curator"}[:either(faulty, 1, 2)]...)
			},
			mend: (*site).mendCron,
		}, {
			name: "cron scheduler stopped", alert: "scheduler_stopped",
			open: open,
			inject: func(s *site, faulty bool) {
				for _, job := range s.cron.jobs {
					job["state"] = object{"nextRunAtMs": time.Now().Add(either(faulty, -time.Hour, time.Hour)).UnixMilli()}
				}
				s.cron.publish()
			},
			mend: (*site).mendCron,
		}, {
			name: "cron job that an entry does not match", alert: "automation_unmatched",
			open:   open,
			inject: func(s *site, faulty bool) { s.cron.setJobs(object{}, either(faulty, "curator", "digest")) },
			mend:   (*site).mendCron,
		},
	}
}
