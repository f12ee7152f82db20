package incident

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// digest is that of all that waits, with each id as ID.
func (w *world) digest() string {
	digest := must(w.tracker.Digest(w.Context(), w.store, "ops", drain(w.T, w.store), w.now))
	return regexp.MustCompile(`(id|ack) \w{10}\b`).ReplaceAllString(digest.Text, "$1 ID")
}

func (w *world) wantDigest(want string) {
	w.Helper()
	if got := w.digest(); got != want {
		w.Errorf("the digest read:\n%s\nwant:\n%s", got, want)
	}
}

func (w *world) acknowledge(target string, until time.Time) []record.Incident {
	r := NewReporter(w.store, func() Tracker { return w.tracker }, strings.Clone, slog.New(slog.DiscardHandler))
	return must(r.Acknowledge(w.Context(), target, until))
}

func TestADigestHasTheRootFirstAndALineForWhatIsOver(t *testing.T) {
	w := newWorld(t)
	w.set(RunFailed, true, Report{Subject: "mail", At: w.now})
	drain(t, w.store)
	w.set(RunFailed, false, Report{Subject: "mail"})
	w.set(TaskMissed, true, Report{Subject: "Morning brief", At: w.now, Detail: "the machine was asleep", Fix: "Start it."})
	w.set(ZeroWork, true, Report{Subject: "backup", At: w.now})
	w.set(TurnsFailing, true, Report{Subject: "agent", Detail: "the key is refused", Evidence: "401"})
	w.pass(5 * time.Minute)
	w.set(ZeroWork, false, Report{Subject: "backup"})
	w.wantDigest(`The agent cannot get an answer from its model (and 1 more problem)
The key is refused.
It began at 04:00.
clawsup changed nothing.
Next: ` + TurnsFailing.Fix + `

Also wrong:
• Morning brief did not run at 04:00
The machine was asleep.
Next: Start it.

Also resolved:
• mail works again

1 problem came and went:
• backup reported success but did no work at 04:00 (over at 04:05).

(turns_failing; task_missed; run_failed; zero_work; on studio (profile work))`)
}

func TestAMessageLinksToThePageOfWhatItIsAbout(t *testing.T) {
	const base = "https://mini.example.net/clawsup/"
	w := newWorld(t)
	w.tracker.LinkBase = base
	w.raise(GatewayDown)
	link := "\n" + base + "incidents/" + must(w.store.OpenIncidents(t.Context()))[0].ID + "\n("
	if alert := must(w.store.NextMessages(t.Context()))[0].Text; !strings.Contains(alert, link) || !strings.Contains(w.digest(), link) {
		t.Errorf("want %q in the alert and its digest:\n%s\n%s", link, alert, w.digest())
	}
	w.raise(AuditFailed)
	w.raise(RunFailed)
	if got := w.digest(); strings.Count(got, base) != 1 || !strings.Contains(got, "\n"+base+"incidents\n(") {
		t.Errorf("want one link, to the list:\n%s", got)
	}
}

func TestOneProblemThatCameAndWentKeepsItsCauseAndItsCure(t *testing.T) {
	w := newWorld(t)
	w.set(GatewayDown, true, Report{Subject: "gateway", Detail: "it cannot start"})
	w.pass(3 * time.Second)
	w.set(GatewayDown, false, Report{Subject: "gateway", Action: "rolled its config back"})
	w.wantDigest("Came and went: The gateway is down\nIt cannot start.\nIt lasted 3s, until 04:00.\nclawsup rolled its config back.\n\n" +
		"(gateway_down, gateway; id ID; on studio (profile work))")
}

func TestAProblemWhoseReturnWouldBeSilentIsNotCalledOver(t *testing.T) {
	w := newWorld(t)
	w.raise(GatewayDown)
	w.set(GatewayDown, false, Report{Subject: "gateway", NoticeAt: w.now.Add(time.Minute)})
	if got := w.digest(); !strings.HasPrefix(got, GatewayDown.Title) || !strings.Contains(got, "may well return") {
		t.Errorf("the digest read:\n%s", got)
	}
	w.pass(time.Minute)
	if got := w.digest(); !strings.HasPrefix(got, "Resolved: ") {
		t.Errorf("the digest read:\n%s", got)
	}
}

func TestADigestKeepsARequestThatWaitsAndDropsOneThatHasEnded(t *testing.T) {
	w := newWorld(t)
	must(0, w.store.Update(t.Context(), func(tx *store.Tx) (err error) {
		queue := func(id string, kind record.MessageKind, text string) {
			err = errors.Join(err, tx.Enqueue(w.tracker.routes.ToOwner(record.Note{ID: id, Kind: kind, Text: text, CreatedAt: w.now})...))
		}
		for _, id := range []string{"one", "two", "three"} {
			queue(id, record.KindAlert, "Rolled back: "+id+strings.Repeat("\n"+strings.Repeat("log ", 25), 15))
		}
		for id, state := range map[string]record.RestartState{"waits": record.RestartAwaitingApproval, "ended": record.RestartExpired} {
			r := record.Restart{Request: record.Request{ID: id}, State: state}
			queue(r.NoteID(record.KindApproval), record.KindApproval, "A restart\napprove "+id+"\n"+w.tracker.Footer(r.Page()))
			err = errors.Join(err, tx.SaveRestart(r))
		}
		return err
	}))
	got := w.digest()
	if !strings.HasPrefix(got, "A restart (04:00)\napprove waits\n\nRolled back: one") || !strings.Contains(got, "Rolled back: three") ||
		strings.Contains(got, "ended") || strings.Count(got, "studio") != 1 || utf8.RuneCountInString(got) > digestLength {
		t.Errorf("the digest read:\n%s", got)
	}
}

