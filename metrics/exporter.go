// Package metrics is what clawsup gives to Prometheus: the /metrics page, its
// push, the alert rules and the Grafana dashboard.
//
// Totals live in the store, where commands add to them too, so they survive
// restarts and pruning. An Exporter only lays them out, beside the status.
package metrics

import (
	"bytes"
	_ "embed"
	"fmt"
	"sync"

	vm "github.com/VictoriaMetrics/metrics"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
)

// ContentType is the media type of the page.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

var (
	//go:embed rules.yml
	rules string
	//go:embed dashboard.json
	dashboard string
)

// Rules returns the alert rules, as a Prometheus rule file.
func Rules() string { return rules }

// Dashboard returns the Grafana dashboard, as JSON to import.
func Dashboard() string { return dashboard }

// Sample is everything that one page shows.
type Sample struct {
	Status record.Status
	// Totals is nil when the store cannot be read. Its series are then left
	// out, since zeros would be taken for a reset.
	Totals *Totals
	// Secrets are hidden in the labels, some of which other programs chose.
	Secrets []secret.Value
}

// Totals are the stored counters and histograms.
type Totals struct {
	Counters   []record.Counter
	Histograms []record.Histogram
}

// Exporter writes the page. Between pages it keeps the text of the series, since few of
// them change. A series that a page does not set is dropped. It is safe for concurrent use.
type Exporter struct {
	mu       sync.Mutex // guards the rest
	families []*family
	byName   map[string]*family
	labels   safeLabels
	size     int // of the last page
}

// NewExporter returns an exporter of the catalogue's metrics.
func NewExporter() *Exporter {
	e := &Exporter{byName: map[string]*family{}}
	for _, m := range catalogue() {
		f := &family{metric: m, set: vm.NewSet(), scalars: map[labelValues]*scalar{}, histograms: map[labelValues]*histogramSeries{}}
		e.families, e.byName[m.name] = append(e.families, f), f
	}
	return e
}

// Page returns a sample in Prometheus's text format.
func (e *Exporter) Page(s Sample) []byte {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.labels.setSecrets(s.Secrets)
	e.collect(s)
	page := bytes.NewBuffer(make([]byte, 0, e.size+e.size/16))
	for _, f := range e.families {
		fmt.Fprintf(page, "# HELP %s%s %s\n# TYPE %[1]s%[2]s %[4]s\n", prefix, f.name, f.help, f.kind)
		f.writeScalars(page)
		f.writeHistograms(page)
	}
	e.size = page.Len()
	return page.Bytes()
}
