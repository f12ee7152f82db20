package incident

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

func trackerFor(channels ...string) Tracker {
	cfg := &config.Config{}
	for _, name := range channels {
		cfg.Notify = append(cfg.Notify, config.Notify{Name: name})
	}
	return NewTracker(notify.NewRoutes(cfg), Wording{Origin: "studio (profile work)"})
}

// world is a store and a clock. A Tracker has no memory of its own, so every
// step here might as well follow a restart of the daemon.
type world struct {
	*testing.T
	store   *store.Store
	tracker Tracker
	now     time.Time
}

func newWorld(t *testing.T) *world {
	st, err := store.OpenMemory(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { st.Close() })
	return &world{t, st, trackerFor("ops"), time.Date(2026, 3, 1, 4, 0, 0, 0, time.Local)}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (w *world) set(p Problem, present bool, r Report) {
	must(0, w.tracker.Set(w.Context(), w.store, p, present, r, w.now))
	w.pass(0)
}

func (w *world) raise(p Problem)   { w.set(p, true, Report{Subject: "gateway"}) }
func (w *world) resolve(p Problem) { w.set(p, false, Report{Subject: "gateway"}) }

// pass lets time go by, ticking only when the tracker asks for it.
func (w *world) pass(d time.Duration) {
	end := w.now.Add(d)
	for {
		next := must(w.tracker.Tick(w.Context(), w.store, w.now))
		if next.IsZero() || next.After(end) {
			w.now = end
			return
		}
		w.now = next
	}
}

// drain delivers the outbox of st, and returns what it held.
func drain(t *testing.T, st *store.Store) (sent []record.Message) {
	for heads := must(st.NextMessages(t.Context())); len(heads) > 0; heads = must(st.NextMessages(t.Context())) {
		m := heads[0]
		m.Delivery, sent = record.DeliveryDelivered, append(sent, m)
		must(0, st.Update(t.Context(), func(tx *store.Tx) error { return tx.SaveAttempt(m, nil) }))
	}
	return sent
}

// wantSent checks the messages since the last check, as "alert gateway_down, recovery gateway_down".
func wantSent(t *testing.T, st *store.Store, want string) []record.Message {
	t.Helper()
	sent := drain(t, st)
	var got []string
	for _, m := range sent {
		i := slices.IndexFunc(Catalogue(), func(p Problem) bool { return strings.Contains(m.Text, "("+p.Code) })
		got = append(got, fmt.Sprint(m.Kind, " ", Catalogue()[i].Code))
	}
	if strings.Join(got, ", ") != want {
		t.Fatalf("said %q, want %q", got, want)
	}
	return sent
}

func (w *world) wantSent(want string) []record.Message {
	w.Helper()
	return wantSent(w.T, w.store, want)
}

func (w *world) history() []record.Incident { return must(w.store.Incidents(w.Context(), time.Time{})) }

func TestOneAlertAndOneRecovery(t *testing.T) {
	w := newWorld(t)
	report := Report{
		Subject: "gateway", Detail: "exit 1", Action: "started it", Evidence: "TOKEN=abcdef boom \xff", Since: w.now.Add(-time.Minute),
	}
	for range 3 {
		w.set(GatewayDown, true, report)
		w.pass(time.Minute)
	}
	want := `The gateway is down
Exit 1.
It began at 03:59.
clawsup started it.
Next: ` + GatewayDown.Fix + "\n\nTOKEN=[secret] boom \ufffd\n\n" +
		"(gateway_down, gateway; id " + w.history()[0].ID + "; on studio (profile work))"
	if got := w.wantSent("alert gateway_down")[0].Text; got != want {
		t.Errorf("the alert read:\n%s", got)
	}
	w.resolve(GatewayDown)
	w.resolve(GatewayDown)
	w.pass(time.Hour)
	got := w.wantSent("recovery gateway_down")[0].Text
	if !strings.HasPrefix(got, "Resolved: the gateway is back\nIt lasted 4m, until 04:03.\n(gateway_down") {
		t.Errorf("the notice read:\n%s", got)
	}
	w.raise(GatewayDown)
	w.wantSent("alert gateway_down")
	if all := w.history(); len(all) != 2 || all[0].State != record.IncidentOpen || all[1].State != record.IncidentResolved {
		t.Errorf("the history is %+v", all)
	}
}

func TestNothingIsWrittenWhenNothingChanged(t *testing.T) {
	w := newWorld(t)
	observe := func() {
		w.set(GatewayDown, true, Report{Subject: "a\xff", Evidence: strings.Repeat("重", 5000)})
		w.raise(ChannelDown)
		w.resolve(CrashLoop)
	}
	observe()
	changed := w.store.Changed()
	w.pass(time.Hour)
	observe()
	select {
	case <-changed:
		t.Error("the store was written")
	default:
	}
}

func TestEachStateEarnsOneAlert(t *testing.T) {
	w := newWorld(t)
	for _, state := range []string{"auth", "auth", "path", "auth", "", "path"} {
		w.set(RestartFailed, true, Report{State: state})
	}
	w.wantSent("alert restart_failed, alert restart_failed")
}

func TestProblemWithinItsDelayLeavesNoTrace(t *testing.T) {
	w := newWorld(t)
	w.raise(ChannelDown)
	w.pass(ChannelDown.After - time.Second)
	w.resolve(ChannelDown)
	w.raise(ChannelDown)
	w.pass(ChannelDown.After - time.Second)
	w.wantSent("")
	if len(w.history()) != 0 {
		t.Errorf("the history is %+v", w.history())
	}
	w.pass(time.Second)
	w.wantSent("alert channel_down")
}

func TestWithdrawalDropsOnlyWhatIsSuspected(t *testing.T) {
	w := newWorld(t)
	see := func(channel string, down bool) { w.set(ChannelDown, down, Report{Subject: channel}) }
	withdraw := func(channel string) { must(0, w.tracker.Withdraw(w.Context(), w.store, ChannelDown, channel, w.now)) }
	see("open", true)
	see("relapsed", true)
	w.pass(ChannelDown.After)
	see("relapsed", false)
	w.wantSent("alert channel_down, alert channel_down, recovery channel_down")

	see("relapsed", true)
	see("new", true)
	w.raise(Throttled)
	withdraw("")
	w.pass(Throttled.After)
	w.wantSent("alert throttled")

	see("new", true)
	see("other", true)
	w.pass(ChannelDown.After - time.Second)
	withdraw("new")
	see("new", true)
	w.pass(ChannelDown.After - time.Second)
	if got := w.wantSent("alert channel_down")[0].Text; !strings.Contains(got, "other") {
		t.Errorf("the alert read:\n%s", got)
	}
	w.pass(time.Second)
	w.wantSent("alert channel_down")

	var got []string
	for _, i := range w.history() {
		got = append(got, fmt.Sprint(i.Subject, " ", i.State))
	}
	if want := "new open, other open, gateway open, relapsed resolved, open open"; strings.Join(got, ", ") != want {
		t.Errorf("the history is %q, want %q", got, want)
	}
}

func TestHiddenProblemAlertsOnlyIfItOutlivesItsCause(t *testing.T) {
	w := newWorld(t)
	w.raise(GatewayDown)
	w.raise(ChannelDown)
	w.raise(ConfigInvalid)
	w.pass(time.Hour)
	w.resolve(GatewayDown)
	w.pass(10 * time.Second)
	w.resolve(ChannelDown)
	w.wantSent("alert gateway_down, recovery gateway_down")
	w.pass(clearGrace)
	w.wantSent("alert config_invalid")
	if len(w.history()) != 2 {
		t.Errorf("the history is %+v", w.history())
	}
}

func TestFlappingIsOneIncident(t *testing.T) {
	w := newWorld(t)
	for range 50 {
		w.raise(GatewayDown)
		w.pass(time.Minute)
		w.resolve(GatewayDown)
		w.pass(time.Minute)
	}
	w.wantSent("alert gateway_down, recovery gateway_down, alert gateway_down")
	if all := w.history(); len(all) != 1 || all[0].Recurrences != 49 || all[0].State != record.IncidentResolved {
		t.Errorf("the history is %+v", all)
	}
	w.pass(stableAfter)
	if got := w.wantSent("recovery gateway_down")[0].Text; !strings.Contains(got, "50 times") {
		t.Errorf("the notice read:\n%s", got)
	}
}

func TestEndOfALongRelapseIsToldAtOnce(t *testing.T) {
	w := newWorld(t)
	for _, lasts := range []time.Duration{time.Second, time.Hour} {
		w.raise(GatewayDown)
		w.pass(lasts)
		w.resolve(GatewayDown)
		w.wantSent("alert gateway_down, recovery gateway_down")
	}
}

func TestInformationIsSaidOnce(t *testing.T) {
	w := newWorld(t)
	for range 3 {
		w.raise(GatewayStopped)
		w.pass(time.Hour)
		w.resolve(GatewayStopped)
	}
	w.pass(time.Hour)
	w.wantSent("alert gateway_stopped")
}

func TestClockJumpNeitherRaisesNorMutes(t *testing.T) {
	for _, jump := range []time.Duration{24 * time.Hour, -24 * time.Hour} {
		w := newWorld(t)
		w.raise(ChannelDown)
		w.now = w.now.Add(jump)
		w.pass(time.Second)
		w.wantSent("")
		w.pass(2 * time.Minute)
		w.wantSent("alert channel_down")
	}
}

func TestFailingChannelIsReportedToTheOthers(t *testing.T) {
	w := newWorld(t)
	w.tracker = trackerFor("dead", "ops")
	attempt := func(delivery record.Delivery, failure *record.DeliveryFailure) {
		must(0, w.store.Update(t.Context(), func(tx *store.Tx) error {
			return tx.SaveAttempt(record.Message{Channel: "dead", Delivery: delivery}, failure)
		}))
		w.pass(time.Hour)
	}
	failure := &record.DeliveryFailure{Place: "dead", Channel: "dead", Since: w.now, At: w.now, Answer: "HTTP 500"}
	attempt(record.DeliveryPending, failure)
	attempt(record.DeliveryPending, failure)
	if m := w.wantSent("alert notification_missing")[0]; m.Channel != "ops" || !strings.Contains(m.Text, "HTTP 500") {
		t.Errorf("got %+v", m)
	}
	attempt(record.DeliveryDelivered, nil)
	w.wantSent("recovery notification_missing")

	attempt(record.DeliveryPending, failure)
	w.tracker = trackerFor("ops")
	w.set(NotificationMissing, true, Report{Subject: "a job"})
	w.pass(time.Hour)
	if open := must(w.store.OpenIncidents(t.Context())); len(open) != 1 || open[0].Subject != "a job" {
		t.Errorf("with the channel removed, open are %+v", open)
	}
}

func TestHistoryIsBoundedButKeepsWhatIsOpen(t *testing.T) {
	w := newWorld(t)
	w.raise(GatewayDown)
	must(0, w.store.Update(t.Context(), func(tx *store.Tx) error {
		for i := range store.MaxIncidents + 10 {
			must(0, tx.SaveIncident(record.Incident{ID: fmt.Sprint(i), State: record.IncidentResolved}))
		}
		return nil
	}))
	if all := w.history(); len(all) != store.MaxIncidents+1 || all[0].Code != "gateway_down" {
		t.Errorf("%d are kept, and the first is %+v", len(all), all[0])
	}
}

func TestAnyHistoryAlternatesAndEndsOnTheTruth(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		w := newWorld(t)
		problem, present := rapid.SampledFrom([]Problem{GatewayDown, ChannelDown}).Draw(rt, "problem"), false
		for range rapid.IntRange(1, 12).Draw(rt, "steps") {
			present = rapid.Bool().Draw(rt, "present")
			w.set(problem, present, Report{})
			w.pass(rapid.SampledFrom([]time.Duration{0, 20 * time.Second, 2 * time.Minute, stableAfter, time.Hour}).Draw(rt, "wait"))
		}
		w.pass(time.Hour)
		sent := drain(t, w.store)
		for i, m := range sent {
			if (m.Kind == record.KindAlert) != (i%2 == 0) {
				rt.Fatalf("message %d is a %s", i, m.Kind)
			}
			if i >= 4 && m.CreatedAt.Sub(sent[i-4].CreatedAt) < stableAfter {
				rt.Fatalf("five messages in %v", m.CreatedAt.Sub(sent[i-4].CreatedAt))
			}
		}
		if (len(sent)%2 == 1) != present {
			rt.Fatalf("%d messages, and the problem's presence is %v", len(sent), present)
		}
	})
}

