package web

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/headline"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// A strip has a column for each of a job's latest runs: a bar for its duration, above a symbol for its verdict.
const (
	stripRuns   = 24
	columnWidth = 20
	barHeight   = 26
)

// drawStrip draws runs, given newest first, with the newest on the right. A narrow screen cuts off the left, so that a finger can hit one.
// The keyboard passes over it, and finds the same runs on the job's page.
func drawStrip(runs []runLine) template.HTML {
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg class="strip" viewBox="0 0 %d %d" preserveAspectRatio="xMaxYMax slice" role="group" aria-label="recent runs">`,
		stripRuns*columnWidth, barHeight+2+columnWidth)
	for column := range stripRuns - len(runs) {
		fmt.Fprintf(&svg, `<use href="#v-none" x="%d" y="%d"/>`, column*columnWidth, barHeight+2)
	}
	longest := longestOf(runs)
	for i, run := range slices.Backward(runs) {
		x := (stripRuns - 1 - i) * columnWidth
		fmt.Fprintf(&svg, `<a href="%s" class="%s" tabindex="-1"><title>%s</title><use href="#column" x="%d"/>`,
			template.HTMLEscapeString(run.Link), run.Symbol, template.HTMLEscapeString(run.Caption()), x)
		if run.Took > 0 {
			fmt.Fprintf(&svg, `<path d="M%d %dv-%dh14V%[2]dz"/>`, x+3, barHeight, scale(run.Took, longest, barHeight))
		}
		fmt.Fprintf(&svg, `<use href="#%s" x="%d" y="%d"/></a>`, run.Symbol, x, barHeight+2)
	}
	svg.WriteString("</svg>")
	return template.HTML(svg.String()) // the link and the title are its only text, and they are escaped
}

// Caption names a run in a chart.
func (r runLine) Caption() string {
	if r.Took == 0 {
		return r.When + ": " + r.Outcome
	}
	return r.When + ": " + r.Outcome + ", " + prose.Duration(r.Took)
}

func longestOf(runs []runLine) (longest time.Duration) {
	for _, run := range runs {
		longest = max(longest, run.Took)
	}
	return longest
}

// scale is the height of a duration, if longest has the full height. It is at least 1.
func scale(d, longest time.Duration, full int) int {
	return max(1, int(float64(full)*float64(d)/float64(max(longest, 1))))
}

// A plot's bars rise from plotBase, and leave room above for a symbol and a label.
const (
	plotBase   = 150
	plotHeight = 110
	// plotColumns keeps the bars narrow while there are few.
	plotColumns = 12
)

// plot shows how long each of a page of runs took. Horizontal positions are percentages, and vertical ones pixels.
type plot struct {
	Bars []bar
	// Longest is at the height of Top. Usual is zero when the job has no usual duration.
	Longest, Usual    time.Duration
	Top, UsualY, Base int
	Oldest, Newest    string
}

type bar struct {
	runLine
	X, Width, Middle float64
	Y, Height        int
	// Marked means that it has its verdict's symbol on top. A bar that is too short to see is what zero work looks like.
	Marked bool
}

// drawPlot takes runs newest first, and puts the newest on the right.
func drawPlot(runs []runLine, usual time.Duration) plot {
	if len(runs) == 0 {
		return plot{}
	}
	p := plot{
		Longest: max(longestOf(runs), usual), Usual: usual, Top: plotBase - plotHeight, Base: plotBase,
		Oldest: runs[len(runs)-1].When, Newest: runs[0].When,
	}
	p.UsualY = plotBase - scale(usual, p.Longest, plotHeight)
	column := 100 / float64(max(len(runs), plotColumns))
	round := func(percent float64) float64 { return math.Round(100*percent) / 100 }
	for i, run := range slices.Backward(runs) {
		middle, height := 100-(float64(i)+0.5)*column, scale(run.Took, p.Longest, plotHeight)
		p.Bars = append(p.Bars, bar{
			runLine: run, X: round(middle - 0.35*column), Width: round(0.7 * column), Middle: round(middle),
			Y: plotBase - height, Height: height, Marked: run.Symbol != "v-ok" && run.Symbol != "v-unverified",
		})
	}
	return p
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

type legendEntry struct{ Symbol, Name string }

func legend() []legendEntry {
	entries := []legendEntry{{symbolOf(record.VerdictOK, true), "unverified"}}
	for _, verdict := range record.Verdicts() {
		entries = append(entries, legendEntry{symbolOf(verdict, false), headline.WithSpaces(verdict)})
	}
	entries[0], entries[1] = entries[1], entries[0] // ok leads
	return entries
}
