package audit

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// findingsInSummary keeps the summary to a few lines.
	findingsInSummary = 3
	// longUnwatched is a gap from which the uptime alone would mislead.
	longUnwatched = 5 * time.Minute
)

// String spells a tally such as "11 ok, 1 failed".
func (t Tally) String() string {
	var parts []string
	for _, v := range append(record.Verdicts(), record.VerdictRunning) {
		if t[v] > 0 {
			parts = append(parts, fmt.Sprint(t[v], " ", v))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

// formatTime spells a time in the report's zone, with the date unless that is the report's.
func (r Report) formatTime(t time.Time) string {
	t = t.In(r.At.Location())
	if t.Format(time.DateOnly) == r.At.Format(time.DateOnly) {
		return t.Format("15:04")
	}
	return t.Format("Jan 2 15:04")
}

func formatSeconds(seconds float64) string {
	return prose.Duration(time.Duration(seconds * float64(time.Second)))
}

func (r Report) headline() string {
	if n := len(r.Findings); n > 0 {
		return english.Plural(n, "thing needs", "things need") + " you"
	}
	return "nothing needs you"
}

// overview is the day in a line.
func (r Report) overview() string {
	line := fmt.Sprintf("Runs: %s. ", r.Verdicts)
	if g := r.Gateway; g != nil && g.Uptime != nil {
		line += "Gateway up " + percent(*g.Uptime)
		if g.UnwatchedSeconds >= longUnwatched.Seconds() {
			line += ", but not watched for " + formatSeconds(g.UnwatchedSeconds)
		}
		line += ". "
	}
	line += fmt.Sprintf("%s, %s.", english.Plural(len(r.Restarts), "restart", ""), english.Plural(len(r.Incidents), "incident", ""))
	if undelivered := r.Outbox.Pending + r.Outbox.Failed; undelivered > 0 {
		line += fmt.Sprintf(" %s not delivered.", english.Plural(undelivered, "message", ""))
	}
	return line
}

// percent rounds down, so that only no outage at all reads as 100%.
func percent(share float64) string { return fmt.Sprintf("%g%%", math.Floor(share*1000+1e-9)/10) }

// summary is the message. It never has the reviewer's words, since an agent may read the chat that it goes to.
// It ends with link, or with the name of the file if that is empty.
func (r Report) summary(link string) string {
	lines := []string{fmt.Sprintf("Audit of %s at %s: %s.", r.where(), r.formatTime(r.At), r.headline())}
	var added, known []string
	for _, f := range r.Findings {
		line := prose.Truncate(prose.OneLine(prose.Printable(fmt.Sprintf("%s (%s): %s", f.Subject, f.Code, f.Message))), 200)
		if f.New {
			added = append(added, "New: "+line)
		} else {
			known = append(known, "Still: "+line)
		}
	}
	lines = append(lines, append(added, known...)[:min(len(r.Findings), findingsInSummary)]...)
	return strings.Join(append(lines, r.overview(), cmp.Or(link, r.MarkdownFile)), "\n")
}

func (r Report) where() string {
	if r.Profile == "" {
		return r.Host
	}
	return r.Host + ", profile " + r.Profile
}
