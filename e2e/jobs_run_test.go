package e2e

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

func TestRunAdoptsACrontabLine(t *testing.T) {
	t.Parallel()
	h := jobsHome{home: newHome(t)} // no config and no daemon
	h.writeProgram("homebrew/report", "#!/bin/sh\necho \"$HOME $USER $PWD [$(cat)]\"; echo aside >&2\n")
	h.env = []string{"HOME=" + h.userHome, "PATH=/usr/bin:/bin"}
	if run := h.runExpecting(record.VerdictFailed, record.CausePath, "report", "--", "report"); !strings.Contains(run.Detail, `"report"`) {
		t.Errorf("the missing program is not named: %+v", run)
	}

	h.recordPATH()
	account, err := user.Current()
	must(t, err)
	dir, err := filepath.EvalSymlinks(h.userHome)
	must(t, err)
	r := h.exec("/bin/sh", "-c", `echo typed | "$0" run report -- report`, h.bin).exits(0)
	if r.stdout != fmt.Sprintf("%s %s %s [typed]\n", h.userHome, account.Username, dir) || r.stderr != "aside\n" {
		t.Errorf("cron would mail: %v", r)
	}
	h.run("runs", "report").exits(0).says("ok (unverified)")
}

func TestEachKindOfEvidence(t *testing.T) {
	t.Parallel()
	const patterns = `patterns = [{match = "tunnel \\d+ is closed", cause = "vpn_down", fix = "Open it."}]`
	for _, tt := range []struct {
		name, keys, script string
		verdict            record.Verdict
		cause              record.Cause
	}{
		{"file", `expect.file = "~/{date}.md"`, `echo news >"$CLAWSUP_DATE.md"`, record.VerdictOK, ""},
		{"old file", `expect.file = "old"`, `echo "Wrote the brief"`, record.VerdictZeroWork, record.CauseNoOutput},
		{"empty file", `expect.file = "empty"`, `echo >empty`, record.VerdictZeroWork, record.CauseNoOutput},
		{"touched file", `expect.file = "old"`, `touch old`, record.VerdictZeroWork, record.CauseNoOutput},
		{"same bytes", `expect.file = "old"`, `printf "yesterday's news" >old`, record.VerdictOK, ""},
		{"NULs", `expect.file = "new"`, `head -c 9000 /dev/zero >new`, record.VerdictZeroWork, record.CauseNoOutput},
		{"only an error", `expect.file = "new"`, `echo "Not logged in · Please run /login" >new`, record.VerdictZeroWork, record.CauseAuth},
		{"report on errors", `expect.file = "new"`, `echo "Two users saw: Not logged in" >new`, record.VerdictOK, ""},
		{"file contains", "expect.file = 'new'\nexpect.contains = '^## W'", `printf 'x\n## Weather' >new`, record.VerdictOK, ""},
		{"file lacks", "expect.file = 'new'\nexpect.contains = '^## W'", `echo '## Weather'; echo x >new`,
			record.VerdictZeroWork, record.CauseNoMatch},
		{"stdout contains", `expect.contains = 'sent \d+'`, `echo sent 3; seq 200000`, record.VerdictOK, ""},
		{"stdout lacks", `expect.contains = 'sent \d+'`, `echo sent none; echo sent 3 >&2`, record.VerdictZeroWork, record.CauseNoMatch},
		{"capped ledger", `expect.grows = "ledger"`, `echo row >>ledger; tail -n 1 ledger >t; mv t ledger`, record.VerdictOK, ""},
		{"rotated ledger", `expect.grows = "ledger"`, `mv ledger ledger.1; echo first row >ledger`, record.VerdictOK, ""},
		{"crash after a start", `expect.json = true`, `echo '{"status":"started"}'; echo 'KeyError: x' >&2`,
			record.VerdictZeroWork, record.CauseErrorResult},
		{"indented result", `expect.json = true`, `echo fetching; echo '  {"ok":true,"result":null,"rows":12}'`, record.VerdictOK, ""},
		{"ledger", `expect.grows = "ledger"`, `echo row >>ledger`, record.VerdictOK, ""},
		{"touched ledger", `expect.grows = "ledger"`, `touch ledger`, record.VerdictZeroWork, record.CauseNoOutput},
		{"check", `expect.check = "grep -q row ledger"`, `true`, record.VerdictOK, ""},
		{"failed check", `expect.check = "grep -q column ledger"`, `true`, record.VerdictZeroWork, record.CauseCheckFailed},
		{"no result", `expect.json = true`, `echo '{"type":"result","subtype":"success","num_turns":0,"result":""}'`,
			record.VerdictZeroWork, record.CauseEmptyResult},
		{"too fast", `min_duration = "10m"`, `true`, record.VerdictZeroWork, record.CauseTooFast},
		{"hold", "hold_exit_codes = [3]\nmin_duration = '10m'\nexpect.file = 'none'", `exit 3`, record.VerdictHold, ""},
		{"crash", `hold_exit_codes = [3]`, `kill -9 $$`, record.VerdictFailed, record.CauseSignal},
		{"limit", "", `echo "You've hit your limit · resets 3pm"; exit 1`, record.VerdictFailed, record.CauseUsageLimit},
		{"own pattern", patterns, `echo "Tunnel 7 is closed" >&2; exit 1`, record.VerdictFailed, "vpn_down"},
		{"quoted error", patterns, `echo "Tunnel 7 is closed"; echo "Not logged in"`, record.VerdictOK, ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			h := jobsHome{home: newHome(t)}
			h.configure(jobsOnly, jobEntry(tt.name, tt.script, tt.keys))
			writeFile(t, h.path("old"), "yesterday's news")
			writeFile(t, h.path("ledger"), "first row\n")
			h.runExpecting(tt.verdict, tt.cause, tt.name)
		})
	}
}

