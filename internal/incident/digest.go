package incident

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// digestLength is the most characters that a message for a chat should have. Every service takes that many.
	digestLength = 1900
	// lineLength bounds the cause of each problem but the first.
	lineLength = 160
	// mostListed is the most entries in each list of a digest.
	mostListed = 12
)

var footerLine = pattern.New(`\n*\((?:[^\n]*; )?on [^\n]*\)$`)

// backlog is what some waiting messages come to, now that they can be sent.
type backlog struct {
	// wrong are still open, the likely root first. ended have had their alert before, and passed have not.
	wrong, ended, passed []record.Incident
	// approvals still wait, alerts are of no incident, and brief has the first lines of the other messages.
	approvals, alerts, brief []string
}

// Digest writes the one message that stands for several, from how their incidents stand now.
func (w Wording) Digest(
	ctx context.Context, st *store.Store, place string, messages []record.Message, now time.Time,
) (notify.Digest, error) {
	b, err := readBacklog(ctx, st, place, messages, now)
	if err != nil {
		return notify.Digest{}, err
	}
	digest := notify.Digest{Kind: record.KindAlert, GatewayOut: slices.ContainsFunc(b.wrong, saysGatewayIsOut)}
	if len(b.wrong) == 0 && !b.hasOtherNews() {
		digest.Kind = record.KindRecovery
	}
	if len(b.wrong)+len(b.ended)+len(b.passed)+len(b.brief) == 0 && !b.hasOtherNews() {
		return digest, nil
	}
	for shown := mostListed; shown >= 0; shown-- {
		digest.Text = w.digestText(b, shown, now)
		if utf8.RuneCountInString(digest.Text) <= digestLength {
			break
		}
	}
	return digest, nil
}

func readBacklog(ctx context.Context, st *store.Store, place string, messages []record.Message, now time.Time) (b backlog, _ error) {
	seen := map[string]bool{}
	for _, m := range messages {
		i, err := currentIncident(ctx, st, m.IncidentID())
		switch {
		case errors.Is(err, store.ErrNotFound): // it is of no incident, or the spare store has handed that over
			b.addOther(m, awaitsApproval(ctx, st, m), now)
		case err != nil:
			return b, err
		case seen[i.ID], i.Track.SkipDestination == place: // the second: this very message shows that it is over
		default:
			seen[i.ID] = true
			b.addIncident(i, m.Kind == record.KindRecovery)
		}
	}
	slices.SortStableFunc(b.wrong, RootFirst)
	slices.SortStableFunc(b.ended, RootFirst)
	return b, nil
}

// currentIncident returns an incident, or the one that has taken over from it.
func currentIncident(ctx context.Context, st *store.Store, id string) (record.Incident, error) {
	i, err := st.Incident(ctx, id)
	for range len(GatewayAway) { // only the names of an outage replace each other
		if err != nil || i.Track.ReplacedBy == "" {
			break
		}
		i, err = st.LatestIncident(ctx, i.Track.ReplacedBy, i.Subject, i.Track.Owner)
	}
	return i, err
}

func awaitsApproval(ctx context.Context, st *store.Store, m record.Message) bool {
	if m.Kind != record.KindApproval {
		return false
	}
	open, err := st.OpenRestarts(ctx)
	return err != nil || slices.ContainsFunc(open, func(r record.Restart) bool {
		return r.State == record.RestartAwaitingApproval && r.NoteID(record.KindApproval) == m.ID
	})
}

// addIncident files an incident. told means that the owner has had its alert.
func (b *backlog) addIncident(i record.Incident, told bool) {
	switch {
	case i.State == record.IncidentOpen && i.Acknowledged(), i.Track.Retired:
	case i.State == record.IncidentOpen, i.Code == RecordUnreadable.Code:
		b.wrong = append(b.wrong, i)
	case i.Track.NeedsRecoveryNotice: // its return would give no alert, so the owner must not take it for over
		i.Track.Remark = "It is over for the moment, but may well return. You will hear when it has stayed away."
		b.wrong = append(b.wrong, i)
	case told || i.Track.Remaining != "":
		b.ended = append(b.ended, i)
	default:
		b.passed = append(b.passed, i)
	}
}

func (b *backlog) addOther(m record.Message, awaitsApproval bool, now time.Time) {
	first, rest, _ := strings.Cut(m.Text, "\n")
	rest = footerLine().ReplaceAllString(rest, "") // the digest has one of its own
	dated := first + " (" + prose.Clock(m.CreatedAt, now) + ")"
	switch {
	case awaitsApproval:
		b.approvals = append(b.approvals, prose.Lines(dated, rest))
	case m.Kind == record.KindAlert:
		b.alerts = append(b.alerts, dated+"\n"+rest)
	case m.Kind != record.KindApproval: // a request that is over asks nothing
		b.brief = append(b.brief, prose.Truncate(dated, lineLength))
	}
}

