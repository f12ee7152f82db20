package metrics

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
)

// ruleCase is one alert's input on two hosts, a minute a sample: it must fire
// for the one and not for the other. Each line is a series and its values.
type ruleCase struct {
	alert, at    string
	fires, quiet []string
}

func ruleCases() []ruleCase {
	lines := func(l ...string) []string { return l }
	return []ruleCase{
		{"ClawsupDown", "5m", lines(`up{} 1 0x5`), lines(`up{} 1 1 1 1 0 0`)},
		{"ClawsupDown", "5m", lines(`up{job="agents"} 1 0x5`, `clawsup_build_info{job="agents"} 1 stale`), lines(`up{job="node"} 0x5`)},
		{"ClawsupPushStopped", "25h",
			lines(`clawsup_build_info{} 1x10`),
			lines(`clawsup_build_info{version="1"} 1x10`, `clawsup_build_info{version="2"} _x600 1`)},
		{"ClawsupPushStopped", "25h", lines(`clawsup_build_info{} 1x10`), lines(`clawsup_build_info{} 1x10`, `up{} 1x10`)},
		{"ClawsupGatewayDown", "3m",
			lines(`clawsup_gateway_state{state="hung"} 1 1 0 0`, `clawsup_gateway_state{state="down"} 0 0 1 1`),
			lines(`clawsup_gateway_state{state="down"} 0 0 0 1`, `clawsup_gateway_state{state="stopped"} 1 1 1 0`)},
		{"ClawsupGatewayNotReady", "16m",
			lines(`clawsup_gateway_ready{} 0x20`,
				`clawsup_gateway_state{state="starting"} 1x20`,
				`clawsup_gateway_state{state="stopped"} 0x20`),
			lines(`clawsup_gateway_ready{} 0x20`,
				`clawsup_gateway_state{state="paused"} 0x20`,
				`clawsup_gateway_state{state="stopped"} 1x20`)},
		{"ClawsupGatewayNotReady", "16m", lines(`clawsup_gateway_ready{} 0x20`), lines(`clawsup_gateway_ready{} 1x4 0x20`)},
		{"ClawsupGatewayUnstable", "1h",
			lines(`clawsup_recoveries_total{state="completed"} 0x30 2x30`, `clawsup_recoveries_total{state="failed"} 0x40 1x20`),
			lines(`clawsup_recoveries_total{state="completed"} 50x30 52x30`)},
		{"ClawsupAgentFailing", "3m",
			lines(`clawsup_agent_ok{ability="thinks"} 1 0 0 0`, `clawsup_gateway_state{state="degraded"} 0 1 1 1`),
			lines(`clawsup_agent_ok{ability="hears"} 1 1 0 0`,
				`clawsup_agent_ok{ability="thinks"} 0 0 stale`,
				`clawsup_agent_ok{ability="answers"} 1x3`)},
		{"ClawsupAgentFailing", "3m",
			lines(`clawsup_agent_ok{ability="answers"} 0x3`, `clawsup_gateway_state{state="paused"} 0x3`),
			lines(`clawsup_agent_ok{ability="answers"} 0x3`, `clawsup_gateway_state{state="paused"} 1x3`)},
		{"ClawsupSpendHigh", "10m",
			lines(`clawsup_agent_tokens_total{} 0+200000x10`, `clawsup_incidents_open{code="spend_high"} 0x8 1 1`),
			lines(`clawsup_agent_tokens_total{} 0+900000x10`, `clawsup_incidents_open{code="spend_high"} 0x10`)},
		{"ClawsupRestartFailed", "10m",
			lines(`clawsup_restarts_total{state="rolled_back"} 0x5 1x5`),
			lines(`clawsup_restarts_total{state="failed"} 7x10`,
				`clawsup_restarts_total{state="completed"} 0+1x10`,
				`clawsup_restarts_total{state="refused"} 0+1x10`)},
		{"ClawsupRestartStuck", "46m", lines(`clawsup_restart_pending{} 1x50`), lines(`clawsup_restart_pending{} 0x15 1x35`)},
		{"ClawsupJobZeroWork", "2m",
			lines(`clawsup_job_failing{job_name="new",verdict="zero_work"} _ _ 1`),
			lines(`clawsup_job_failing{job_name="mended",verdict="zero_work"} 1 1 0`,
				`clawsup_job_failing{job_name="other",verdict="failed"} 1 1 1`)},
		{"ClawsupJobFailing", "2m",
			lines(`clawsup_job_failing{job_name="brief",verdict="missed"} 0 0 1`),
			lines(`clawsup_job_failing{job_name="brief",verdict="failed"} 1 1 0`,
				`clawsup_job_failing{job_name="other",verdict="zero_work"} 1 1 1`)},
		{"ClawsupModelFallback", "70m",
			lines(`clawsup_job_fallbacks_total{job_name="a"} 0x60 1x10`),
			lines(`clawsup_job_fallbacks_total{job_name="a"} 0 1x70`)},
		{"ClawsupNotificationsStuck", "31m",
			lines(`clawsup_notifications_pending{} 2x35`),
			lines(`clawsup_notifications_pending{} 2x20 0 1x15`)},
		{"ClawsupThrottled", "1m",
			lines(`clawsup_process_throttled{reason="nice"} 1 1`,
				`clawsup_process_throttled{reason="idle_io"} 0 0`,
				`clawsup_incidents_open{code="throttled"} 1 1`),
			lines(`clawsup_process_throttled{reason="nice"} 1 1`, `clawsup_incidents_open{code="throttled"} 0 0`)},
		{"ClawsupAuditOverdue", "27h",
			lines(`clawsup_audit_last_success_timestamp_seconds{} 60x1700`, `clawsup_audit_next_due_timestamp_seconds{} 99x1700`),
			lines(`clawsup_audit_last_success_timestamp_seconds{} 60x1700`)},
		{"ClawsupAuditOverdue", "27h",
			lines(`clawsup_audit_last_success_timestamp_seconds{} 60x1700`, `clawsup_audit_next_due_timestamp_seconds{} 99x1700`),
			lines(`clawsup_audit_last_success_timestamp_seconds{} 0x1500 90000x200`, `clawsup_audit_next_due_timestamp_seconds{} 99x1700`)},
		{"ClawsupIncidentOpen", "2m",
			lines(`clawsup_incidents_open{code="crash_loop"} 0 1 1`, `clawsup_job_failing{job_name="a",verdict="failed"} 1x2`),
			lines(`clawsup_incidents_open{code="crash_loop"} 1 1 0`, `clawsup_incidents_open{code="gateway_stopped"} 1x2`)},
		{"ClawsupIncidentOpen", "2m",
			lines(`clawsup_incidents_open{code="output_missing"} 1x2`, `clawsup_job_failing{job_name="a",verdict="zero_work"} 0x2`),
			lines(`clawsup_incidents_open{code="output_missing"} 1x2`, `clawsup_job_failing{job_name="a",verdict="zero_work"} 1x2`)},
		{"ClawsupIncidentOpen", "2m",
			lines(`clawsup_incidents_open{code="turns_failing"} 1x2`, `clawsup_agent_ok{ability="hears"} 0x2`),
			lines(`clawsup_incidents_open{code="turns_failing"} 1x2`, `clawsup_agent_ok{ability="thinks"} 0x2`,
				`clawsup_incidents_open{code="channel_down"} 1x2`, `clawsup_agent_ok{ability="hears"} 0x2`,
				`clawsup_incidents_open{code="replies_failing"} 1x2`, `clawsup_agent_ok{ability="answers"} 0x2`)},
		{"ClawsupIncidentOpen", "2m",
			lines(`clawsup_incidents_open{code="channel_down"} 1x2`, `clawsup_agent_ok{ability="hears"} 1x2`),
			lines(`clawsup_incidents_open{code="spend_high"} 1x2`, `clawsup_incidents_open{code="capability_lost"} 1x2`)},
	}
}

