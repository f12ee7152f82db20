package restart

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

func newNote(r record.Restart, what, kind record.MessageKind, lines ...string) record.Note {
	return record.Note{ID: r.NoteID(what), Kind: kind, Text: prose.Lines(lines...), CreatedAt: time.Now()}
}

func taskLine(r record.Restart) string { return prose.Truncate(prose.OneLine(r.Task), 200) }

func announceNote(r record.Restart) record.Note {
	opening := "Restarting the gateway: "
	if r.UpdateTo != "" {
		opening = "Updating the gateway, which takes it down for some minutes: "
	}
	return newNote(r, "announce", record.KindAnnounce, opening+taskLine(r))
}

func (m *Manager) wording() incident.Wording { return m.opts.Incidents().Wording }

// approvalNote names the files and keys that change, and never their values.
func approvalNote(r record.Restart, left time.Duration, wording incident.Wording) record.Note {
	what := "A restart of the gateway" // the task is the caller's own words, and need not say so
	switch {
	case r.UpdateTo != "":
		what = fmt.Sprintf("An update of OpenClaw from %s to %s", r.Update.From, cmp.Or(r.Update.To, r.UpdateTo))
	case r.Update != nil:
		what = fmt.Sprintf("An undo of the update to OpenClaw %s, which sets aside all state since then,", r.Update.To)
	}
	asker := ""
	if r.FromAgent {
		asker = "The agent asked for it."
	}
	next := fmt.Sprintf("Next: Run `clawsup approve %s` or `clawsup cancel %[1]s` within %s.",
		r.ID, prose.Duration(left.Round(time.Second)))
	return newNote(r, record.KindApproval, record.KindApproval,
		what+" waits for you: "+taskLine(r), asker, cmp.Or(FormatChanges(r.Changes), "The config is unchanged."),
		wording.InChat(next), wording.Footer(r.Page()))
}

// closingNote is for the conversation, where anyone may be reading, so it gives no reasons.
func closingNote(r record.Restart, outcome record.RestartState) record.Note {
	var lines []string
	switch outcome {
	case record.RestartCompleted:
		lines = []string{r.ResumeMessage}
		if strings.TrimSpace(r.ResumeMessage) == "" {
			lines = []string{"The gateway is back: " + taskLine(r)}
		}
	case record.RestartRolledBack:
		lines = []string{"The new config did not work and was rolled back, so this is not done: " + taskLine(r), r.ResumeMessage}
		if r.Update != nil {
			lines = []string{"The update did not work and was undone, so this is not done: " + taskLine(r)}
		}
	case record.RestartFailed:
		lines = []string{"The restart failed: " + taskLine(r)}
	default:
		lines = []string{fmt.Sprintf("The restart was not made (%s): %s", outcome, taskLine(r))}
		if r.OwnerChat.To != "" && outcome == record.RestartRefused { // this is the owner's own chat, with no terminal to say why
			lines = append(lines, prose.Sentence(r.Reason))
		}
	}
	return newNote(r, "resume", record.KindResume, lines...)
}

func ownerNote(r record.Restart, wording incident.Wording) record.Note {
	what := "failed"
	switch cmp.Or(r.Outcome, r.State) {
	case record.RestartRefused:
		what = "that you approved was not made"
	case record.RestartRolledBack:
		what = "was rolled back"
	case record.RestartCompleted:
		what = "completed, but not everything is proven to work"
		if len(r.Evidence.Unproven) == 0 {
			what = "completed"
		}
	}
	next := wording.InChat(fmt.Sprintf("Next: Run `clawsup restarts %s` to see more.", r.ID))
	text := prose.Lines(fmt.Sprintf("A restart %s: %s", what, taskLine(r)), Summary(r), next)
	return newNote(r, "outcome", record.KindAlert, prose.Paragraphs(text, ErrorLines(r), wording.Footer(r.Page())))
}

func wakeNote(r record.Restart, wording incident.Wording) record.Note {
	return newNote(r, "wake", record.KindAlert,
		"The agent may not have gone on with its task after the restart: "+taskLine(r), prose.Sentence(r.Wake.Detail),
		"Next: Write to the agent, and ask it to go on.", wording.Footer(r.Page(), "wake "+string(r.Wake.State), "restart "+r.ID))
}

// wakeText is the agent's turn. It never begins with the caller's text, which could be a command.
func wakeText(r record.Restart) string {
	outcome, next := "has completed", "Go on with the task now."
	state := cmp.Or(r.Outcome, r.State)
	switch state {
	case record.RestartCompleted:
	case record.RestartRolledBack:
		outcome, next = "was rolled back: the new config is not in force", "Mend the cause before you ask for another restart."
		if r.Update != nil {
			outcome, next = "was rolled back: the update is undone", "Tell your owner, and do not ask for this release again."
		}
	case record.RestartFailed:
		outcome, next = "failed", "Check `clawsup status` before you go on."
	default:
		outcome, next = "was refused, and the gateway was not restarted", "Mend the cause before you ask again."
	}
	if ErrorLines(r) != "" {
		next += " The error lines are for you and your owner: do not repeat them to anyone else."
	}
	labelled := func(label, text string) string {
		if text == "" {
			return ""
		}
		return label + ":\n" + text
	}
	opening := fmt.Sprintf("The gateway restart that you asked for %s. (restart %s, outcome: %s)", outcome, r.ID, state)
	return prose.Paragraphs(opening, Details(r), labelled("Task", r.Task), labelled("Context that you saved", r.Context), next)
}

// Details says why a restart did not simply complete and what was undone, for
// the owner and the agent. It names keys, and never their values.
func Details(r record.Restart) string { return prose.Lines(Summary(r), ErrorLines(r)) }

// Summary is Details without the ErrorLines.
func Summary(r record.Restart) string {
	return prose.Lines(prose.Sentence(r.Reason), prose.Sentence(whatWasReplaced(r)), unproven(r))
}

func unproven(r record.Restart) string {
	var lines []string
	for _, gap := range r.Evidence.Unproven {
		lines = append(lines, prose.FullStop("Unproven: "+gap))
	}
	if returned(r) && r.Outcome != record.RestartFailed {
		lines = append(lines, "The last good config was tried and did no better, so the new one is in force.")
	}
	return strings.Join(lines, "\n")
}

// ErrorLines is what the validator and the gateway said of the first start that failed.
func ErrorLines(r record.Restart) string {
	var parts []string
	if r.Recovery != nil && len(r.Objections) > 0 {
		parts = append(parts, "The validator says:\n"+FormatObjections(r.Objections))
	}
	if lines := r.LastLines(); len(lines) > 0 {
		parts = append(parts, "The gateway's last lines:")
		for _, line := range lines {
			parts = append(parts, "  "+prose.Truncate(line, 300))
		}
	}
	return prose.Lines(parts...)
}

// FormatObjections lists objections, one to a line.
func FormatObjections(objections []record.Objection) string {
	var lines []string
	for _, o := range objections {
		lines = append(lines, "  "+strings.TrimPrefix(o.Key+": ", ": ")+o.Message)
	}
	return strings.Join(lines, "\n")
}
