package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// awkwardJob has what the text format must escape, and what it must not.
const awkwardJob = "早报 \"daily\"\t{a=b},\\"

// startServer starts one of the monitoring programs on a free port of loopback, and returns its address.
func startServer(h *home, program, listenFlag string, args ...string) (address string) {
	h.t.Helper()
	address, log := fmt.Sprintf("127.0.0.1:%d", freePort(h.t)), h.path(program+".out")
	showOnFailure(h.t, log)
	h.start(log, needProgram(h.t, program), append(args, listenFlag+"="+address)...)
	return address
}

// promSeries is one result of a query.
type promSeries struct {
	Metric map[string]string
	Value  [2]any // the time, and the value as text
}

// promQuery asks a server with Prometheus's API. One that is not ready yet has no results.
func promQuery(t testing.TB, server, query string) []promSeries {
	t.Helper()
	status, body := httpGet("http://" + server + "/api/v1/query?query=" + url.QueryEscape(query))
	if status == 0 || status == http.StatusServiceUnavailable {
		return nil
	}
	var answer struct{ Data struct{ Result []promSeries } }
	if err := json.Unmarshal([]byte(body), &answer); err != nil || status != http.StatusOK {
		t.Fatalf("%s: status %d: %s", query, status, body)
	}
	return answer.Data.Result
}

func awaitSeries(t testing.TB, server, query string) (found []promSeries) {
	t.Helper()
	waitFor(t, "data for "+query, func() bool {
		found = slices.DeleteFunc(promQuery(t, server, query), func(s promSeries) bool { return s.Value[1] == "NaN" })
		return len(found) > 0
	})
	return found
}

// newAlertReceiver keeps each alert that Alertmanager posts as "status name: summary".
func newAlertReceiver(t testing.TB) (alerts *inbox, url string) {
	alerts = &inbox{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body struct {
			Alerts []struct {
				Status              string
				Labels, Annotations map[string]string
			}
		}
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			t.Error(err)
		}
		for _, a := range body.Alerts {
			alerts.add(received{Text: fmt.Sprintf("%s %s: %s", a.Status, a.Labels["alertname"], a.Annotations["summary"])})
		}
	}))
	t.Cleanup(server.Close)
	alerts.showOnFailure(t, "Alertmanager's receiver")
	return alerts, server.URL
}

const (
	alertmanagerConfig = `
route: {receiver: test, group_by: [alertname, instance], group_wait: 0s, group_interval: 1s}
receivers: [{name: test, webhook_configs: [{url: %q}]}]
`
	prometheusConfig = `
global: {scrape_interval: 2s, evaluation_interval: 1s}
rule_files: [clawsup.rules.yml]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
scrape_configs:
  - job_name: clawsup
    authorization: {credentials: sesame}
    static_configs: [{targets: [%q, %q, %q]}]
`
)

func TestAFleetUnderPrometheus(t *testing.T) {
	t.Parallel()
	monitor := newHome(t)
	alerts, receiver := newAlertReceiver(t)
	writeFile(t, monitor.path("alertmanager.yml"), fmt.Sprintf(alertmanagerConfig, receiver))
	alertmanager := startServer(monitor, "prometheus-alertmanager", "--web.listen-address",
		"--config.file=alertmanager.yml", "--storage.path=alertmanager", "--cluster.listen-address=")

	// One host has a gateway, one has only jobs, and one asks for a token.
	withGateway, noGateway, withToken := newSite(newHome(t)), newHome(t), newHome(t)
	writeFile(t, monitor.path("clawsup.rules.yml"), monitor.run("metrics", "rules").exits(0).stdout)
	writeFile(t, monitor.path("prometheus.yml"),
		fmt.Sprintf(prometheusConfig, alertmanager, withGateway.home.listen, noGateway.listen, withToken.listen))
	prometheus := startServer(monitor, "prometheus", "--web.listen-address",
		"--config.file=prometheus.yml", "--storage.tsdb.path=prometheus", "--rules.alert.resend-delay=1s")
	withGateway.runAsChild("[[job]]\nname = 'yearly'\ncommand = 'true'\nschedule = '@every 8760h'")
	withGateway.awaitState(record.GatewayHealthy)
	noGateway.configure(jobsOnly)
	noGateway.startDaemon()
	withToken.configureHTTP("token = 'sesame'")
	withToken.startDaemon()
	awaitSeries(t, prometheus, "sum(clawsup_store_up) == 3")

	work := func(h *home, command string) result {
		return h.run("run", awkwardJob, "--expect-file", "brief.md", "--", "sh", "-c", command)
	}
	work(withGateway.home, "date > brief.md").exits(0)
	work(withToken, "date > brief.md").exits(0)
	work(noGateway, "echo done").exits(1)

	for _, h := range []*home{withGateway.home, noGateway} {
		writeFile(t, h.path("page"), h.get("/metrics"))
		h.exec("sh", "-c", needProgram(t, "promtool")+" check metrics < page").exits(0)
	}

	alert := fmt.Sprintf("ClawsupJobZeroWork: %s on %s claimed success and did no work", awkwardJob, noGateway.listen)
	alerts.await(t, "firing "+alert)
	others := fmt.Sprintf(`ALERTS{alertstate="firing"} unless ALERTS{alertname="ClawsupJobZeroWork", instance=%q}`, noGateway.listen)
	if firing := promQuery(t, prometheus, others); len(firing) > 0 {
		t.Errorf("no other alert should fire: %v", firing)
	}

	// Each query of the dashboard has data, once each kind of thing has happened.
	awaitSeries(t, prometheus, "sum(clawsup_job_duration_seconds_count) == 3") // a rate needs a run after the first sample
	work(withGateway.home, "date >> brief.md").exits(0)
	withGateway.restart("for the dashboard").exits(0)
	withGateway.home.changeStore(countFallback)
	for _, query := range dashboardQueries(t, monitor.run("metrics", "dashboard").exits(0).stdout) {
		awaitSeries(t, prometheus, query)
	}

	work(noGateway, "date > brief.md").exits(0)
	alerts.await(t, "resolved "+alert)
}

// countFallback counts what one of the gateway's runs would, had a fallback model answered it.
func countFallback(tx *store.Tx) error {
	if err := tx.Count(record.NewSeries(record.SeriesJobFallbacks, "curator"), 1); err != nil {
		return err
	}
	return tx.Count(record.NewSeries(record.SeriesJobTokens, "curator", "stub/backup"), 1200)
}

// dashboardQueries returns the queries of the variables and the panels, filled in as Grafana would with "All" chosen.
func dashboardQueries(t testing.TB, text string) (queries []string) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	must(t, json.Unmarshal([]byte(text), &dashboard))
	fill := strings.NewReplacer("$instance", ".*", "$job_name", ".*", "$__range", "1d", "$__interval", "5m", "$__rate_interval", "1m")
	for _, variable := range dashboard.Templating.List {
		if inside, ok := strings.CutPrefix(variable.Query, "label_values("); ok {
			selector, label, _ := strings.Cut(strings.TrimSuffix(inside, ")"), ", ")
			queries = append(queries, fmt.Sprintf(`%s and on (%s) {__name__=~"clawsup_.+", %[2]s!=""}`, fill.Replace(selector), label))
		}
	}
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, fill.Replace(target.Expr))
		}
	}
	if len(queries) == 0 {
		t.Error("the dashboard has no query")
	}
	return queries
}

func TestPushToVictoriaMetrics(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	server := startServer(h, "victoria-metrics", "-httpListenAddr",
		"-storageDataPath=vm", "-search.latencyOffset=1s", "-search.disableCache", "-httpAuth.username=me", "-httpAuth.password=sesame")
	pushAs := func(password string) {
		url := fmt.Sprintf("http://me:%s@%s/api/v1/import/prometheus", password, server)
		h.configure(jobsOnly, fmt.Sprintf("[push]\nurl = '%s'\ninterval = '1s'\ninstance = 'laptop'", url))
	}
	warnings := func() string {
		return strings.Join(decode[record.Status](h.run("status", "--json").exits(0)).Warnings, "\n")
	}

	pushAs("not-sesame")
	h.startDaemon()
	waitFor(t, "the refusal to show in the status", func() bool { return strings.Contains(warnings(), "401") })
	expectIncidents(h)

	pushAs("sesame")
	h.run("run", awkwardJob, "--", "true").exits(0)
	found := awaitSeries(t, "me:sesame@"+server, `clawsup_job_runs_total{job="clawsup", instance="laptop", verdict="ok"} == 1`)
	if len(found) != 1 || found[0].Metric["job_name"] != awkwardJob {
		t.Errorf("got %v", found)
	}
	if got := warnings(); got != "" {
		t.Errorf("a warning is left: %s", got)
	}
	if log := readFile(t, filepath.Join(h.dir, "logs", "clawsup.log")); strings.Contains(log, "sesame") || !strings.Contains(log, "401") {
		t.Errorf("the log should have the refusal and no password:\n%s", log)
	}
}
