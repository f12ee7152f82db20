package web

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
)

// runLine is a run in a list or a chart.
type runLine struct {
	Link, When      string
	Symbol, Outcome string
	Detail          string
	Took            time.Duration
}

// runLines takes runs as they are stored.
func (v *visit) runLines(runs []record.Run) []runLine {
	lines := make([]runLine, len(runs))
	for n, run := range runs {
		lines[n] = runLine{
			Link: v.runLink(run), When: run.StartedAt.Local().Format("Jan 2 15:04"), Took: run.Duration(),
			Symbol: symbolOf(run.Verdict, run.Unverified), Outcome: outcome(run.Verdict, run.Unverified, run.Cause),
		}
		if run.Detail != "" && !run.Verdict.Good() {
			lines[n].Detail = prose.Printable(v.mask(run.Detail))
		}
	}
	return lines
}

// hidesID reports whether a run's id would give away a secret in its job's name, from which it is made.
func (v *visit) hidesID(run record.Run) bool {
	return run.Source != record.SourceGateway && strings.Count(v.mask(run.Job), secret.Redacted) > strings.Count(run.Job, secret.Redacted)
}

func (v *visit) runLink(run record.Run) string {
	if v.hidesID(run) {
		return v.jobLink(run)
	}
	return v.Root + record.RunPage(run.ID)
}

func (v *visit) jobLink(run record.Run) string {
	return v.Root + record.JobKey{Name: v.mask(run.Job), Source: run.Source}.Page()
}

// runView is all that is known of a run.
type runView struct {
	runLine
	Job, JobLink string
	// Why explains the verdict.
	Why, Fix, Warning string
	Facts             facts
	Evidence          []record.Evidence
	// NoEvidence says why there is none.
	NoEvidence  string
	Attribution facts
	Delivery    string
	Messages    facts
	// Output is the end of it, or else NoOutput says why there is none. LogCommand prints all of it.
	Output, NoOutput, LogCommand string
}

func (v *visit) runPage() (page, error) {
	view, err := v.readRun(v.request.PathValue("id"))
	return page{Title: view.Job + ": " + view.Outcome, template: "run", Body: view}, err
}

func (v *visit) readRun(id string) (runView, error) {
	stored, err := v.site.Store.Run(v.ctx, id)
	if err != nil {
		return runView{}, err
	}
	messages, err := v.site.Store.MessagesOfNote(v.ctx, stored.NoteID())
	run := masked(v, stored)
	view := runView{
		runLine: v.runLines([]record.Run{stored})[0], Job: prose.Printable(run.Job), JobLink: v.jobLink(stored),
		Why: jobs.Explain(run), Fix: run.Fix, Warning: run.Warning, Facts: runFacts(run, v.Status.Time),
		Evidence: run.Evidence, NoEvidence: whyNoEvidence(run), Delivery: deliveryText(run),
	}
	if who := run.Attribution; who != nil {
		for _, field := range who.Fields() {
			view.Attribution.add(field[0], v.mask(field[1]))
		}
		view.Attribution.add("failed at", string(who.Boundary))
	}
	for _, m := range masked(v, messages) {
		view.Messages.add(prose.Printable(m.Place()), strings.TrimSuffix(string(m.Delivery)+": "+m.Attempt.Answer, ": "))
	}
	v.addOutput(&view, stored)
	return view, err
}

func runFacts(run record.Run, now time.Time) (f facts) {
	f.addTime("Due", run.Slot, now)
	if run.Verdict.Started() {
		f.addTime("Started", run.StartedAt, now)
	} else if run.Slot.IsZero() {
		f.addTime("Asked for", run.StartedAt, now)
	}
	if run.Verdict.Started() && run.Verdict != record.VerdictRunning && run.Cause != record.CauseCrash { // nobody saw that one end
		f.add("Took", prose.Duration(run.Duration()))
	}
	if run.ExitCode != nil {
		f.add("Exit code", strconv.Itoa(*run.ExitCode))
	}
	if run.Attempt > 1 || !run.RetryAt.IsZero() {
		f.add("Attempt", strconv.Itoa(run.Attempt))
	}
	f.addTime("Next attempt", run.RetryAt, now)
	f.add("The limit resets", run.Resets)
	return f
}

func whyNoEvidence(run record.Run) string {
	switch {
	case len(run.Evidence) > 0:
		return ""
	case !run.Verdict.Started():
		return "It did not start."
	case run.Verdict == record.VerdictRunning:
		return "It is judged when it ends."
	case run.Unverified:
		return "It claimed success, and has nothing to check that by. Say what it must leave behind with `expect` in config.toml."
	case run.Proven():
		return "The gateway's record shows that it used a tool."
	}
	return "None was gathered."
}

func deliveryText(run record.Run) string {
	if run.Verdict == record.VerdictRunning {
		return "Nothing is sent before it ends."
	}
	if run.DeliveryError != "" {
		return "Its message could not be written: " + prose.FullStop(run.DeliveryError)
	}
	return cmp.Or(map[record.Delivery]string{
		record.DeliveryPending:   "Its message is waiting to be sent.",
		record.DeliveryDelivered: "Its message was delivered.",
		record.DeliveryFailed:    "Its message was not delivered. `clawsup notify retry` sends it again, without running the job again.",
	}[run.Delivery], "It had no message to send.")
}

func (v *visit) addOutput(view *runView, stored record.Run) {
	output, why := stored.Result, "The gateway kept none."
	switch {
	case !stored.Verdict.Started():
		why = "It did not start."
	case stored.Log != "":
		ending, err := jobs.ReadEnding(stored)
		output, why = cmp.Or(ending, output), "It printed nothing."
		if err != nil {
			why = prose.Sentence(v.mask(err.Error()))
		}
		if !v.hidesID(stored) {
			view.LogCommand = fmt.Sprintf("clawsup logs %s --run %s", prose.ShellQuote(view.Job), prose.ShellQuote(stored.ID))
		}
	case stored.Source != record.SourceGateway:
		why = "It has no log."
	}
	view.Output, view.NoOutput = prose.Printable(v.mask(output)), why
}
