package incident

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// noteOf writes the message for a notice. Evidence comes last, where a channel's size limit cuts.
func noteOf(i record.Incident, kind notice, where string, now time.Time) record.Note {
	note := record.Note{ID: fmt.Sprintf("incident-%s-%d", i.ID, i.Track.NotesSent), Kind: record.KindAlert, CreatedAt: now}
	var lines []string
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, label+text)
		}
	}
	what := fmt.Sprintf("%s (%s)", i.Title, strings.TrimSuffix(i.Code+", "+i.Subject, ", "))

	if kind == recoveryNotice {
		note.Kind = record.KindRecovery
		verdict := "Resolved"
		if i.Track.Remaining != "" {
			verdict = "Only partly over"
		}
		add(verdict+" after "+prose.Duration(i.ResolvedAt.Sub(i.OpenedAt))+": ", what)
		add("", i.Track.Remaining)
		if i.Recurrences > 0 {
			add("", fmt.Sprintf("It happened %d times, and last ended at %s.", i.Recurrences+1, timestamp(i.ResolvedAt)))
		}
		add("Where: ", where)
		add("clawsup: ", i.Action)
	} else {
		add(strings.ToUpper(string(i.Severity))+": ", what)
		add("", i.Detail)
		if kind == flappingNotice {
			const back = "It is back soon after it ended. There will be no more word of it until it has stayed away for %.0f minutes."
			add("", fmt.Sprintf(back, stableAfter.Minutes()))
		}
		add("Where: ", where)
		add("Since: ", timestamp(i.Track.Since))
		add("clawsup: ", cmp.Or(i.Action, "changed nothing"))
		add("Next: ", i.Fix)
		add("\n", i.Evidence)
	}
	note.Text = strings.Join(lines, "\n")
	return note
}

func timestamp(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }
