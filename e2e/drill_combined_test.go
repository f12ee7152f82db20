package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

// simulateMachineSleep freezes the daemon and the gateway together. The daemon wakes first, and the faulty gateway never does.
func (s *site) simulateMachineSleep(faulty bool) {
	must(s.t, s.daemon.cmd.Process.Signal(syscall.SIGSTOP))
	s.signal(syscall.SIGSTOP)
	time.Sleep(either(fullDrill(), 150*time.Second, 5*time.Second))
	must(s.t, s.daemon.cmd.Process.Signal(syscall.SIGCONT))
	s.startStopwatch()
	s.freeze(faulty)
}

// hangAfterClockStep freezes the gateway after the clock has stepped on both sites.
// The step must raise no alert, and the hang must still be noticed.
func hangAfterClockStep(name string, by time.Duration) drillRow {
	return drillRow{
		name: name, alert: "gateway_hung",
		open: func(s *site) {
			s.useSteppedClock()
			s.open("child", quickHangDetection...)
			// The step falls inside a slow start, which must not count as having outlasted its timeout.
			s.misbehave(standin.Faults{SlowStart: 3 * time.Second})
			caller := s.startRestart("stepped", restartFlags("stepped")...)
			s.awaitStep("stepped", record.StepVerify)
			waitFor(s.t, "the new gateway to open its port", func() bool {
				status, _ := httpGet(fmt.Sprintf("http://127.0.0.1:%d/healthz", s.port))
				return len(s.boots()) > 1 && status != 0
			})
			s.stepClock(by)
			if code := caller.wait(); code != 0 || len(s.alerts()) > 0 {
				s.t.Errorf("the restart exited %d, with %d alerts", code, len(s.alerts()))
			}
			s.wantOneRestart("stepped", 2)
			s.awaitState(record.GatewayHealthy)
		},
		inject: (*site).freeze,
		check:  checkBoots(3, 2),
	}
}

// hangWithNoStore freezes the gateway after the store has failed on both sites. The watch and its alerts must go on.
func hangWithNoStore(name string, fail func(*site)) drillRow {
	return drillRow{
		name: name, alert: "gateway_hung",
		open: func(s *site) {
			s.onSmallDisk(s.home.dir)
			s.open("child", quickHangDetection...)
			fail(s)
			s.restart("unrecorded")
			s.hook.await(s.t, "store_failed")
		},
		inject: (*site).freeze,
		check:  checkBoots(2, 1),
	}
}

// drillTask is the task of the restart that a fault interrupts.
const drillTask = "see it through"

func checkRestartCompleted(s *site, _ bool) { s.wantOneRestart(drillTask, 2) }

// daemonDrills freeze or kill the daemon in the middle of something else.
func daemonDrills() []drillRow {
	return []drillRow{{
		name: "daemon frozen with the gateway, as in sleep", alert: "gateway_hung", quick: true,
		open: openWith("child", quickHangDetection...), inject: (*site).simulateMachineSleep, check: checkBoots(2, 1),
	}, {
		name: "daemon killed during a rollback", alert: hooksError, quick: true,
		inject: func(s *site, faulty bool) {
			s.misbehave(standin.Faults{SlowStart: time.Second})
			s.startRestart(drillTask, "--no-rehearsal", "--apply-config", s.candidate("hooks.enabled", faulty))
			s.awaitStep(drillTask, either(faulty, record.StepRollback, record.StepVerify))
			s.crashDaemon()
		},
		check: func(s *site, faulty bool) {
			s.awaitEnd(drillTask, either(faulty, record.RestartRolledBack, record.RestartCompleted))
			checkRolledBack(s, faulty)
		},
	}, {
		name: "every process killed mid-restart", quick: true,
		inject: func(s *site, faulty bool) {
			s.misbehave(standin.Faults{LongDrain: time.Hour})
			caller := s.startRestart(drillTask, restartFlags(drillTask)...)
			waitFor(s.t, "the drain", func() bool { return !s.ready() })
			if faulty {
				caller.kill()
				s.daemon.kill()
				s.signal(syscall.SIGKILL)
				s.startDaemon()
			}
			s.clearFaults()
		},
		check: checkRestartCompleted,
	}, {
		name: "gateway and channel down together", alert: "gateway_down", quick: true,
		inject: func(s *site, faulty bool) {
			s.hook.failWith.Store(http.StatusBadGateway)
			s.crash(faulty)
			if faulty {
				s.hook.refused.await(s.t, "gateway_down")
			}
			s.crashDaemon()
			s.hook.failWith.Store(0)
		},
		check: checkBoots(2, 2),
	}}
}

