package metrics

import (
	"bytes"
	"fmt"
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

// registry holds the series of one page. Between pages it keeps their text,
// since few of them change. A series that is not set again is dropped.
type registry struct {
	families []*family
	byName   map[string]*family
	labels   safeLabels
}

// family is the series of one metric. Each has a Set of its own, because the
// library writes no HELP text, and that must come before each family.
type family struct {
	metric
	set           *vm.Set
	scalars       map[labelValues]*scalar
	text          bytes.Buffer // what set last wrote; empty once that is out of date
	distributions map[labelValues]*distribution
}

// scalar is one series of a counter or a gauge.
type scalar struct {
	name   string
	metric interface {
		Get() float64
		Set(float64)
	}
	value float64 // for the next page
	fresh bool
}

// distribution is one series of a histogram. The library's own histogram
// cannot be loaded with stored counts, so its lines are written as counters.
type distribution struct {
	stored  record.Histogram // for the next page; it has no counts before the first event
	fresh   bool
	written record.Histogram // what text shows
	text    bytes.Buffer
}

func newRegistry(metrics []metric) *registry {
	r := &registry{byName: map[string]*family{}}
	for _, m := range metrics {
		f := &family{metric: m, set: vm.NewSet(), scalars: map[labelValues]*scalar{}, distributions: map[labelValues]*distribution{}}
		r.families, r.byName[m.name] = append(r.families, f), f
	}
	return r
}

// put sets one series of a counter or a gauge.
func (r *registry) put(name string, value float64, labels ...string) {
	f, key := r.byName[name], r.labels.of(labels)
	s := f.scalars[key]
	if s == nil {
		if s = (&scalar{name: seriesName(f.name, f.labels, key[:])}); f.kind == counter {
			s.metric = f.set.NewFloatCounter(s.name)
		} else {
			s.metric = f.set.NewGauge(s.name, nil)
		}
		f.scalars[key] = s
		f.text.Reset()
	}
	s.value, s.fresh = value, true
}

// putHistogram sets one series of a histogram.
func (r *registry) putHistogram(h record.Histogram) {
	f, key := r.byName[h.Name], r.labels.of(h.Labels[:])
	d := f.distributions[key]
	if d == nil {
		d = &distribution{}
		f.distributions[key] = d
	}
	d.stored, d.fresh = h, true
}

// write writes the series that were set since the last write, and forgets the others.
func (r *registry) write(page *bytes.Buffer) {
	for _, f := range r.families {
		fmt.Fprintf(page, "# HELP %s%s %s\n# TYPE %[1]s%[2]s %[4]s\n", prefix, f.name, f.help, f.kind)
		f.writeScalars(page)
		f.writeDistributions(page)
	}
}

func (f *family) writeScalars(page *bytes.Buffer) {
	for key, s := range f.scalars {
		if !s.fresh {
			f.set.UnregisterMetric(s.name)
			delete(f.scalars, key)
			f.text.Reset()
		} else if s.metric.Get() != s.value {
			s.metric.Set(s.value)
			f.text.Reset()
		}
		s.fresh = false
	}
	if f.text.Len() == 0 {
		f.set.WritePrometheus(&f.text)
	}
	page.Write(f.text.Bytes())
}

func (f *family) writeDistributions(page *bytes.Buffer) {
	maps.DeleteFunc(f.distributions, func(_ labelValues, d *distribution) bool { return !d.fresh })
	for _, key := range slices.SortedFunc(maps.Keys(f.distributions), func(a, b labelValues) int { return slices.Compare(a[:], b[:]) }) {
		d := f.distributions[key]
		if d.text.Len() == 0 || d.stored.Sum != d.written.Sum || !slices.Equal(d.stored.Counts, d.written.Counts) {
			d.text.Reset()
			writeHistogram(&d.text, f.metric, key[:len(f.labels)], d.stored)
		}
		d.written, d.fresh = d.stored, false
		page.Write(d.text.Bytes())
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

// labelPair uses the text format's only three escapes. Go's %q has others, which are errors there.
func labelPair(label, value string) string {
	for _, escape := range [][2]string{{`\`, `\\`}, {`"`, `\"`}, {"\n", `\n`}} {
		value = strings.ReplaceAll(value, escape[0], escape[1])
	}
	return label + `="` + value + `"`
}