func TestOneAlertReadsTheSameInADigest(t *testing.T) {
	w := newWorld(t)
	w.set(RunFailed, true, Report{Subject: "brief", At: w.now, Cause: record.CauseAuth, Detail: "it is logged out", Evidence: "a\nb"})
	waiting := must(w.store.NextMessages(t.Context()))
	if digest := must(w.tracker.Digest(t.Context(), w.store, "ops", waiting, w.now)); digest.Text != waiting[0].Text {
		t.Errorf("alone it reads\n%s\nand in a digest\n%s", waiting[0].Text, digest.Text)
	}
}

func TestADigestFollowsAnOutageThatChangedItsName(t *testing.T) {
	w := newWorld(t)
	w.raise(GatewayDown)
	w.set(CrashLoop, true, Report{Subject: "gateway", Replaces: []string{GatewayDown.Code}})
	if got := w.digest(); !strings.HasPrefix(got, CrashLoop.Title) || strings.Contains(got, "came and went") {
		t.Errorf("the digest read:\n%s", got)
	}
}

func TestADigestLeavesOutWhatTheOwnerHasDismissedAndFitsOneMessage(t *testing.T) {
	w := newWorld(t)
	w.set(RunFailed, true, Report{Subject: "seen"})
	w.set(RunFailed, true, Report{Subject: "gone"})
	w.acknowledge("seen", time.Time{})
	w.set(RunFailed, false, Report{Subject: "gone", Retired: true})
	w.wantDigest("")

	for n := range 100 {
		w.set(RunFailed, true, Report{Subject: fmt.Sprint("job ", n), Detail: strings.Repeat("why ", 70)})
	}
	if got := w.digest(); utf8.RuneCountInString(got) > digestLength || !strings.Contains(got, " more, which ") {
		t.Errorf("the digest read:\n%s", got)
	}
}

func TestTheNextStepIsForTheChatOnlyWhileThatWorks(t *testing.T) {
	w := newWorld(t)
	w.tracker.ChatCommands = true
	w.raise(ConfigInvalid)
	if got := w.digest(); !strings.Contains(got, "Next: Send `/clawsup undo` to") || !strings.Contains(got, "`/clawsup ack ID`") {
		t.Errorf("the alert read:\n%s", got)
	}
	w.raise(GatewayHung)
	w.raise(RunFailed)
	if got := w.digest(); strings.Contains(got, "/clawsup") {
		t.Errorf("the alert read:\n%s", got)
	}
}

func TestAnAcknowledgementLastsUntilTheProblemChangesReturnsOrItsTimeIsUp(t *testing.T) {
	w := newWorld(t)
	fails := func(cause string) { w.set(RunFailed, true, Report{Subject: "brief", State: cause}) }
	wantAcknowledged := func(want bool) {
		t.Helper()
		if open := must(w.store.OpenIncidents(t.Context())); len(open) != 1 || open[0].Acknowledged() != want {
			t.Fatalf("open: %+v", open)
		}
	}
	fails("auth")
	fails("billing")
	w.wantSent("alert run_failed, alert run_failed")
	if got := w.acknowledge("brie", time.Time{}); len(got) > 0 {
		t.Errorf("part of a name matched %+v", got)
	}
	w.acknowledge("brief", time.Time{})
	fails("billing")
	w.pass(30 * 24 * time.Hour)
	w.wantSent("")
	wantAcknowledged(true)

	fails("auth")
	w.wantSent("alert run_failed")
	wantAcknowledged(false)

	w.acknowledge("brief", w.now.Add(time.Hour))
	w.pass(59 * time.Minute)
	w.wantSent("")
	w.pass(24 * time.Hour)
	w.wantSent("alert run_failed")
	wantAcknowledged(false)

	w.acknowledge("brief", time.Time{})
	w.set(RunFailed, false, Report{Subject: "brief"})
	fails("auth")
	w.wantSent("recovery run_failed, alert run_failed")
	wantAcknowledged(false)
}

func TestEveryProblemSaysInWordsThatItBeganAndThatItIsOver(t *testing.T) {
	for _, p := range Catalogue() {
		if (p.Over == "") != (p.Severity == record.SeverityInfo) || strings.Contains(p.Title+p.Over, "_") {
			t.Errorf("%s begins with %q and ends with %q", p.Code, p.Title, p.Over)
		}
	}
}
