package restart

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// The probe is cheap, so a ready gateway is seen at once. The rest of an observation can start a program,
	// so it waits for a new answer, or for probesPerObservation polls.
	probeEvery           = 50 * time.Millisecond
	slowestProbe         = 500 * time.Millisecond
	probesPerObservation = 10
	// keptLines is how much of a failed gateway's log is recorded.
	keptLines = 12
)

// attempt is a start while it is monitored, which spans the restart and verify steps.
type attempt struct {
	monitor *startMonitor
	// The request to the service manager runs meanwhile, since a restart command returns only at its end.
	request       sync.WaitGroup
	cancelRequest context.CancelFunc
	answer        chan error

	observed   record.Observation
	observedAt time.Time // zero has the next poll take a whole observation
	// next and failure are what the monitor made of the observation.
	next       action
	failure    failure
	inspection inspection
}

// beginAttempt starts to monitor the latest start. With issue, it also asks the service manager for it.
func (w *worker) beginAttempt(ctx context.Context, issue bool) {
	recovery := w.Recovery
	if len(w.Starts) > 1 { // the watch asked only for the first
		recovery = nil
	}
	g, id, limits := w.gateway, fmt.Sprintf("%s-%d", w.ID, len(w.Starts)), w.config().Gateway
	ctx, cancel := context.WithCancel(ctx)
	a := &attempt{monitor: newStartMonitor(*w.start(), limits, time.Now()), cancelRequest: cancel, answer: make(chan error, 1)}
	// launchd can lose a job in the middle of a restart, and a reboot leaves down one that is not enabled.
	a.monitor.mayStart = w.interrupted && recovery == nil || g.Name() == "launchd"
	a.monitor.awaitingManager = issue
	if issue && recovery != nil {
		a.request.Go(func() { a.answer <- requestRecovery(ctx, g, id, *recovery, limits.StopTimeout.Duration) })
	} else if issue {
		a.request.Go(func() { a.answer <- g.Restart(ctx, id) })
	}
	w.attempt = a
	w.poll(ctx)
}

// monitoring reports whether the latest start is still undecided, and ctx allows another act.
func (w *worker) monitoring(ctx context.Context) bool { return w.attempt != nil && ctx.Err() == nil }

func (w *worker) endAttempt() {
	if w.attempt != nil {
		w.attempt.cancelRequest()
		w.attempt.request.Wait()
		w.attempt = nil
	}
}

// poll has the monitor judge a new observation.
func (w *worker) poll(ctx context.Context) {
	a := w.attempt
	select {
	case err := <-a.answer:
		a.monitor.awaitingManager, a.observedAt = false, time.Time{}
		if err != nil {
			w.start().ManagerError = w.gateway.Mask(err.Error())
			a.monitor.managerError = w.start().ManagerError
		}
	default:
	}
	health := w.gateway.Probe(ctx)
	stale := time.Since(a.observedAt) >= probesPerObservation*a.monitor.interval()
	if health.Answer != a.observed.Health.Answer || stale || a.monitor.settled(time.Now()) {
		a.observed, a.observedAt = w.gateway.Inspect(ctx, health), time.Now()
	}
	a.observed.Health = health
	a.next, a.failure = a.monitor.judge(a.observed, time.Now())
}

// act does what the last poll calls for. Then it ends the attempt if the start is decided, or else waits and polls again.
func (w *worker) act(ctx context.Context) {
	a := w.attempt
	switch a.next {
	case actKillOld:
		w.opts.LogError("end a gateway that outlasted its drain", ignoreUnsupported(w.gateway.Kill(ctx)))
	case actEndOrphan:
		endOrphan(ctx, w.gateway, w.start().Listener, a.monitor.limits.StopTimeout.Duration)
	case actStart:
		w.opts.LogError("start the gateway", w.gateway.Start(ctx))
	case actInspect:
		a.inspection = w.inspect(ctx, a.observed)
		a.monitor.proven = w.endsSettling(a.inspection)
	case actAccept:
		a.failure = w.accept(ctx, a.observed, a.inspection)
	}
	if a.next != actWait {
		a.observedAt = time.Time{}
	}
	switch {
	case a.failure.reason != "":
		w.failStart(ctx, a.failure)
		w.endAttempt()
	case a.next == actAccept:
		w.endAttempt()
	case loop.Delay(ctx, a.monitor.interval()) == nil:
		w.poll(ctx)
	}
}

// failStart records why the latest start has failed, unless the cause may be that ctx has ended.
func (w *worker) failStart(ctx context.Context, f failure) {
	if ctx.Err() != nil {
		return
	}
	start := w.start()
	start.Failure, start.UnrelatedToConfig, start.Refused = w.gateway.Mask(f.reason), f.blameless, f.refused
	if !f.blameless && len(f.refused) == 0 { // the reason for a refusal has the gateway's own words already
		start.LastLines = w.gateway.LastLines(ctx, start.At, keptLines)
	}
	w.endStep(true, start.Failure)
	w.saveBestEffort(ctx)
}
