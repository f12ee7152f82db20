package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

// openForJobs starts a daemon with no gateway.
func (s *site) openForJobs(toml ...string) {
	s.home.configure(append([]string{"[gateway]\nkind = \"none\"", s.hook.toml("ops")}, toml...)...)
	s.startDaemon()
}

func (s *site) runJob(script string, flags ...string) result {
	return s.home.run(slices.Concat([]string{"run", "brief"}, flags, []string{"--", "sh", "-c", script})...)
}

func (s *site) awaitRun(verdict record.Verdict) {
	s.t.Helper()
	waitFor(s.t, "a run that is "+string(verdict), func() bool {
		return slices.ContainsFunc(s.status().Jobs, func(job record.JobStatus) bool { return job.Verdict == verdict })
	})
}

// badRun is a job that goes wrong with one script and works with another. The next good run mends it.
func badRun(name, alert string, quick bool, bad, good string, flags ...string) drillRow {
	return drillRow{
		name: name, alert: alert, quick: quick,
		open:   func(s *site) { s.openForJobs() },
		inject: func(s *site, faulty bool) { s.runJob(either(faulty, bad, good), flags...).exits(either(faulty, 1, 0)) },
		mend:   func(s *site) { s.runJob(good, flags...).exits(0) },
	}
}

// briefJob writes its file, and has further keys.
func briefJob(keys string) string {
	return "[[job]]\nname = \"brief\"\ncommand = \"date >~/brief.md\"\nexpect.file = \"~/brief.md\"\n" + keys
}

func runBrief(s *site) { s.home.run("run", "brief").exits(0) }

// keepRunningBrief is the crontab that starts the job.
func keepRunningBrief(s *site) {
	s.home.start(s.home.path("cron.out"), "sh", "-c", "while clawsup run brief; do sleep 1; done")
}

func jobDrills() []drillRow {
	const claudeSays = `echo '{"type":"result","subtype":"success","is_error":%v,"num_turns":2,"result":"%s"}'`
	return []drillRow{
		badRun("job not logged in", "auth", true,
			fmt.Sprintf(claudeSays, true, "Not logged in"),
			fmt.Sprintf(claudeSays, false, "Three users were not logged in."), "--expect-json"),
		badRun("job at its usage limit", "usage_limit", false, `echo "You've hit your limit, resets 3pm"; exit 1`, "echo done"),
		badRun("job with no node on its PATH", "path", false, "env no-such-node", "env true"),
		badRun("job that exits 0 at its timeout", "timeout", false, `trap "exit 0" TERM; sleep 60 & wait`, "true", "--timeout", "5s"),
		badRun("job impossibly fast", "zero_work", false, "true", "sleep 2.1", "--min-duration", "2s"),
		badRun("job that writes nothing", "output_missing", false, "echo Written.", "date >>ledger", "--expect-grows", "ledger"),
		{
			name: "job never installed", alert: "task_missed",
			open: func(s *site) { s.openForJobs(briefJob("schedule = \"@every 10s\"\nexternal = true\ngrace = \"5s\"")) },
			inject: func(s *site, faulty bool) {
				if !faulty {
					keepRunningBrief(s)
				}
			},
			mend: keepRunningBrief,
		}, {
			name: "job's slot eaten by a filler", alert: "task_missed",
			open: func(s *site) { s.openForJobs(briefJob("schedule = \"@every 5s\"\ngrace = \"2s\"\nlock = \"agent\"")) },
			inject: func(s *site, faulty bool) {
				lock := either(faulty, "agent", "another")
				filler := s.home.start(s.home.path("filler.out"), s.home.bin, "lock", lock, "--wait", "1m", "--", "sleep", "600")
				s.removeFault = func() { filler.stop() }
			},
			mend: func(s *site) { s.removeFault() },
		}, {
			name: "job that only ever holds", alert: "job_stalled",
			open: func(s *site) {
				s.openForJobs(jobEntry("brief", "test ! -e ~/idle", `schedule = "@every 2s"`, "hold_exit_codes = [1]", `ok_within = "12s"`))
			},
			inject: func(s *site, faulty bool) {
				writeFile(s.t, s.home.path("idle"), "")
				s.awaitRun(record.VerdictHold)
				if !faulty {
					must(s.t, os.Remove(s.home.path("idle")))
				}
			},
			mend: func(s *site) { must(s.t, os.Remove(s.home.path("idle"))) },
		}, {
			name: "job's output only touched", alert: "output_missing",
			open: func(s *site) { s.openForJobs(briefJob("")); runBrief(s) },
			inject: func(s *site, faulty bool) {
				if faulty {
					s.runJob("touch brief.md").exits(1)
				} else {
					must(s.t, os.Remove(s.home.path("brief.md"))) // its next stage takes it
				}
			},
			mend: runBrief,
		}, {
			name: "job's output with no run", alert: "boundary_fail",
			open: func(s *site) { s.openForJobs(briefJob(`schedule = "@yearly"`)); time.Sleep(2 * time.Second) },
			inject: func(s *site, faulty bool) {
				s.home.exec("sh", "-c", either(faulty, "date >brief.md", "clawsup run brief")).exits(0)
			},
			mend: runBrief,
		}, {
			name: "job killed", alert: "boundary_fail",
			open: func(s *site) { s.openForJobs() },
			inject: func(s *site, faulty bool) {
				wrapper := s.home.start(s.home.path("job.out"), s.home.bin, "run", "brief", "--", "sh", "-c", "touch began; sleep 2")
				waitFor(s.t, "the job to begin", func() bool { return !isMissing(s.home.path("began")) })
				s.startStopwatch()
				if faulty {
					wrapper.kill()
				}
			},
			mend: func(s *site) { waitFor(s.t, "a good run", func() bool { return s.runJob("true").code == 0 }) },
		}, {
			name: "lock held far too long", alert: "lock_stuck",
			open: func(s *site) { s.openForJobs() },
			inject: func(s *site, faulty bool) {
				limit := either(faulty, "1s", "1h")
				holder := s.home.start(s.home.path("lock.out"), s.home.bin, "lock", "agent", "--limit", limit, "--", "sleep", "600")
				s.removeFault = func() { holder.stop() }
			},
			mend: func(s *site) { s.removeFault() },
		},
	}
}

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
	time.Sleep(2 * time.Millisecond) // runs are told apart by their start
	began := time.Now()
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
	for name, value := range fields {
		row[name] = value
	}
	c.runs = slices.Insert(c.runs, 0, c.encode(row))
	c.publish()
}

func (c *drillCron) encode(v object) json.RawMessage {
	data, err := json.Marshal(v)
	must(c.s.t, err)
	return data
}

func (c *drillCron) publish() {
	cron := standin.Cron{Runs: c.runs}
	for _, job := range c.jobs {
		cron.Jobs = append(cron.Jobs, c.encode(job))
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
				s.cron.publish()
				time.Sleep(2 * time.Second) // the edit is seen before the run
				s.startStopwatch()
				s.cron.addRun("", object{"model": model})
			},
			mend: (*site).mendCron,
		}, {
			name: "cron run that only talks", alert: "zero_work",
			open:   func(s *site) { s.openWithCron("min_tool_calls = 1"); time.Sleep(time.Second) },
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
