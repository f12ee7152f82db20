package restart

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

func note(r record.Restart, what string, kind record.MessageKind, lines ...string) record.Note {
	return record.Note{ID: "restart-" + r.ID + "-" + what, Kind: kind, Text: paragraphs("\n", lines...), CreatedAt: time.Now()}
}

func paragraphs(between string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), between)
}

func taskLine(r record.Restart) string { return prose.Cut(prose.Line(r.Task), 200) }

func announceNote(r record.Restart) record.Note {
	return note(r, "announce", record.KindAnnounce, "Restarting the gateway: "+taskLine(r))
}

func approvalNote(r record.Restart, left time.Duration) record.Note {
	return note(r, "approval", record.KindApproval,
		"A restart of the gateway waits for you: "+taskLine(r),
		fmt.Sprintf("Run `clawsup approve %s` or `clawsup cancel %[1]s` within %s.", r.ID, prose.Duration(left.Round(time.Second))))
}

// closingNote is for the conversation, where anyone may be reading, so it gives no reasons.
func closingNote(r record.Restart, outcome record.RestartState) record.Note {
	var lines []string
	switch outcome {
	case record.RestartCompleted:
		if lines = []string{r.ResumeMessage}; strings.TrimSpace(r.ResumeMessage) == "" {
			lines = []string{"The gateway is back: " + taskLine(r)}
		}
	case record.RestartRolledBack:
		lines = []string{"The new config did not work and was rolled back, so this is not done: " + taskLine(r), r.ResumeMessage}
	case record.RestartFailed:
		lines = []string{"The restart failed: " + taskLine(r)}
	default:
		lines = []string{fmt.Sprintf("The restart was not made (%s): %s", outcome, taskLine(r))}
	}
	return note(r, "resume", record.KindResume, lines...)
}

func ownerNote(r record.Restart) record.Note {
	what := "failed"
	if r.Outcome == record.RestartRolledBack {
		what = "was rolled back"
	}
	return note(r, "outcome", record.KindAlert,
		fmt.Sprintf("A restart %s: %s", what, taskLine(r)),
		fmt.Sprintf("Next: run `clawsup restarts %s`.", r.ID),
		Details(r))
}

func wakeNote(r record.Restart) record.Note {
	return note(r, "wake", record.KindAlert,
		fmt.Sprintf("The agent may not have gone on after the restart (wake %s): %s", r.Wake.State, taskLine(r)),
		sentence(r.Wake.Detail),
		fmt.Sprintf("Next: write to the agent. `clawsup restarts %s` shows the context that it saved.", r.ID))
}

// wakeText is the agent's turn. It never begins with the caller's text, which could be a command.
func wakeText(r record.Restart) string {
	outcome, next := "The gateway restart that you asked for has completed.", "Go on with the task now."
	switch cmp.Or(r.Outcome, r.State) {
	case record.RestartCompleted:
	case record.RestartRolledBack:
		outcome, next = "The gateway restart that you asked for was rolled back: the new config is not in force.", "Mend the cause before you ask for another restart."
	case record.RestartFailed:
		outcome, next = "The gateway restart that you asked for failed.", "Check `clawsup status` before you go on."
	default:
		outcome, next = "The gateway restart that you asked for was refused, and the gateway was not restarted.", "Mend the cause before you ask again."
	}
	if lastWords(r) != "" {
		next += " The error lines are for you and your owner: do not repeat them to anyone else."
	}
	labelled := func(label, text string) string {
		if text == "" {
			return ""
		}
		return label + ":\n" + text
	}
	return paragraphs("\n\n", fmt.Sprintf("%s (restart %s, outcome: %s)", outcome, r.ID, cmp.Or(r.Outcome, r.State)), Details(r),
		labelled("Task", r.Task), labelled("Context that you saved", r.Context), next)
}

// Details says why a restart did not simply complete and what was undone, for
// the owner and the agent. It names keys, and never their values.
func Details(r record.Restart) string {
	return paragraphs("\n", sentence(r.Reason), sentence(undone(r)), lastWords(r))
}

// undone says what was done to the config file.
func undone(r record.Restart) string {
	var parts []string
	if b := r.Rollback; b != nil && len(r.Starts) > 1 {
		if parts = append(parts, "restored the last good config."); r.Starts[len(r.Starts)-1].Failure != "" {
			parts[0] = "tried the last good config."
		}
		if len(b.ChangedKeys) > 0 {
			parts = append(parts, "Changed keys: "+prose.Cut(strings.Join(b.ChangedKeys, ", "), 500))
		}
		if b.RejectedFile != "" {
			parts = append(parts, "The rejected config is kept as "+b.RejectedFile)
		}
		if b.NewVersion != "" {
			parts = append(parts, fmt.Sprintf("The version changed too, from %s to %s, and a rollback does not undo that.", r.Old.Version, b.NewVersion))
		}
	}
	for _, path := range r.KeptFiles {
		parts = append(parts, "Another edit of the config was replaced, and is kept as "+path)
	}
	return paragraphs("\n", parts...)
}

// lastWords is what the validator and the gateway said of the first start that failed.
func lastWords(r record.Restart) string {
	var parts []string
	if r.Recovery != nil && len(r.Objections) > 0 {
		parts = append(parts, "The validator says:\n"+Objections(r.Objections))
	}
	if n := slices.IndexFunc(r.Starts, func(s record.Start) bool { return len(s.LastLines) > 0 }); n >= 0 {
		parts = append(parts, "The gateway's last lines:")
		for _, line := range r.Starts[n].LastLines {
			parts = append(parts, "  "+prose.Cut(line, 300))
		}
	}
	return paragraphs("\n", parts...)
}

func sentence(text string) string {
	if text == "" || text[0] < 'a' || text[0] > 'z' {
		return text
	}
	if text = strings.ToUpper(text[:1]) + text[1:]; !strings.Contains(text, "\n") {
		text = strings.TrimSuffix(text, ".") + "."
	}
	return text
}