func TestOutputThatIsConsumedOrComesFromNowhere(t *testing.T) {
	t.Parallel()
	entry := func(name string) string {
		return jobEntry(name, "echo news >"+name+".md", "expect.file = '"+name+".md'")
	}
	h := newJobsHome(t, entry("sick"), entry("twin"))
	h.startDaemon()
	h.runExpecting(record.VerdictOK, "", "twin")
	must(t, os.Remove(h.path("twin.md"))) // its next stage has taken it
	writeFile(t, h.path("sick.md"), "news")
	h.awaitJobIncidents("boundary_fail sick open")
	h.wantOneAlert("no run of the job accounts for it")
	if audit := h.run("audit").stdout; strings.Contains(audit, "output_missing") {
		t.Errorf("the audit says:\n%s", audit)
	}
	h.runExpecting(record.VerdictOK, "", "sick")
	h.awaitJobIncidents("boundary_fail sick resolved")
}

func TestContainsThatCannotFailIsRefused(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	h.run("run", "brief", "--expect-contains", "a(", "--", "true").exits(2).says("--expect-contains is not a regular expression")
	h.run("run", "brief", "--expect-contains", ".*", "--", "true").exits(2).says("proves nothing")
	h.setJobs(jobEntry("brief", "true", "expect.contains = 'x?'"))
	h.run("config", "check").exits(2).says("line ", "proves nothing")
}

func TestManySmallValuesAreReadInLittleMemory(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it reads the peak as Linux counts it")
	}
	h := newJobsHome(t)
	const size = 4<<20 - 100
	for name, text := range map[string]string{
		"lines":   strings.Repeat("{}\n", size/3),
		"list":    `[{"type":"x"}` + strings.Repeat(",{}", size/3) + `,{"error":"x"}]`,
		"escapes": fmt.Sprintf(`{"error":%q}`, `{"u":"`+strings.Repeat("http://h/?q=a%20b ", size/19)+`"}`),
		"denials": `{"num_turns":1,"permission_denials":[{}` + strings.Repeat(",{}", size/3) + "]}\n",
	} {
		writeFile(t, h.path(name), text)
		// The channel's command is the wrapper's child, and runs once it has judged and masked.
		h.configure(jobsOnly, "[[notify]]\nname = 'peak'\nkind = 'command'\ncommand = 'grep VmHWM /proc/$PPID/status >~/peak'")
		peak := h.exec("/bin/sh", "-c", `clawsup run "$0" --expect-json -- cat "$0" >/dev/null 2>&1; cat peak; rm peak`, name).stdout
		var kibibytes int
		if _, err := fmt.Sscanf(peak, "VmHWM: %d", &kibibytes); err != nil || kibibytes > 100_000_000>>10 {
			t.Errorf("%s: %q, %v", name, peak, err)
		}
	}
}

func TestKilledWrapperIsInterruptedAndNotRunAgain(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t, jobEntry("sick", gated("sick")), jobEntry("twin", gated("twin")), jobEntry("cancelled", gated("cancelled")))
	h.startDaemon()
	wrappers := map[string]*process{}
	for _, job := range []string{"sick", "twin", "cancelled"} {
		wrappers[job] = h.start(h.path(job+".out"), h.bin, "run", job)
		h.awaitGated(job)
	}
	must(t, wrappers["cancelled"].cmd.Process.Signal(syscall.SIGTERM))
	wrappers["sick"].kill()
	h.awaitJobIncidents("boundary_fail sick open", "run_failed cancelled open")
	h.wantOneAlert("its process is gone")
	runs := h.runsWith("sick", record.VerdictInterrupted)
	if len(runs) != 1 || len(h.linesOf("sick.began")) != 1 || !hasEnded(h.awaitGated("sick")) {
		t.Errorf("got %+v", runs)
	}
	h.awaitRuns("cancelled", record.VerdictInterrupted, 1)
	h.awaitRuns("twin", record.VerdictRunning, 1)
}

