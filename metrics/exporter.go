// Package metrics is what clawsup gives to Prometheus: the /metrics page, its
// push, the alert rules and the Grafana dashboard.
//
// Totals live in the store, where commands add to them too, so they survive
// restarts and pruning. An Exporter only lays them out, beside the status.
package metrics

import (
	"bytes"
	"sync"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
)

// ContentType is the media type of the page.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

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

// Exporter writes the page. It is safe for concurrent use.
type Exporter struct {
	mu       sync.Mutex // guards the rest
	registry *registry
	size     int // of the last page
}

// NewExporter returns an exporter.
func NewExporter() *Exporter { return &Exporter{registry: newRegistry(catalogue())} }

// Page returns a sample in Prometheus's text format.
func (e *Exporter) Page(s Sample) []byte {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.registry.labels.hide(s.Secrets)
	e.registry.collect(s)
	page := bytes.NewBuffer(make([]byte, 0, e.size+e.size/16))
	e.registry.write(page)
	e.size = page.Len()
	return page.Bytes()
}
