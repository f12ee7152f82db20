package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

const selectHistograms = "SELECT " + seriesKey + ", * FROM histograms"

// Count adds n to a counter. Call it in the transaction that records the event.
func (t *Tx) Count(s record.Series, n float64) error {
	return t.exec(`INSERT INTO counters VALUES (?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET value = value + excluded.value`, s.Name, s.Labels[0], s.Labels[1], s.Labels[2], n)
}

// Observe adds a duration to a histogram.
func (t *Tx) Observe(s record.Series, d time.Duration) error {
	bounds, seconds := record.DurationBounds(), max(d.Seconds(), 0)
	key := []any{s.Name, s.Labels[0], s.Labels[1], s.Labels[2]}
	h, err := first(collect(t.ctx, t.reader, scanHistogram, selectHistograms+" WHERE (name, a, b, c) = (?, ?, ?, ?)", key...))
	if errors.Is(err, ErrNotFound) {
		h.Counts = make([]uint64, len(bounds)+1)
	} else if err != nil {
		return err
	}
	bucket, _ := slices.BinarySearch(bounds, seconds)
	h.Counts[bucket]++
	return t.exec("INSERT OR REPLACE INTO histograms VALUES (?, ?, ?, ?, ?, ?)", append(key, asJSON{h.Counts}, h.Sum+seconds)...)
}

// Counters returns every counter.
func (r reader) Counters(ctx context.Context) ([]record.Counter, error) {
	return collect(ctx, r, func(rows *sql.Rows) (c record.Counter, err error) {
		err = scanKeyed(rows, new(string), &c.Name, &c.Labels[0], &c.Labels[1], &c.Labels[2], number(counterValue, &c.Value))
		return c, err
	}, "SELECT "+seriesKey+", * FROM counters")
}

// Histograms returns every histogram.
func (r reader) Histograms(ctx context.Context) ([]record.Histogram, error) {
	return collect(ctx, r, scanHistogram, selectHistograms)
}

func scanHistogram(rows *sql.Rows) (h record.Histogram, err error) {
	var key string
	var counts []byte
	err = scanKeyed(rows, &key, &h.Name, &h.Labels[0], &h.Labels[1], &h.Labels[2], &counts, number(histogramSum, &h.Sum))
	if err != nil {
		return h, err
	}
	if json.Unmarshal(counts, &h.Counts) != nil || len(h.Counts) != len(record.DurationBounds())+1 {
		return h, &unreadable{histogramCounts, key, string(counts)}
	}
	return h, nil
}