func (b backlog) hasOtherNews() bool { return len(b.approvals)+len(b.alerts) > 0 }

// digestText lists at most shown entries of each kind. The fewer those are, the less it quotes of evidence and of other alerts too.
func (w Wording) digestText(b backlog, shown int, now time.Time) string {
	var parts []string
	w.ChatCommands = w.ChatCommands && !slices.ContainsFunc(b.wrong, breaksChat)
	ended, passed := b.ended, b.passed
	switch {
	case len(b.wrong) > 0:
		root, others := b.wrong[0], b.wrong[1:]
		headline, rest, _ := strings.Cut(w.alertText(root, now), "\n")
		if len(others) > 0 { // a lock screen shows only this line
			headline += " (and " + english.Plural(len(others), "more problem", "") + ")"
		}
		parts = append(parts, prose.Lines(headline, rest))
		if len(others)+len(ended)+len(passed) == 0 {
			parts = append(parts, lastLines(root.Evidence, shown))
		}
		parts = append(parts, list("Also wrong:", others, shown, func(i record.Incident) string { return w.entry(i, now) }))
	case len(ended) > 0 && !b.hasOtherNews():
		parts, ended = append(parts, recoveryText(ended[0], now)), ended[1:]
	case len(passed) == 1 && !b.hasOtherNews():
		i := passed[0]
		parts, passed = append(parts, prose.Lines("Came and went: "+Headline(i, now), prose.Sentence(i.Detail), endText(i, now))), nil
	}
	parts = append(parts, b.approvals...)
	for _, alert := range b.alerts {
		lines := strings.Split(strings.TrimSpace(alert), "\n")
		parts = append(parts, strings.Join(lines[:min(len(lines), 1+2*shown)], "\n"))
	}
	parts = append(parts,
		list("Also resolved:", ended, shown, func(i record.Incident) string {
			return prose.Lines(overTitle(i), i.Track.Remaining, prose.Truncate(prose.OneLine(resolution(i)), lineLength))
		}),
		list(english.Plural(len(passed), "problem", "")+" came and went:", passed, shown, func(i record.Incident) string {
			did, _, _ := strings.Cut(resolution(i), "\n")
			return strings.TrimSpace(fmt.Sprintf("%s (over at %s). %s", Headline(i, now), prose.Clock(i.ResolvedAt, now), did))
		}),
		list("Meanwhile:", b.brief, shown, func(line string) string { return line }))
	return prose.Paragraphs(append(parts, w.Footer(b.page(), b.names()...))...)
}

// page is for the footer: that of a lone incident, or else the list of them, or else the front page.
func (b backlog) page() string {
	switch all := slices.Concat(b.wrong, b.ended, b.passed); len(all) {
	case 0:
		return ""
	case 1:
		return all[0].Page()
	}
	return record.IncidentsPage
}

// names is for the footer: all the names of a lone incident, or else the codes.
func (b backlog) names() (codes []string) {
	all := slices.Concat(b.wrong, b.ended, b.passed)
	if len(all) == 1 {
		return namesOf(all[0])
	}
	for _, i := range all {
		if !slices.Contains(codes, i.Code) && len(codes) < mostListed {
			codes = append(codes, i.Code)
		}
	}
	return codes
}

// entry is a problem that is still open, in a list.
func (w Wording) entry(i record.Incident, now time.Time) string {
	cause := prose.Truncate(prose.Sentence(prose.OneLine(i.Detail)), lineLength)
	return prose.Lines(Headline(i, now), cause, i.Track.Remark, w.NextStep(i))
}

// list writes the first of some items under a heading, and counts the rest. It is empty if there are none.
func list[T any](heading string, items []T, shown int, describe func(T) string) string {
	if len(items) == 0 {
		return ""
	}
	lines := []string{heading}
	for _, item := range items[:min(len(items), shown)] {
		lines = append(lines, "• "+describe(item))
	}
	if rest := len(items) - shown; rest > 0 {
		lines = append(lines, fmt.Sprintf("• %d more, which `clawsup incidents --all` lists", rest))
	}
	return prose.Lines(lines...)
}

// lastLines keeps the end of the evidence, where the error is.
func lastLines(evidence string, count int) string {
	lines := strings.Split(evidence, "\n")
	if len(lines) <= count+1 {
		return evidence
	}
	return prose.Lines(append([]string{"…"}, lines[len(lines)-count:]...)...)
}
