package metrics

import (
	"bytes"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	vm "github.com/VictoriaMetrics/metrics"

	"github.com/clawsup/clawsup/internal/record"
)

const prefix = "clawsup_"

// labelValues are the values of a metric's labels, in their order.
type labelValues = [3]string

// family is the series of one metric. Each has a Set of its own, because the
// library writes no HELP text, and that must come before each family.
type family struct {
	metric
	set        *vm.Set
	scalars    map[labelValues]*scalar
	text       bytes.Buffer // what set last wrote; empty once that is out of date
	histograms map[labelValues]*histogramSeries
}

// scalar is one series of a counter or a gauge.
type scalar struct {
	name   string
	metric interface {
		Get() float64
		Set(float64)
	}
	value   float64 // for the next page
	updated bool
}

// histogramSeries is one series of a histogram. The library's own histogram
// cannot be loaded with stored counts, so its lines are written as counters.
type histogramSeries struct {
	stored  record.Histogram // for the next page; it has no counts before the first event
	updated bool
	written record.Histogram // what text shows
	text    bytes.Buffer
}

// set sets one series of a counter or a gauge.
func (e *Exporter) set(name string, value float64, labels ...string) {
	f, key := e.byName[name], e.labels.sanitize(labels)
	s := f.scalars[key]
	if s == nil {
		s = &scalar{name: seriesName(f.name, f.labels, key[:])}
		if f.kind == counter {
			s.metric = f.set.NewFloatCounter(s.name)
		} else {
			s.metric = f.set.NewGauge(s.name, nil)
		}
		f.scalars[key] = s
		f.text.Reset()
	}
	s.value, s.updated = value, true
}

// setHistogram sets one series of a histogram.
func (e *Exporter) setHistogram(h record.Histogram) {
	f, key := e.byName[h.Name], e.labels.sanitize(h.Labels[:])
	s := f.histograms[key]
	if s == nil {
		s = &histogramSeries{}
		f.histograms[key] = s
	}
	s.stored, s.updated = h, true
}

// writeScalars writes the series that were set since the last page, and forgets the others.
func (f *family) writeScalars(page *bytes.Buffer) {
	for key, s := range f.scalars {
		if !s.updated {
			f.set.UnregisterMetric(s.name)
			delete(f.scalars, key)
			f.text.Reset()
		} else if s.metric.Get() != s.value {
			s.metric.Set(s.value)
			f.text.Reset()
		}
		s.updated = false
	}
	if f.text.Len() == 0 {
		f.set.WritePrometheus(&f.text)
	}
	page.Write(f.text.Bytes())
}

func (f *family) writeHistograms(page *bytes.Buffer) {
	maps.DeleteFunc(f.histograms, func(_ labelValues, s *histogramSeries) bool { return !s.updated })
	for _, key := range slices.SortedFunc(maps.Keys(f.histograms), func(a, b labelValues) int { return slices.Compare(a[:], b[:]) }) {
		s := f.histograms[key]
		if s.text.Len() == 0 || s.stored.Sum != s.written.Sum || !slices.Equal(s.stored.Counts, s.written.Counts) {
			s.text.Reset()
			writeHistogram(&s.text, f.metric, key[:len(f.labels)], s.stored)
		}
		s.written, s.updated = s.stored, false
		page.Write(s.text.Bytes())
	}
}

func writeHistogram(w io.Writer, m metric, values []string, h record.Histogram) {
	var total uint64
	labels := slices.Concat(m.labels, []string{"le"})
	for i, bound := range append(record.DurationBounds(), math.Inf(1)) {
		if h.Counts != nil {
			total += h.Counts[i]
		}
		le := strconv.FormatFloat(bound, 'f', -1, 64)
		vm.WriteCounterUint64(w, seriesName(m.name+"_bucket", labels, slices.Concat(values, []string{le})), total)
	}
	vm.WriteCounterFloat64(w, seriesName(m.name+"_sum", m.labels, values), h.Sum)
	vm.WriteCounterUint64(w, seriesName(m.name+"_count", m.labels, values), total)
}

// seriesName spells a series as the library takes it: with its labels, already escaped.
func seriesName(name string, labels, values []string) string {
	if len(labels) == 0 {
		return prefix + name
	}
	pairs := make([]string, len(labels))
	for i, label := range labels {
		pairs[i] = labelPair(label, values[i])
	}
	return prefix + name + "{" + strings.Join(pairs, ",") + "}"
}

// labelEscapes are the text format's only three. Go's %q has others, which are errors there.
var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func labelPair(label, value string) string { return label + `="` + labelEscapes.Replace(value) + `"` }
