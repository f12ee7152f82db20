package metrics

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/store"
)

// promtool runs the real one, except under -short. Without it the test is skipped, or under CI fails.
func promtool(t *testing.T, stdin []byte, args ...string) {
	t.Helper()
	if testing.Short() {
		return
	}
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("promtool is not installed: run e2e/install-rig.sh")
	}
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Stdin = bytes.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("promtool %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

func expectLines(t *testing.T, page []byte, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !bytes.Contains(page, []byte("\n"+line+"\n")) {
			t.Errorf("the page lacks %s", line)
		}
	}
}

func expectNoSeries(t *testing.T, page []byte, beginnings ...string) {
	t.Helper()
	for _, beginning := range beginnings {
		if bytes.Contains(page, []byte("\n"+beginning)) {
			t.Errorf("the page has %s", beginning)
		}
	}
}

func withJobs(jobs ...record.JobStatus) Sample {
	return Sample{Status: record.Status{Jobs: jobs}, Totals: &Totals{}}
}

// stored returns the totals of a real store after a change.
func stored(t *testing.T, change func(*store.Tx) error) *Totals {
	t.Helper()
	st, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	var totals Totals
	if err = st.Update(t.Context(), change); err == nil {
		totals.Counters, err = st.Counters(t.Context())
	}
	if err == nil {
		totals.Histograms, err = st.Histograms(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return &totals
}

func TestSeriesExistBeforeTheirFirstEvent(t *testing.T) {
	s := withJobs(
		record.JobStatus{Name: "brief", Source: record.SourceClawsup},
		record.JobStatus{Name: "curator", Source: record.SourceGateway})
	s.Status.Gateway.State = record.GatewayStarting
	s.Status.Routes = record.Routes{Channels: []string{"ops"}, Chats: []string{"telegram:4242"}}
	page := NewExporter().Page(s)
	expectLines(t, page,
		`clawsup_gateway_up 0`,
		`clawsup_gateway_state{state="starting"} 1`,
		`clawsup_gateway_state{state="hung"} 0`,
		`clawsup_restarts_total{state="rolled_back"} 0`,
		`clawsup_recoveries_total{state="completed"} 0`,
		`clawsup_restart_duration_seconds_bucket{le="+Inf"} 0`,
		`clawsup_restart_step_duration_seconds_count{step="verify"} 0`,
		`clawsup_job_info{job_name="curator",source="gateway"} 1`,
		`clawsup_job_runs_total{job_name="brief",verdict="zero_work"} 0`,
		`clawsup_job_zero_work_total{job_name="brief"} 0`,
		`clawsup_job_duration_seconds_bucket{job_name="brief",le="14400"} 0`,
		`clawsup_job_last_success_timestamp_seconds{job_name="brief"} 0`,
		`clawsup_job_fallbacks_total{job_name="curator"} 0`,
		`clawsup_incidents_open{code="crash_loop"} 0`,
		`clawsup_incidents_total{code="zero_work"} 0`,
		`clawsup_notification_attempts_total{channel="ops",result="failed"} 0`,
		`clawsup_notification_attempts_total{channel="gateway",result="delivered"} 0`,
		`clawsup_process_throttled{reason="nice"} 0`,
		`clawsup_audits_total{result="failed"} 0`,
		`clawsup_audit_last_success_timestamp_seconds 0`)
	promtool(t, page, "check", "metrics")
}

func TestGaugesFollowTheStatus(t *testing.T) {
	at := time.Unix(1_800_000_000, 0)
	s := withJobs(record.JobStatus{
		Name: "brief", Schedule: "@daily", Running: true, LastSuccess: at, NextAt: at.Add(time.Hour),
		Verdict: record.VerdictSkipped, BadVerdicts: []record.Verdict{record.VerdictZeroWork},
	})
	s.Status.Gateway = record.GatewayStatus{
		State: record.GatewayDraining, Up: true, Channels: []record.ChannelState{{Name: "telegram", Connected: true}, {Name: "slack"}},
	}
	s.Status.Machine = record.Machine{
		GatewayMemory: 300 << 20, GatewayCPU: 12.5,
		Throttled: []record.Throttled{{Throttle: record.Throttle{Reason: record.ThrottleNice}, PIDs: []int{7, 8}}},
	}
	s.Status.Incidents = []record.Incident{{Code: "run_failed"}, {Code: "run_failed"}}
	s.Status.RestartsPending, s.Status.Outbox = 3, record.Outbox{Pending: 4, Failed: 5}
	s.Status.Audit = record.AuditStatus{Last: record.Checkpoint{At: at, Findings: 6}, NextAt: at.Add(time.Minute)}
	expectLines(t, NewExporter().Page(s),
		`clawsup_gateway_up 1`,
		`clawsup_gateway_ready 0`,
		`clawsup_gateway_channel_connected{channel="slack"} 0`,
		`clawsup_gateway_channel_connected{channel="telegram"} 1`,
		`clawsup_gateway_memory_bytes 314572800`,
		`clawsup_gateway_cpu_seconds_total 12.5`,
		`clawsup_process_throttled{reason="nice"} 2`,
		`clawsup_restart_pending 3`,
		`clawsup_job_running{job_name="brief"} 1`,
		`clawsup_job_failing{job_name="brief",verdict="zero_work"} 1`,
		`clawsup_job_failing{job_name="brief",verdict="failed"} 0`,
		`clawsup_job_last_success_timestamp_seconds{job_name="brief"} 1800000000`,
		`clawsup_job_next_due_timestamp_seconds{job_name="brief"} 1800003600`,
		`clawsup_incidents_open{code="run_failed"} 2`,
		`clawsup_notifications_pending 4`,
		`clawsup_notifications_failed 5`,
		`clawsup_audit_findings 6`,
		`clawsup_audit_last_success_timestamp_seconds 1800000000`,
		`clawsup_audit_next_due_timestamp_seconds 1800000060`)
}

func TestAnAbilityHasASeriesOnlyWhileItIsKnown(t *testing.T) {
	e, s := NewExporter(), withJobs()
	s.Status.Agent = record.UnknownAgent("no turn yet")
	s.Status.Agent.Hears.State, s.Status.Agent.Thinks.State = record.AbilityOK, record.AbilityFailing
	page := e.Page(s)
	expectLines(t, page, `clawsup_agent_ok{ability="hears"} 1`, `clawsup_agent_ok{ability="thinks"} 0`)
	expectNoSeries(t, page, `clawsup_agent_ok{ability="answers"}`)
	promtool(t, page, "check", "metrics")

	s.Status.Agent = record.UnknownAgent("the gateway is down")
	expectNoSeries(t, e.Page(s), "clawsup_agent_ok")
}

func TestTheAgentsTokensComeFromTheStore(t *testing.T) {
	e, s := NewExporter(), withJobs()
	s.Status.Gateway = record.GatewayStatus{Kind: "openclaw", State: record.GatewayHealthy}
	expectLines(t, e.Page(s), "clawsup_agent_tokens_total 0")
	s.Totals = stored(t, func(tx *store.Tx) error { return tx.Count(record.NewSeries("agent_tokens_total"), 1200) })
	expectLines(t, e.Page(s), "clawsup_agent_tokens_total 1200")
	s.Totals = nil
	expectNoSeries(t, e.Page(s), "clawsup_agent_tokens_total")
}

func TestTotalsOutlivePrunedRuns(t *testing.T) {
	old := time.Now().AddDate(-1, 0, 0)
	totals := stored(t, func(tx *store.Tx) error {
		_, err := tx.AddRuns([]record.Run{
			{ID: "a", Job: "brief", StartedAt: old, Verdict: record.VerdictZeroWork, DurationSeconds: 0.5},
			{ID: "b", Job: "brief", StartedAt: old, Verdict: record.VerdictOK, DurationSeconds: 60},
			{ID: "c", Job: "brief", StartedAt: old, Verdict: record.VerdictOK, DurationSeconds: 20_000},
		})
		if err != nil {
			return err
		}
		return tx.PruneRuns(time.Now())
	})
	expectLines(t, NewExporter().Page(Sample{Totals: totals}),
		`clawsup_job_runs_total{job_name="brief",verdict="ok"} 2`,
		`clawsup_job_runs_total{job_name="brief",verdict="failed"} 0`,
		`clawsup_job_zero_work_total{job_name="brief"} 1`,
		`clawsup_job_duration_seconds_bucket{job_name="brief",le="1"} 1`,
		`clawsup_job_duration_seconds_bucket{job_name="brief",le="30"} 1`+"\n"+
			`clawsup_job_duration_seconds_bucket{job_name="brief",le="60"} 2`,
		`clawsup_job_duration_seconds_bucket{job_name="brief",le="14400"} 2`+"\n"+
			`clawsup_job_duration_seconds_bucket{job_name="brief",le="+Inf"} 3`,
		`clawsup_job_duration_seconds_sum{job_name="brief"} 20060.5`,
		`clawsup_job_duration_seconds_count{job_name="brief"} 3`)
}

func TestNamesPastTheLimitShareOneLabel(t *testing.T) {
	if testing.Short() {
		t.Skip("it stores as many jobs as the limit allows")
	}
	var jobs []record.JobStatus
	totals := stored(t, func(tx *store.Tx) error {
		for n := range record.MaxJobNames + 2 {
			run := record.Run{ID: fmt.Sprint(n), Job: fmt.Sprint("job", n), StartedAt: time.Now(), Verdict: record.VerdictFailed}
			jobs = append(jobs, record.JobStatus{Name: run.Job, Verdict: run.Verdict, BadVerdicts: []record.Verdict{run.Verdict}})
			if _, err := tx.AddRun(run); err != nil {
				return err
			}
		}
		return nil
	})
	page := NewExporter().Page(Sample{Status: record.Status{Jobs: jobs}, Totals: totals})
	expectLines(t, page,
		fmt.Sprintf(`clawsup_job_runs_total{job_name="job%d",verdict="failed"} 1`, record.MaxJobNames-1),
		`clawsup_job_runs_total{job_name="(other)",verdict="failed"} 2`,
		`clawsup_job_failing{job_name="(other)",verdict="failed"} 1`)
	if name := fmt.Sprintf(`"job%d"`, record.MaxJobNames); bytes.Contains(page, []byte(name)) {
		t.Errorf("%s has series of its own", name)
	}
}

func TestTwoJobsOfOneNameHaveGaugesOfTheirOwn(t *testing.T) {
	at := time.Unix(1000, 0)
	page := NewExporter().Page(withJobs(
		record.JobStatus{
			Name: "brief", Source: record.SourceClawsup, LastSuccess: at, NextAt: at.Add(time.Second),
			BadVerdicts: []record.Verdict{record.VerdictFailed},
		},
		record.JobStatus{Name: "brief", Source: record.SourceGateway}))
	expectLines(t, page,
		`clawsup_job_failing{job_name="brief",verdict="failed"} 1`,
		`clawsup_job_failing{job_name="brief (gateway)",verdict="failed"} 0`,
		`clawsup_job_last_success_timestamp_seconds{job_name="brief (gateway)"} 0`,
		`clawsup_job_last_success_timestamp_seconds{job_name="brief"} 1000`,
		`clawsup_job_next_due_timestamp_seconds{job_name="brief"} 1001`)
}

func TestWhatIsNotKnownIsLeftOut(t *testing.T) {
	e := NewExporter()
	s := withJobs(record.JobStatus{Name: "brief"})
	page := e.Page(s)
	expectLines(t, page, "clawsup_store_up 1")
	expectNoSeries(t, page, "clawsup_gateway_", "clawsup_agent_", "clawsup_job_next_due", "clawsup_audit_next_due")

	s.Totals, s.Status.Incidents = nil, []record.Incident{{Code: "store_failed"}}
	page = e.Page(s)
	expectLines(t, page, "clawsup_store_up 0", `clawsup_incidents_open{code="store_failed"} 1`)
	expectNoSeries(t, page, "clawsup_restarts_total", "clawsup_restart_duration", "clawsup_job_", "clawsup_notifications_pending")
}

func TestTotalsOfAnotherReleaseArePassedOver(t *testing.T) {
	page := NewExporter().Page(Sample{Totals: &Totals{
		Counters:   []record.Counter{{Series: record.NewSeries("retired_total"), Value: 1}},
		Histograms: []record.Histogram{{Series: record.NewSeries("restarts_total")}},
	}})
	expectNoSeries(t, page, "clawsup_retired_total", "clawsup_restarts_total_bucket")
}

func TestPromtoolAcceptsAwkwardNames(t *testing.T) {
	var jobs []record.JobStatus
	for _, name := range []string{
		`say "hi"`, `ends in \`, `\"`, "two\nlines", "tab\tbed", "cr\rlf", "早报 🦞",
		`x",verdict="ok`, "} 1\n# HELP", "{a=b,}", "bad\xff", "bad\xfe", "%d%s",
	} {
		jobs = append(jobs, record.JobStatus{Name: name, NextAt: time.Now()})
	}
	page := NewExporter().Page(withJobs(jobs...))
	expectLines(t, page,
		`clawsup_job_running{job_name="two\nlines"} 0`,
		"clawsup_job_running{job_name=\"tab\tbed\"} 0",
		`clawsup_job_running{job_name="ends in \\"} 0`)
	promtool(t, page, "check", "metrics")
}

func TestAnyNameReadsBackFromItsLabel(t *testing.T) {
	line := regexp.MustCompile(`(?m)^clawsup_job_running\{job_name="((?:[^"\\\n]|\\["\\n])*)"\} 0$`)
	unescape := strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n")
	e := NewExporter()
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringOf(rapid.RuneFrom([]rune("\\\"\n\tn{},= a早"))).Draw(t, "name")
		found := line.FindAllSubmatch(e.Page(withJobs(record.JobStatus{Name: name})), -1)
		if len(found) != 1 || unescape.Replace(string(found[0][1])) != name {
			t.Fatalf("read back %q", found)
		}
	})
}

