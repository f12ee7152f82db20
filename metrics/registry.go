package metrics

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	vm "github.com/VictoriaMetrics/metrics"

	"github.com/clawsup/clawsup/internal/record"
)

const prefix = "clawsup_"

// labelValues are the values of a metric's labels, in their order.
type labelValues = [3]string

// registry holds the series of one page. Between pages it keeps their names,
// which cost more to build than to write. A series that is not set again is dropped.
type registry struct {
	families []*family
	byName   map[string]*family
}

// family is the series of one metric. Each has a Set of its own, because the
// library writes no HELP text, and that must come before each family.
type family struct {
	metric
	set           *vm.Set
	scalars       map[labelValues]*scalar
	distributions map[labelValues]*distribution
}

// scalar is one series of a counter or a gauge.
type scalar struct {
	name  string
	value interface{ Set(float64) }
	fresh bool
}

// distribution is one series of a histogram. The library's own histogram
// cannot be loaded with stored counts, so its lines are written as counters.
type distribution struct {
	buckets    []string // the name of each line
	sum, count string
	stored     record.Histogram // zero before the first event
	fresh      bool
}

func newRegistry(metrics []metric) *registry {
	r := &registry{byName: map[string]*family{}}
	for _, m := range metrics {
		f := &family{m, vm.NewSet(), map[labelValues]*scalar{}, map[labelValues]*distribution{}}
		r.families, r.byName[m.name] = append(r.families, f), f
	}
	return r
}

// put sets one series of a counter or a gauge.
func (r *registry) put(name string, value float64, labels ...string) {
	f, key := r.byName[name], validLabels(labels)
	s := f.scalars[key]
	if s == nil {
		if s = (&scalar{name: seriesName(f.name, f.labels, key[:])}); f.kind == counter {
			s.value = f.set.NewFloatCounter(s.name)
		} else {
			s.value = f.set.NewGauge(s.name, nil)
		}
		f.scalars[key] = s
	}
	s.value.Set(value)
	s.fresh = true
}

// putHistogram sets one series of a histogram.
func (r *registry) putHistogram(h record.Histogram) {
	f, key := r.byName[h.Name], validLabels(h.Labels[:])
	d := f.distributions[key]
	if d == nil {
		d = &distribution{sum: seriesName(f.name+"_sum", f.labels, key[:]), count: seriesName(f.name+"_count", f.labels, key[:])}
		bucket := func(le string) {
			values := append(slices.Clone(key[:len(f.labels)]), le)
			d.buckets = append(d.buckets, seriesName(f.name+"_bucket", append(slices.Clone(f.labels), "le"), values))
		}
		for _, bound := range record.DurationBounds() {
			bucket(strconv.FormatFloat(bound, 'f', -1, 64))
		}
		bucket("+Inf")
		f.distributions[key] = d
	}
	d.stored, d.fresh = h, true
}

// write writes the series that were set since the last write, and forgets the others.
func (r *registry) write(page *bytes.Buffer) {
	for _, f := range r.families {
		f.sweep()
		fmt.Fprintf(page, "# HELP %s%s %s\n# TYPE %[1]s%[2]s %[4]s\n", prefix, f.name, f.help, f.kind)
		f.set.WritePrometheus(page)
		for _, key := range slices.SortedFunc(maps.Keys(f.distributions), func(a, b labelValues) int { return slices.Compare(a[:], b[:]) }) {
			f.distributions[key].write(page)
		}
	}
}

func (f *family) sweep() {
	for key, s := range f.scalars {
		if !s.fresh {
			f.set.UnregisterMetric(s.name)
			delete(f.scalars, key)
		}
		s.fresh = false
	}
	for key, d := range f.distributions {
		if !d.fresh {
			delete(f.distributions, key)
		}
		d.fresh = false
	}
}

func (d *distribution) write(page *bytes.Buffer) {
	var total uint64
	for i, name := range d.buckets {
		if d.stored.Counts != nil {
			total += d.stored.Counts[i]
		}
		vm.WriteCounterUint64(page, name, total)
	}
	vm.WriteCounterFloat64(page, d.sum, d.stored.Sum)
	vm.WriteCounterUint64(page, d.count, total)
}

// validLabels makes values UTF-8, since one that is not has Prometheus reject the whole page.
func validLabels(values []string) (key labelValues) {
	for i, value := range values {
		key[i] = strings.ToValidUTF8(value, "\uFFFD")
	}
	return key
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
