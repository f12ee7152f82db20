package jobs

import (
	"fmt"
	"strings"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// How much of a job's output a record keeps.
const (
	lineLength    = 300
	excerptLength = 600
)

// Outcome is a run's verdict in a few words, such as "ok (unverified)" or "failed (auth)".
func Outcome(r record.Run) string {
	switch {
	case r.Unverified:
		return fmt.Sprintf("%s (unverified)", r.Verdict)
	case r.Cause != "":
		return fmt.Sprintf("%s (%s)", r.Verdict, r.Cause)
	}
	return string(r.Verdict)
}

// DescribeRun says in a line when and how a run went wrong.
func DescribeRun(r record.Run) string {
	return fmt.Sprintf("%s at %s: %s", Outcome(r), prose.DateTime(r.StartedAt), r.Detail)
}

// announcement is the message about a finished run.
func announcement(r record.Run) record.Note {
	headline := fmt.Sprintf("%s: %s after %s (started %s).", r.Job, Outcome(r), prose.Duration(r.Duration()), prose.DateTime(r.StartedAt))
	lines := []string{headline}
	for _, text := range []string{r.Detail, r.Warning, r.Result} {
		if text != "" {
			lines = append(lines, text)
		}
	}
	for _, e := range r.Evidence {
		if e.Met && e.Path != "" {
			lines = append(lines, "Output: "+e.Path)
		}
	}
	if r.Log != "" {
		lines = append(lines, "Log: "+r.Log)
	}
	return record.Note{ID: r.NoteID(), Kind: record.KindRun, Text: strings.Join(lines, "\n"), CreatedAt: r.EndedAt()}
}

// lastLines returns as many of the last lines as fit in an excerpt, and at least one.
func lastLines(text string) string {
	text = strings.TrimSpace(text)
	if len(text) <= excerptLength {
		return text
	}
	if _, whole, found := strings.Cut(text[len(text)-excerptLength:], "\n"); found {
		return whole
	}
	return text[strings.LastIndexAny(text, "\r\n")+1:]
}
