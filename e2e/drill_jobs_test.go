package e2e

import (
	"fmt"
	"os"
	"slices"

	"github.com/clawsup/clawsup/internal/record"
)

// openForJobs starts a daemon with no gateway.
func (s *site) openForJobs(toml ...string) {
	s.home.configure(append([]string{jobsOnly, s.hook.toml("ops")}, toml...)...)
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

// briefJob is a [[job]] that writes the file that it expects. keys are added to its entry.
func briefJob(keys string) string {
	return "[[job]]\nname = \"brief\"\ncommand = \"date >~/brief.md\"\nexpect.file = \"~/brief.md\"\n" + keys
}

func runBrief(s *site) { s.home.run("run", "brief").exits(0) }

// keepRunningBrief runs the job every second, as a crontab would.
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
			open: func(s *site) {
				s.openForJobs(briefJob(""))
				runBrief(s)
			},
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
			open: func(s *site) {
				s.openForJobs(briefJob(`schedule = "@yearly"`))
				s.awaitScheduleFollowed()
			},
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

// awaitScheduleFollowed waits until the daemon has recorded when it began to follow the job's schedule.
// That moment must be a little in the past, because a file's time comes from a coarser clock.
func (s *site) awaitScheduleFollowed() {
	s.t.Helper()
	s.home.awaitStored("the job's schedule to be followed", "job_watches WHERE since < 1000 * unixepoch('subsec') - 100")
}
