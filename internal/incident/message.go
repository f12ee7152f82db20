package incident

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// Wording is what the messages of one clawsup have in common.
type Wording struct {
	// Origin names its host and profile.
	Origin string
	// ChatCommands means that the owner can send /clawsup commands in the chat.
	ChatCommands bool
	// LinkBase is the address of the status page, if messages link to it.
	LinkBase string
}

var terminalCommand = pattern.New("(?:([Rr])un )?`clawsup (status|incidents|runs|logs|restarts?|undo|ack|approve|cancel|pause|unpause)\\b")

// InChat rewrites the commands in a text as the owner sends them in the chat, if they can.
func (w Wording) InChat(text string) string {
	if !w.ChatCommands {
		return text
	}
	return terminalCommand().ReplaceAllStringFunc(text, func(command string) string {
		m := terminalCommand().FindStringSubmatch(command)
		verb := map[string]string{"R": "Send ", "r": "send "}[m[1]]
		return verb + "`/clawsup " + strings.Replace(m[2], "logs", "runs", 1)
	})
}

// Link is the address of a status page. It is empty if messages have no links.
func (w Wording) Link(page string) string {
	if w.LinkBase == "" {
		return ""
	}
	return w.LinkBase + page
}

// Footer ends a message: a link to its page, and then what it is about, for a search or a command, and where it is from.
func (w Wording) Footer(page string, names ...string) string {
	return prose.Lines(w.Link(page), "("+strings.Join(append(names, "on "+w.Origin), "; ")+")")
}

// note writes the message for a notice.
func (w Wording) note(i record.Incident, kind notice, now time.Time) record.Note {
	note := record.Note{ID: i.NoteID(), Kind: record.KindAlert, CreatedAt: now}
	footer := w.Footer(i.Page(), namesOf(i)...)
	if kind == recoveryNotice {
		note.Kind, note.Text = record.KindRecovery, prose.Lines(recoveryText(i, now), footer)
		return note
	}
	note.Text = prose.Paragraphs(w.alertText(i, now), i.Evidence, footer)
	return note
}

// remarkFor says why a problem is told again.
func remarkFor(kind notice) string {
	const flapping = "This keeps coming back, so you will next hear of it when it has been over for %.0f minutes."
	return map[notice]string{
		reminderNotice: "This is still so, and the time for which you dismissed it is up.",
		flappingNotice: fmt.Sprintf(flapping, stableAfter.Minutes()),
	}[kind]
}

// namesOf lists what an incident is called in commands, JSON and metrics.
func namesOf(i record.Incident) []string {
	names := []string{i.Code + ", " + shortSubject(i.Subject)}
	if i.Cause != "" {
		names = append(names, "cause "+string(i.Cause))
	}
	return append(names, "id "+i.ID)
}

// Headline says what happened to what, and for a run when.
func Headline(i record.Incident, now time.Time) string {
	if i.RunAt.IsZero() {
		return i.Title
	}
	return i.Title + " at " + prose.Clock(i.RunAt, now)
}

// alertText has the headline, the cause, what clawsup did and the next step.
func (w Wording) alertText(i record.Incident, now time.Time) string {
	began := ""
	if i.RunAt.IsZero() && now.Sub(i.Track.Since) >= time.Minute {
		began = "It began at " + prose.Clock(i.Track.Since, now) + "."
	}
	action := prose.FullStop("clawsup " + cmp.Or(i.Action, "changed nothing"))
	return prose.Lines(Headline(i, now), prose.Sentence(i.Detail), began, i.Track.Remark, action, w.NextStep(i))
}

// NextStep is an incident's fix, with the commands for the chat where the owner can use those.
func (w Wording) NextStep(i record.Incident) string {
	if !w.ChatCommands || breaksChat(i) {
		return "Next: " + i.Fix
	}
	if i.Severity == record.SeverityInfo || i.Acknowledged() || i.State != record.IncidentOpen {
		return "Next: " + w.InChat(i.Fix)
	}
	return "Next: " + w.InChat(i.Fix) + "\nTo dismiss it: `/clawsup ack " + i.ID + "`"
}

func recoveryText(i record.Incident, now time.Time) string {
	verdict := "Resolved: "
	if i.Track.Remaining != "" {
		verdict = "Only partly over: "
	}
	return prose.Lines(verdict+overTitle(i), i.Track.Remaining, endText(i, now))
}

// endText says how long an incident lasted, and what clawsup did to end it.
func endText(i record.Incident, now time.Time) string {
	lasted := fmt.Sprintf("It lasted %s, until %s.", prose.Duration(i.ResolvedAt.Sub(i.OpenedAt)), prose.Clock(i.ResolvedAt, now))
	if i.Recurrences > 0 {
		lasted = fmt.Sprintf("It happened %d times in %s, and last ended at %s.",
			i.Recurrences+1, prose.Duration(i.ResolvedAt.Sub(i.OpenedAt)), prose.Clock(i.ResolvedAt, now))
	}
	return prose.Lines(lasted, resolution(i))
}

func resolution(i record.Incident) string {
	if i.Track.Resolution == "" {
		return ""
	}
	return prose.FullStop("clawsup " + i.Track.Resolution)
}

// overTitle falls back on the problem's title for an incident that was stored without the words for its end.
func overTitle(i record.Incident) string { return cmp.Or(i.Track.Over, i.Title+" ("+i.Subject+")") }
