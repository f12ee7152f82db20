package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/audit"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
	"github.com/clawsup/clawsup/internal/store"
)

// releasedHomes has a folder for each release: the home that it wrote, what it
// then listed, and the order that its daemon gives a job. None is ever edited.
const releasedHomes = "testdata/homes"

// releasedLists are the commands whose output a later release must still give, by the file that keeps it.
func releasedLists() map[string][]string {
	return map[string][]string{"runs.json": {"runs"}, "restarts.json": {"restarts"}, "incidents.json": {"incidents", "--all"}}
}

// releasedConfig names no path of the account, so that it works in any.
const releasedConfig = `[gateway]
manager = "child"
run = ["openclaw", "gateway", "run"]
probe_interval = "100ms"
settle = "100ms"

[restart]
budget = 5
budget_window = "10m"

[audit]
times = []
summary = "never"

[[notify]]
name = "ops"
kind = "command"
command = 'test ! -e ~/channel-down && cat >>~/told'

[[job]]
name = "早报"
command = ["echo", '{"result": "Nothing burned"}']
dir = "/"
schedule = "50 6 * * *"
timezone = "Asia/Shanghai"
timeout = "1m"
lock = "agent"
announce = true
expect.json = true

[[job]]
name = "curator"
command = "echo 'Not logged in'"
min_duration = "10m"
hold_exit_codes = [3]
`

// TestWriteReleasedHome adds this release to releasedHomes.
func TestWriteReleasedHome(t *testing.T) {
	release := os.Getenv("CLAWSUP_TEST_RELEASE")
	if release == "" {
		t.Skip("set CLAWSUP_TEST_RELEASE to the version")
	}
	h := newHome(t)
	s, j := newSite(h), jobsHome{home: h}
	h.configure(releasedConfig)
	s.startDaemon()
	s.awaitState(record.GatewayHealthy)
	s.awaitGoodConfig()
	s.greet()
	s.restart("finished", restartFlags("finished")...).exits(0)
	s.awaitEnd("finished", record.RestartCompleted)
	j.runExpecting(record.VerdictHold, "", "curator", "--", "sh", "-c", "exit 3")
	j.runExpecting(record.VerdictZeroWork, record.CauseAuth, "curator")
	j.awaitJobIncidents("zero_work curator open")
	h.run("notify", "retry").exits(0)

	writeFile(t, h.path("channel-down"), "")
	j.runExpecting(record.VerdictOK, "", "早报")
	s.chat.await(t, "Nothing burned")
	h.run("audit").exits(0)
	s.misbehave(standin.Faults{SlowBoot: time.Hour})
	s.restart("unfinished", append(restartFlags("unfinished"), "--no-wait")...).exits(0)
	s.awaitStep("unfinished", record.StepVerify)
	s.daemon.kill()
	s.killLeftovers()

	dir := filepath.Join(releasedHomes, release)
	must(t, os.Remove(filepath.Join(h.dir, "control.sock")))
	for file, args := range releasedLists() {
		writeFile(t, h.path("kept", file), h.run(append(args, "--json")...).exits(0).stdout)
	}
	cfg, err := config.Parse("config.toml", []byte(releasedConfig))
	must(t, err)
	order := jobs.NewOrder(cfg, cfg.Jobs[0])
	order.Slot = time.Now().Truncate(time.Second)
	text, err := json.MarshalIndent(order, "", "  ")
	must(t, err)
	writeFile(t, h.path("kept", "order.json"), string(text)+"\n")
	must(t, os.CopyFS(dir, os.DirFS(h.path("kept"))))
	must(t, os.CopyFS(filepath.Join(dir, "home"), os.DirFS(h.dir)))
}

func TestReleasedHomesOpenWhole(t *testing.T) {
	t.Parallel()
	releases, err := os.ReadDir(releasedHomes)
	if err != nil || len(releases) == 0 {
		t.Fatalf("no release is kept: %v", err)
	}
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) { openReleasedHome(t, filepath.Join(releasedHomes, release.Name())) })
	}
}

