package web

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/headline"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/restart"
)

// restartLine is a restart in a list.
type restartLine struct {
	ID, Link           string
	Tone               headline.Tone
	State, Task, Asker string
	When               string
	// Reason is the start of why it did not simply complete.
	Reason string
}

// restartLines takes restarts as they are stored.
func (v *visit) restartLines(restarts []record.Restart) []restartLine {
	short := func(text string) string { return secret.ExcerptLine(text, 160, v.secrets...) }
	lines := make([]restartLine, len(restarts))
	for n, r := range restarts {
		lines[n] = restartLine{
			ID: r.ID, Link: v.Root + r.Page(), Tone: headline.OfRestart(r.State), State: headline.WithSpaces(r.State),
			Task: short(r.Task), Asker: asker(r), When: v.Clock(r.CreatedAt), Reason: prose.Sentence(short(r.Reason)),
		}
	}
	return lines
}

func asker(r record.Restart) string {
	switch {
	case r.Recovery != nil:
		return "a recovery by clawsup"
	case r.FromAgent:
		return "asked for by the agent"
	case r.OwnerChat.To != "":
		return "asked for in the chat"
	}
	return ""
}

type restartsView struct {
	Restarts []restartLine
	Pager    pager
}

func (v *visit) restartsPage() (page, error) {
	restarts, links, err := readPage(v, func(offset, limit int) ([]record.Restart, error) {
		return v.site.Store.PastRestarts(v.ctx, offset, limit)
	})
	return page{Title: "Restarts", template: "restarts", Body: restartsView{v.restartLines(restarts), links}}, err
}

type restartView struct {
	restartLine
	AwaitsApproval bool
	// Why says why it did not simply complete, and what was undone. Changes names keys, and never their values.
	Why, Changes string
	// LastLines are the gateway's, from the first start that failed. Diagnosis is what a recovery saw before it acted.
	LastLines, Objections, Diagnosis string
	Facts, Evidence                  facts
	Steps                            []stepRow
	// SharedLink leads to the restart that did the work for this one too.
	SharedLink string
}

func (v *visit) restartPage() (page, error) {
	stored, err := v.site.Store.Restart(v.ctx, v.request.PathValue("id"))
	if err != nil {
		return page{}, err
	}
	r, now := masked(v, stored), v.Status.Time
	view := restartView{
		restartLine: v.restartLines([]record.Restart{stored})[0], AwaitsApproval: r.State == record.RestartAwaitingApproval,
		Why: restart.Summary(r), Evidence: restartEvidence(r), Steps: stepRows(r, now),
		LastLines: v.mask(strings.Join(stored.LastLines(), "\n")),
	}
	if r.Rollback == nil && r.Undone == nil { // else Why has them
		view.Changes = restart.FormatChanges(r.Changes)
	}
	if r.Recovery != nil { // a request's are in its reason
		view.Objections, view.Diagnosis = restart.FormatObjections(r.Objections), r.Recovery.Diagnosis
	}
	if r.SharedWith != "" {
		view.SharedLink = v.Root + record.Restart{Request: record.Request{ID: r.SharedWith}}.Page()
	}
	view.Facts.addTime("Asked for", r.CreatedAt, now)
	view.Facts.addTime("Approved", r.ApprovedAt, now)
	view.Facts.addTime("Ended", r.EndedAt, now)
	if u := r.Update; u != nil {
		view.Facts.add("Update", "from "+u.From+" to "+cmp.Or(u.To, r.UpdateTo))
		view.Facts.addTime("On probation until", u.ProbationUntil, now)
	}
	view.Facts.add("Conversation", r.Session)
	view.Facts.add("Message to you", map[record.Delivery]string{
		record.DeliveryPending: "waiting", record.DeliveryDelivered: "delivered", record.DeliveryFailed: "not delivered",
	}[r.Delivery])
	view.Facts.add("The agent's turn after it", strings.TrimSuffix(string(r.Wake.State)+": "+r.Wake.Detail, ": "))
	return page{Title: "Restart " + view.State + ": " + view.Task, template: "restart", Body: view}, nil
}

// restartEvidence is what was seen of the gateway that came up.
func restartEvidence(r record.Restart) (f facts) {
	f.add("Version", r.Evidence.Generation.Version)
	f.add("Health", r.Evidence.Health)
	f.add("Config", r.Evidence.Config)
	for _, c := range r.Evidence.Channels {
		state := cmp.Or(c.Detail, "not connected")
		if c.Connected {
			state = "connected"
		}
		f.add(prose.Printable(c.Name), state)
	}
	f.add("Test turn", r.Evidence.Turn)
	return f
}

// stepRow places a step within its restart, in percent.
type stepRow struct {
	record.Step
	Tone     headline.Tone
	Took     time.Duration
	X, Width float64
}

func stepRows(r record.Restart, now time.Time) (rows []stepRow) {
	var total time.Duration
	for _, step := range r.Steps {
		row := stepRow{Step: step, Tone: headline.Good, Took: max(step.EndedAt.Sub(step.StartedAt), 0)}
		switch {
		case step.Failed:
			row.Tone = headline.Bad
		case step.EndedAt.IsZero() && !r.State.Ended():
			row.Tone, row.Took = headline.Warn, max(now.Sub(step.StartedAt), 0)
		case step.EndedAt.IsZero():
			row.Tone = headline.Neutral
		}
		rows, total = append(rows, row), total+row.Took
	}
	// The steps are laid end to end, so that a wait for approval does not flatten them.
	percent := func(d time.Duration) float64 { return math.Round(990*float64(d)/float64(max(total, 1))) / 10 }
	var before time.Duration
	for n, row := range rows {
		rows[n].X, rows[n].Width = percent(before), max(percent(row.Took), 1)
		before += row.Took
	}
	return rows
}
