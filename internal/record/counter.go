package record

// Series names one stored metric: the name without "clawsup_", and up to three
// label values. Package metrics knows what the labels are called.
type Series struct {
	Name   string
	Labels [3]string
}

// NewSeries returns the series with these label values.
func NewSeries(name string, labels ...string) Series {
	s := Series{Name: name}
	copy(s.Labels[:], labels)
	return s
}

// Counter is a total that is kept apart from history, so that pruning never lowers it.
type Counter struct {
	Series
	Value float64
}

// Histogram is a stored distribution of durations, in seconds.
type Histogram struct {
	Series
	// Counts has, for each of DurationBounds and then for anything longer,
	// the number of durations in that bucket alone.
	Counts []uint64
	Sum    float64
}

// DurationBounds are the upper bounds of every histogram's buckets, in seconds.
// Stored counts depend on them, so a change needs a migration.
func DurationBounds() []float64 {
	return []float64{1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400}
}