func TestCatalogueListsEveryDeclaredProblem(t *testing.T) {
	var listed, declared []string
	for _, p := range Catalogue() {
		listed = append(listed, p.Code)
	}
	for _, match := range regexp.MustCompile(`Code: +"(\w+)"`).FindAllSubmatch(must(os.ReadFile("catalogue.go")), -1) {
		declared = append(declared, string(match[1]))
	}
	if !slices.Equal(listed, declared) {
		t.Errorf("Catalogue lists %q, and its file declares %q", listed, declared)
	}
}

func TestCatalogueIsSound(t *testing.T) {
	byCode := map[string]Problem{}
	for _, p := range Catalogue() {
		if _, twice := byCode[p.Code]; twice || p.Title == "" || p.Fix == "" || p.Severity == "" {
			t.Errorf("%s is declared twice, or in part", p.Code)
		}
		byCode[p.Code] = p
	}
	var walk func(path ...string)
	walk = func(path ...string) {
		for _, code := range byCode[path[len(path)-1]].HiddenBy {
			if _, known := byCode[code]; !known || slices.Contains(path, code) {
				t.Fatalf("%q is hidden by %s, which is unknown or hides itself", path, code)
			}
			walk(append(path, code)...)
		}
	}
	for code := range byCode {
		walk(code)
	}
}