func openReleasedHome(t *testing.T, dir string) {
	h := newHome(t)
	s, j := newSite(h), jobsHome{home: h}
	earlier := s.runByHand() // the gateway keeps its own conversations
	s.greet()
	earlier.stop()
	must(t, os.CopyFS(h.dir, os.DirFS(filepath.Join(dir, "home"))))
	file := h.configFile()
	writeFile(t, file, regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllString(readFile(t, file), h.listen))

	h.run("config", "check").exits(0)
	for file, args := range releasedLists() {
		var kept any
		must(t, json.Unmarshal([]byte(readFile(t, filepath.Join(dir, file))), &kept))
		for _, loss := range lostValues(file, kept, decode[any](h.run(append(args, "--json")...).exits(0))) {
			t.Error(loss)
		}
	}
	last := decode[record.Status](h.run("status", "--json").exits(0)).Audit.Last
	if report := decode[audit.Report](h.run("audit", "--json").exits(0)); last.At.IsZero() || !report.Previous.Equal(last.At) {
		t.Errorf("the last audit was at %v, and the next compares with %v", last.At, report.Previous)
	}

	s.startDaemon()
	s.awaitEnd("unfinished", record.RestartCompleted)
	s.chat.once(t, "back from unfinished")
	j.runExpecting(record.VerdictOK, "", "curator", "--min-duration", "0s")
	waitFor(t, "the owed announcement, and the end of the old incident", func() bool {
		told := strings.Join(j.linesOf("told"), "\n")
		return strings.Contains(told, "Nothing burned") && strings.Contains(told, "(zero_work, curator; ")
	})
	if told := readFile(t, h.path("told")); strings.Contains(told, "back from finished") || strings.Contains(told, "Not logged in") {
		t.Errorf("old news was sent again:\n%s", told)
	}
	wantNothingDropped(s, dir)
	wantText(t, "the metrics", h.get("/metrics"),
		`clawsup_restarts_total{state="completed"} 2`, `clawsup_job_zero_work_total{job_name="curator"} 1`)

	// During an upgrade the old daemon starts the new program.
	order, err := filepath.Abs(filepath.Join(dir, "order.json"))
	must(t, err)
	run := decode[record.Run](h.exec("/bin/sh", "-c", `clawsup run --order job <"$0"`, order).exits(0))
	if run.Job != "早报" || run.Result != "Nothing burned" || run.Slot.IsZero() {
		t.Errorf("the old daemon's order gave %+v", run)
	}
}

// wantNothingDropped checks that the daemon could read every record of the released home in dir, and still has its good configs.
func wantNothingDropped(s *site, dir string) {
	t := s.t
	st, err := store.Open(t.Context(), s.home.database())
	must(t, err)
	defer st.Close()
	good, err := st.GoodConfigs(t.Context())
	must(t, err)
	files, err := filepath.Glob(filepath.Join(dir, "home", "configs", "good-*"))
	if err != nil || len(files) == 0 {
		t.Fatalf("%s has no good config: %v", dir, err)
	}
	for _, file := range files {
		text := readFile(t, file)
		hash := fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
		if !s.hasKeptConfig("good-*", text) || !slices.ContainsFunc(good, func(g record.GoodConfig) bool { return g.Hash == hash }) {
			t.Errorf("%s is no longer a good config: %+v", filepath.Base(file), good)
		}
	}
	untold, err := st.UnreportedRows(t.Context())
	must(t, err)
	told, err := st.LatestIncident(t.Context(), incident.RecordUnreadable.Code, "store", "")
	if err != nil || len(untold) > 0 || told.ID != "" {
		t.Errorf("records were set aside: %+v, %q, %v", untold, told.Detail, err)
	}
}

// lostValues lists the parts of the JSON value was that are missing or different in now, which may have further fields.
func lostValues(at string, was, now any) (lost []string) {
	switch was := was.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range was {
			lost = append(lost, lostValues(at+"."+name, value, fields[name])...)
		}
		return lost
	case []any:
		if items, ok := now.([]any); ok && len(items) == len(was) {
			for i := range was {
				lost = slices.Concat(lost, lostValues(fmt.Sprintf("%s[%d]", at, i), was[i], items[i]))
			}
			return lost
		}
	default:
		if was == now {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %v, and is %v", at, was, now)}
}