func TestLogsFollowARunToItsEnd(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	h.start(h.path("job.out"), h.bin, "run", "slow", "--", "/bin/sh", "-c", "echo first; "+gated("slow")+"; echo last >&2")
	h.awaitGated("slow")
	follower := h.start(h.path("followed"), h.bin, "logs", "slow", "-f")
	waitFor(t, "the first line", func() bool { return len(h.linesOf("followed")) == 1 })
	writeFile(t, h.path("slow.go"), "")
	if code := follower.wait(); code != 0 || readFile(t, h.path("followed")) != "first\nlast\n" {
		t.Errorf("it exited %d after %q", code, h.linesOf("followed"))
	}
}

func TestAGigabyteOfOutputIsNeitherHeldNorKept(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	script := `echo first; dd if=/dev/zero bs=1048576 count=1024 2>/dev/null; echo; echo '{"result":"last"}'; ` +
		`ps -o rss= -p $PPID >kibibytes`
	must(t, h.command(context.Background(), h.bin, "run", "loud", "--expect-json", "--", "/bin/sh", "-c", script).Run())
	var resident int
	_, err := fmt.Sscan(readFile(t, h.path("kibibytes")), &resident)
	must(t, err)
	log := h.run("logs", "loud").exits(0).stdout
	if resident > 128<<10 || len(log) > 6<<20 || !strings.HasPrefix(log, "first\n") || !strings.HasSuffix(log, "\"last\"}\n") {
		t.Errorf("the wrapper took %d KiB, and the log has %d bytes", resident, len(log))
	}
}

func TestJobRunsWhenNothingCanBeRecorded(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	writeFile(t, h.database(), strings.Repeat("not a store ", 1000))
	h.run("run", "brief", "--", "echo", "worked").exits(0).says("worked", "the store cannot be written")
	h.run("run", "brief", "--expect-file", "none", "--", "true").exits(1).says("zero_work")
	h.run("run", "mender", "--", "rm", h.database()).exits(0).says("its start is not recorded")
	h.awaitRuns("mender", record.VerdictOK, 1) // the store was back by its end

	writeFile(t, h.configFile(), "[[job]\n")
	h.run("run", "brief", "--", "echo", "worked").exits(0).says("worked", "the config is invalid")
	h.run("run", "brief").exits(2).says("line 1")

	h.env = append(h.env, "CLAWSUP_HOME="+filepath.Join(h.dir, "config.toml", "home"))
	h.run("run", "brief", "--", "echo", "worked").exits(0).says("worked", "not recorded")
}

func TestJobNamesAreOnlyText(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	for _, name := range []string{"../../escaped", "/", ".", "Brief", "brief", "早报 ☕", "a\nb $(touch escaped)", strings.Repeat("长", 200)} {
		run := h.runExpecting(record.VerdictOK, "", name, "--", "/bin/sh", "-c", `printf %s "$CLAWSUP_JOB"`)
		if filepath.Dir(filepath.Dir(run.Log)) != filepath.Join(h.dir, "logs", "jobs") || len(h.runsWith(name, record.VerdictOK)) != 1 ||
			h.run("logs", name).stdout != name {
			t.Errorf("%q gave %+v", name, run)
		}
	}
	h.run("run", strings.Repeat("x", 201), "--", "true").exits(2).says("200 characters")
	h.run("run", "brief", "--timeout", "30", "--", "true").exits(2).says("with its unit")
}

func TestFiftyProcessesNeverShareALock(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	const racers, section = 50, `mkdir inside || echo $$ >>shared; echo $$ >>entered; sleep 0.01; rmdir inside`
	var processes []*process
	for i := range racers {
		args := []string{"lock", "agent", "--wait", "5m"}
		if i%2 == 1 {
			args = []string{"run", "racer", "--lock", "agent"}
		}
		processes = append(processes, h.start(h.path("race.out"), h.bin, append(args, "--", "/bin/sh", "-c", section)...))
	}
	exits := map[int]int{}
	for _, p := range processes {
		exits[p.wait()]++
	}
	output := readFile(t, h.path("race.out"))
	known := len(h.runsWith("racer", record.VerdictOK)) + len(h.runsWith("racer", record.VerdictSkipped))
	entered := len(h.linesOf("entered"))
	exitsAgree := exits[0] == entered && exits[75] == racers-entered
	if len(h.linesOf("shared")) > 0 || entered < racers/2 || !exitsAgree || known != racers/2 {
		t.Errorf("%d entered and %d shared; %d runs are accounted for; exits %v\n%s",
			entered, len(h.linesOf("shared")), known, exits, output)
	}
}
