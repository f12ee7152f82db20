package jobs

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/evidence"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/subprocess"
)

// checkTimeout bounds expect.check, unless the job's own timeout is shorter.
func checkTimeout(job config.Job) time.Duration {
	const longest = 5 * time.Minute
	return min(cmp.Or(job.Timeout.Duration, longest), longest)
}

// filesOf returns the evidence that a job must leave on disk.
func filesOf(job config.Job) evidence.Files {
	return evidence.Files{
		File: job.Expect.File, Grows: job.Expect.Grows, Contains: job.Expect.Contains,
		Dir: job.Dir, Zone: job.Zone(), Patterns: job.Patterns,
	}
}

// runAndJudge runs the job under its lock, gathers the evidence, and writes the verdict into run.
// It returns what the job's message quotes.
func (w *Wrapper) runAndJudge(ctx context.Context, o Order, lock *ancestry.Lock, history record.JobSummary, run *record.Run) content {
	job, env := o.Job, w.environment(o.Job, *run)
	before := filesOf(job).Watch(run.StartedAt, run.Slot)
	defer before.Close()
	run.StartedAt = time.Now()
	secrets := sync.OnceValue(func() []secret.Value { return slices.Concat(o.ownSecrets(env), w.GatewaySecrets()) })
	log := openLog(run.Log)
	f := w.execute(job, env, lock, log, overrunAfter(history))
	if err := cmp.Or(log.close(), log.saveEnding(o.ownSecrets(env), secrets)); err != nil {
		w.warn(fmt.Errorf("the job's log is incomplete: %w", err))
	}
	pruneJobLogs(filepath.Dir(run.Log), time.Now())

	f.entryInvalid = o.EntryInvalid
	ended := evidence.Run{Expect: job.Expect, Files: before.Compare(time.Now()), Result: f.result}
	ended.SearchOutput = func() evidence.Finding {
		matched := w.output.search.end() || evidence.Matches(job.Expect.Contains, strings.NewReader(f.result.Text))
		return evidence.Contains(job.Expect.Contains, "its output", matched)
	}
	if f.claimsSuccess() {
		ended.Files = w.awaitNextStage(before, ended.Files)
		ended.RunCheck = func() (checked evidence.Finding) {
			checked, f.stopped = w.check(ctx, job, env)
			return checked
		}
	}
	f.evidence = evidence.Gather(ended)
	applyVerdict(run, f, job, history, secrets)
	if job.Message == "" || run.Verdict != record.VerdictOK {
		return content{}
	}
	return readContent(job, *run, f.result, w.output.stdout, secrets())
}

// execute runs the job's command to its end, and returns what happened and what it printed.
func (w *Wrapper) execute(job config.Job, env []string, lock *ancestry.Lock, log io.Writer, overrun time.Duration) facts {
	var f facts
	w.output, f.startErr = w.capture(job, log)
	cmd, err := command(job, env)
	f.startErr = cmp.Or(f.startErr, err)
	streams := w.output.streams
	if f.startErr == nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = w.Stdin, streams[0].writeEnd, streams[len(streams)-1].writeEnd
		f = w.supervise(cmd, lock, job.Timeout.Duration, overrun)
	}
	drain(streams)

	if f.startErr == nil && loop.Ready(streams[0].forwarded) {
		f.outputLost = streams[0].lost
	}
	f.stdout, f.stderr = string(w.output.stdout.WholeLines()), string(w.output.stderr.WholeLines())
	if job.Expect.JSON {
		f.result = evidence.ReadResult(w.output.result.WholeLines(), f.stderr, job.Patterns)
	}
	return f
}

// awaitNextStage gives the rest of a pipeline, as in `clawsup run … | gzip >FILE`, the end of the job's output and a little
// time to write it. The shell has opened such a file already, so one that is not there is not waited for.
func (w *Wrapper) awaitNextStage(before *evidence.Baseline, found evidence.Findings) evidence.Findings {
	const maxWait = 5 * time.Second
	if found.AllMet() || !before.AnyExists() || !w.output.feedsPipeline() {
		return found
	}
	if !os.SameFile(infoOf(w.Stdout), infoOf(w.Stderr)) { // else clawsup still has to print there
		w.Stdout.(*os.File).Close()
	}
	for deadline := time.Now().Add(maxWait); !found.AllMet() && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
		if before.Changed() {
			found = before.Compare(time.Now())
		}
	}
	return found
}

// check runs expect.check, and also returns the signal that cut it short, if one did.
func (w *Wrapper) check(ctx context.Context, job config.Job, env []string) (evidence.Finding, syscall.Signal) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan evidence.Finding)
	go func() {
		done <- evidence.Check(ctx, subprocess.Command{Argv: job.Expect.Check, Dir: job.Dir, Env: env, Timeout: checkTimeout(job)})
	}()
	select {
	case found := <-done:
		return found, 0
	case signal := <-w.Stop:
		cancel()
		stopped, _ := signal.(syscall.Signal)
		return <-done, stopped
	}
}

// applyVerdict writes the verdict into run. It asks for the secrets only if it has some of the job's output to keep.
func applyVerdict(run *record.Run, f facts, job config.Job, history record.JobSummary, secrets func() []secret.Value) {
	verdict, why := judge(f, job)
	quoted := !verdict.Good() || job.Announce || job.Expect.JSON
	tidy := func(text string) string { return text }
	if quoted {
		// The reason quotes one line, and a secret can span several.
		f.stdout, f.stderr = secret.Mask(f.stdout, secrets()...), secret.Mask(f.stderr, secrets()...)
		_, why = judge(f, job)
		tidy = func(text string) string { return secret.ExcerptLine(text, lineLength, secrets()...) }
	}
	run.Verdict, run.Cause = verdict, why.Cause
	run.Detail, run.Fix, run.Resets = tidy(why.Detail), why.Fix, tidy(why.Resets)
	run.DurationSeconds = f.took.Round(time.Millisecond).Seconds()
	run.Evidence = f.evidence.Records(tidy)
	if f.startErr == nil {
		run.ExitCode = &f.exitCode
	}
	if verdict == record.VerdictOK {
		run.Unverified, run.Warning = !f.evidence.ProveWork(), tooQuick(f.took, job, history)
	}
	if verdict.Good() && quoted {
		run.Result = secret.Excerpt(cmp.Or(f.result.Text, lastLines(f.stdout)), excerptLength, secrets()...)
	}
}

func (w *Wrapper) environment(job config.Job, run record.Run) []string {
	own := map[string]string{
		"CLAWSUP_HOME": w.Home.Dir, "CLAWSUP_JOB": job.Name, "CLAWSUP_RUN": run.ID, "CLAWSUP_LOG": run.Log, "PWD": job.Dir,
		"CLAWSUP_DATE": dateOf(run, job), "CLAWSUP_ATTEMPT": strconv.Itoa(run.Attempt),
	}
	maps.Copy(own, job.Env)
	return Environment(w.Home, own)
}

// dateOf is the day that a run is for.
func dateOf(run record.Run, job config.Job) string {
	return cmp.Or(run.Slot, run.StartedAt).In(job.Zone()).Format(time.DateOnly)
}

// ownSecrets returns the exact values that must not be recorded or sent, apart from the gateway's: the config's and the job's own.
func (o Order) ownSecrets(env []string) []secret.Value {
	return slices.Concat(o.secrets(), secret.InEnvironment(env), secret.InEnvironment(os.Environ()), secret.InCommand(o.Job.Command))
}