func TestAPageOwesNothingToEarlierOnes(t *testing.T) {
	e := NewExporter()
	rapid.Check(t, func(t *rapid.T) {
		s := withJobs()
		for _, name := range rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.ID).Draw(t, "jobs") {
			s.Status.Jobs = append(s.Status.Jobs, record.JobStatus{Name: name, Running: rapid.Bool().Draw(t, "running")})
			if runs := rapid.IntRange(0, 2).Draw(t, "runs"); runs > 0 {
				counts := make([]uint64, len(record.DurationBounds())+1)
				counts[0] = uint64(runs)
				s.Totals.Counters = append(s.Totals.Counters, record.Counter{
					Series: record.NewSeries(record.SeriesJobRuns, name, "ok"), Value: float64(runs),
				})
				s.Totals.Histograms = append(s.Totals.Histograms, record.Histogram{
					Series: record.NewSeries(record.SeriesJobDuration, name),
					Counts: counts, Sum: float64(rapid.IntRange(0, 1).Draw(t, "sum")),
				})
			}
		}
		if diff := cmp.Diff(string(NewExporter().Page(s)), string(e.Page(s))); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestTheManualListsEveryMetric(t *testing.T) {
	manual, err := os.ReadFile("../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for _, m := range catalogue() {
		name := prefix + m.name
		if len(m.labels) > 0 {
			name += "{" + strings.Join(m.labels, ",") + "}"
		}
		want = append(want, fmt.Sprintf("| `%s` | %s | %s |", name, m.kind, m.help))
	}
	if got := regexp.MustCompile("(?m)^\\| `clawsup_.*$").FindAllString(string(manual), -1); !slices.Equal(got, want) {
		t.Errorf("the table in docs/metrics.md should be:\n%s", strings.Join(want, "\n"))
	}
	for _, alert := range alertNames() {
		if !bytes.Contains(manual, []byte("| `"+alert+"` |")) {
			t.Errorf("docs/metrics.md lacks the alert %s", alert)
		}
	}
}

func TestLabelsHoldNoSecret(t *testing.T) {
	sample := withJobs(record.JobStatus{Name: "sync with sesame", Source: record.SourceGateway}, record.JobStatus{Name: "refresh-token"})
	sample.Status.Gateway = record.GatewayStatus{State: record.GatewayHealthy, Version: "1.2 token=abc " + strings.Repeat("x", 999)}
	sample.Secrets = []secret.Value{"sesame"}
	page := NewExporter().Page(sample)
	expectLines(t, page, `clawsup_job_running{job_name="sync with [secret]"} 0`, `clawsup_job_running{job_name="refresh-token"} 0`)
	if leak := regexp.MustCompile(`sesame|=abc|x{500}`).Find(page); leak != nil {
		t.Errorf("the page has %s", leak)
	}
}
