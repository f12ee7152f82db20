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

// causeWords has the causes that a run's detail only quotes an error for.
var causeWords = map[record.Cause]string{
	record.CauseAuth:       "Its login or key was refused: ",
	record.CauseUsageLimit: "Its usage limit is reached: ",
	record.CauseBilling:    "Its account has no credit: ",
	record.CauseTransient:  "The provider was overloaded or out of reach: ",
}

// Explain says why a run went wrong, for an alert.
func Explain(r record.Run) string {
	text := prose.Sentence(r.Detail)
	if words := causeWords[r.Cause]; words != "" && r.Source == record.SourceClawsup && r.Verdict != record.VerdictTimeout {
		text = words + prose.FullStop(r.Detail)
	}
	if r.Attempt > 1 && r.RetryAt.IsZero() {
		text += fmt.Sprintf(" That was the last of %d attempts.", r.Attempt)
	}
	return text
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
