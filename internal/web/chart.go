package web

import (
	"context"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/clawsup/clawsup/internal/headline"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// A chart has a column for each run: a bar for its duration, above a symbol for its verdict.
const (
	chartRuns   = 24
	columnWidth = 20
	plotHeight  = 26
)

// chart shows one job's recent runs.
type chart struct {
	SVG template.HTML
	// Longest is the duration of a full bar.
	Longest time.Duration
	version chartVersion
}

// chartVersion changes whenever a job's chart would.
type chartVersion struct {
	revision int64
	lastRun  int64 // revisions start again in a new store
	running  bool
}

// chartCache keeps each job's chart until the job next runs, since an open page asks every few seconds.
type chartCache struct {
	mu    sync.Mutex // guards drawn
	drawn map[record.JobKey]*chart
}

// get returns the charts of jobs. They must not be changed.
func (c *chartCache) get(ctx context.Context, st *store.Store, jobs []record.JobStatus) (map[record.JobKey]*chart, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	revisions, err := st.JobRevisions(ctx)
	if err != nil {
		return nil, err
	}
	drawn := make(map[record.JobKey]*chart, len(jobs))
	var group errgroup.Group
	group.SetLimit(2) // leaves the rest of the store's connections to the loops
	for _, job := range jobs {
		key := record.JobKey{Name: job.Name, Source: job.Source}
		version := chartVersion{revisions[key], job.LastRunAt.UnixNano(), job.Running}
		if kept := c.drawn[key]; kept != nil && kept.version == version {
			drawn[key] = kept
			continue
		}
		fresh := &chart{version: version}
		drawn[key] = fresh
		group.Go(func() error {
			runs, err := st.RunSummaries(ctx, key, chartRuns)
			fresh.draw(runs)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	c.drawn = drawn
	return drawn, nil
}

// draw draws runs, given newest first, with the newest on the right.
func (c *chart) draw(runs []record.RunSummary) {
	for _, run := range runs {
		c.Longest = max(c.Longest, run.Duration)
	}
	var svg strings.Builder
	svg.Grow(200 * (len(runs) + 1))
	fmt.Fprintf(&svg, `<svg class="strip" viewBox="0 0 %d %d" role="group" aria-label="recent runs">`,
		chartRuns*columnWidth, plotHeight+2+columnWidth)
	for column := range chartRuns - len(runs) {
		fmt.Fprintf(&svg, `<use href="#v-none" x="%d" y="%d"/>`, column*columnWidth, plotHeight+2)
	}
	for i, run := range slices.Backward(runs) {
		x, symbol := (chartRuns-1-i)*columnWidth, symbolOf(run.Verdict, run.Unverified)
		fmt.Fprintf(&svg, `<g class="%s"><title>%s</title>`, symbol, template.HTMLEscapeString(tooltip(run)))
		if run.Duration > 0 {
			height := max(1, int(plotHeight*float64(run.Duration)/float64(c.Longest)))
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="14" height="%d" rx="2"/>`, x+3, plotHeight-height, height)
		}
		fmt.Fprintf(&svg, `<use href="#%s" x="%d" y="%d"/></g>`, symbol, x, plotHeight+2)
	}
	svg.WriteString("</svg>")
	c.SVG = template.HTML(svg.String()) // the title is its only text, and that is escaped
}

// symbolOf names the symbol and the CSS class of a verdict. It is always one of ours, whatever is stored.
func symbolOf(verdict record.Verdict, unverified bool) string {
	switch {
	case verdict == record.VerdictOK && unverified:
		return "v-unverified"
	case verdict == record.VerdictRunning, slices.Contains(record.Verdicts(), verdict):
		return "v-" + string(verdict)
	}
	return "v-unknown"
}

func tooltip(run record.RunSummary) string {
	text := run.StartedAt.Local().Format("Jan 2 15:04: ") + headline.VerdictName(run.Verdict, run.Unverified)
	if run.Cause != "" {
		text += " (" + prose.Printable(headline.WithSpaces(run.Cause)) + ")"
	}
	if run.Duration > 0 {
		text += ", " + prose.Duration(run.Duration)
	}
	return text
}