func alertNames() (names []string) {
	for _, match := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(Rules(), -1) {
		names = append(names, match[1])
	}
	return names
}

// promtoolTest returns one entry of a `promtool test rules` file, whose YAML may be JSON.
func (c ruleCase) promtoolTest() string {
	var input []string
	for instance, lines := range map[string][]string{"fires": c.fires, "quiet": c.quiet} {
		for _, line := range lines {
			series, values, _ := strings.Cut(line, " ")
			labels := fmt.Sprintf(`{instance=%q,`, instance)
			if !strings.Contains(series, `{job=`) {
				labels += `job="clawsup",`
			}
			input = append(input, fmt.Sprintf(`{"series": %q, "values": %q}`, strings.Replace(series, "{", labels, 1), values))
		}
	}
	firing := fmt.Sprintf(`count by (alertname, instance) (ALERTS{alertname=%q, alertstate="firing"})`, c.alert)
	return fmt.Sprintf(`{"interval": "1m", "input_series": [%s], `+
		`"promql_expr_test": [{"expr": %q, "eval_time": %q, "exp_samples": [{"labels": %q, "value": 1}]}]}`,
		strings.Join(input, ", "), firing, c.at, fmt.Sprintf(`{alertname=%q, instance="fires"}`, c.alert))
}

func TestEachRuleFiresOnlyWhereItShould(t *testing.T) {
	tests, untested := []string{}, alertNames()
	for _, c := range ruleCases() {
		tests = append(tests, c.promtoolTest())
		untested = slices.DeleteFunc(untested, func(name string) bool { return name == c.alert })
	}
	if len(untested) > 0 {
		t.Errorf("no case for %v", untested)
	}
	rules, err := filepath.Abs("rules.yml")
	file := filepath.Join(t.TempDir(), "cases.yml")
	if err == nil {
		cases := fmt.Appendf(nil, `{"rule_files": [%q], "evaluation_interval": "1m", "tests": [%s]}`, rules, strings.Join(tests, ",\n "))
		err = os.WriteFile(file, cases, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	promtool(t, nil, "check", "rules", "--lint-fatal", rules)
	promtool(t, nil, "test", "rules", file)
}

func TestRulesAndDashboardUseOnlyRealMetrics(t *testing.T) {
	if !json.Valid([]byte(Dashboard())) {
		t.Error("the dashboard is not JSON")
	}
	names := NewExporter().byName
	for _, match := range regexp.MustCompile(prefix+`(\w+?)(?:_bucket|_sum|_count)?\b`).FindAllStringSubmatch(Rules()+Dashboard(), -1) {
		if names[match[1]] == nil {
			t.Errorf("there is no metric %s", match[0])
		}
	}
}

func TestInformationRaisesNoAlert(t *testing.T) {
	var leftOut []string
	for _, match := range regexp.MustCompile(`code[!=]~"(.*?)"`).FindAllStringSubmatch(Rules(), -1) {
		leftOut = append(leftOut, strings.Split(match[1], "|")...)
	}
	for _, p := range incident.Catalogue() {
		if p.Severity == record.SeverityInfo && !slices.Contains(leftOut, p.Code) {
			t.Errorf("ClawsupIncidentOpen should leave out %s, which is only information", p.Code)
		}
		leftOut = slices.DeleteFunc(leftOut, func(code string) bool { return code == p.Code })
	}
	if len(leftOut) > 0 {
		t.Errorf("ClawsupIncidentOpen names %v, which are not incident codes", leftOut)
	}
}