// storageDrills fill the disk, and lock or damage the store.
func storageDrills() []drillRow {
	return []drillRow{{
		name: "full disk during a checkpoint", alert: "store_failed", quick: true,
		open: func(s *site) {
			s.onSmallDisk(s.home.dir)
			s.open("child")
		},
		inject: func(s *site, faulty bool) {
			s.fillDisk(faulty)
			context := strings.Repeat("x", 60<<10)
			s.restart(drillTask, "--context", context).exits(either(faulty, 3, 0)).says(either(faulty, "disk is full", ""))
		},
		mend: (*site).freeDisk, check: checkBoots(1, 2),
	}, {
		name: "full disk during a config restore", alert: "no space left",
		open: func(s *site) {
			s.onSmallDisk(s.config)
			s.open("child")
		},
		inject: func(s *site, faulty bool) {
			s.misbehave(standin.Faults{OnlyWith: "hooks", SlowBoot: 2 * time.Second})
			s.awaitBootAfter(func() {
				s.startRestart(drillTask, "--no-rehearsal", "--apply-config", s.candidate("hooks.enabled", faulty))
			})
			s.fillDisk(true)
		},
		mend: (*site).freeDisk, check: checkRolledBack,
	}, {
		name: "full disk during an audit", alert: "audit_failed",
		open: func(s *site) {
			s.onSmallDisk(filepath.Join(s.home.dir, "audits"))
			s.openForJobs()
		},
		inject: func(s *site, faulty bool) {
			s.fillDisk(faulty)
			s.home.run("audit").exits(either(faulty, 1, 0))
		},
		mend: func(s *site) {
			s.freeDisk()
			s.home.run("audit").exits(0)
		},
	}, {
		name: "store locked", alert: "store_failed",
		inject: func(s *site, faulty bool) {
			s.removeFault = s.home.lockStore()
			if !faulty {
				time.AfterFunc(time.Second, s.removeFault)
			}
			s.restart(drillTask).exits(either(faulty, 3, 0)).says(either(faulty, "locked", ""))
		},
		mend: func(s *site) { s.removeFault() }, check: checkBoots(1, 2),
	}, {
		name: "store corrupt", alert: "store_failed", quick: true,
		open: openWith("systemd"),
		inject: func(s *site, faulty bool) {
			s.daemon.stop()
			if faulty {
				writeFile(s.t, s.home.database(), strings.Repeat("damage ", 4096))
			}
			s.startStopwatch()
			s.startDaemon()
		},
		check: func(s *site, faulty bool) {
			kept, _ := filepath.Glob(s.home.database() + ".corrupt-*[0-9]") // the pattern is sound
			if len(kept) != either(faulty, 1, 0) || faulty && !strings.HasPrefix(readFile(s.t, kept[0]), "damage") {
				s.t.Errorf("the stores set aside are %q", kept)
			}
			s.restart(drillTask, restartFlags(drillTask)...).exits(0)
			checkRestartCompleted(s, faulty)
		},
	},
		hangWithNoStore("gateway frozen while the disk is full", func(s *site) { s.fillDisk(true) }),
		hangWithNoStore("gateway frozen while the store is locked", func(s *site) { s.home.lockStore() }),
	}
}

// clockDrills step the daemon's clock.
func clockDrills() []drillRow {
	return []drillRow{
		hangAfterClockStep("gateway frozen after the clock stepped forward", 10*time.Minute),
		hangAfterClockStep("gateway frozen after the clock stepped back", -26*time.Hour),
		{
			name: "clock stepped past a job's slot", alert: "task_missed",
			open: func(s *site) {
				s.useSteppedClock()
				s.openForJobs(briefJob(time.Now().Add(2 * time.Hour).Format(`schedule = "4 15 * * *"`)))
				s.awaitScheduleFollowed()
			},
			inject: func(s *site, faulty bool) { s.stepClock(either(faulty, 3*time.Hour, -3*time.Hour)) },
			mend:   runBrief,
		},
	}
}

// overlapDrills have a restart or a job meet other requests, or an upgrade of clawsup.
func overlapDrills() []drillRow {
	return []drillRow{
		{
			name: "50 restart requests at once", quick: true,
			inject: func(s *site, faulty bool) {
				var callers []*process
				for i := range either(faulty, 50, 1) {
					callers = append(callers, s.startRestart(drillTask, "--resume-message", fmt.Sprintf("back %d.", i)))
				}
				for i, caller := range callers {
					waitUpTo(s.t, bootTimeout, "the callers to be answered", caller.exited)
					if code := caller.wait(); code != 0 {
						s.t.Fatalf("request %d exited %d", i, code)
					}
				}
				for i := range callers {
					s.chat.once(s.t, fmt.Sprintf("back %d.", i))
				}
			},
			check: func(s *site, _ bool) {
				own := slices.DeleteFunc(s.restarts(), func(r record.Restart) bool { return r.SharedWith != "" })
				s.wantBoots(1 + len(own))
			},
		}, {
			name: "clawsup upgraded during a restart", quick: true,
			open: func(s *site) {
				s.installCopy()
				s.open("systemd")
			},
			inject: func(s *site, faulty bool) {
				s.misbehave(standin.Faults{LongDrain: time.Hour})
				s.startRestart(drillTask, restartFlags(drillTask)...)
				s.awaitStep(drillTask, record.StepRestart)
				if faulty {
					s.upgrade()
				}
				s.clearFaults()
			},
			check: checkRestartCompleted,
		}, {
			name: "clawsup upgraded during a job",
			open: func(s *site) {
				s.installCopy()
				s.openForJobs(`[[job]]
name = "brief"
schedule = "@every 5s"
command = "touch ~/began; until [ -e ~/finish ]; do sleep 0.1; done; date >>~/ledger"
expect.grows = "~/ledger"`)
			},
			inject: func(s *site, faulty bool) {
				waitFor(s.t, "the job to begin", func() bool { return !isMissing(s.home.path("began")) })
				if faulty {
					s.upgrade()
				}
				writeFile(s.t, s.home.path("finish"), "")
			},
			check: func(s *site, _ bool) {
				s.awaitRun(record.VerdictOK)
				if runs := decode[[]record.Run](s.home.run("runs", "--json")); slices.ContainsFunc(runs, func(r record.Run) bool {
					return r.Verdict == record.VerdictInterrupted || r.Verdict == record.VerdictFailed
				}) {
					s.t.Errorf("the runs are %+v", runs)
				}
			},
		},
	}
}
