package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

const (
	// The probe is cheap, so a ready gateway is seen at once. The rest of a sighting can start a program.
	probeEvery = 50 * time.Millisecond
	sightEvery = 500 * time.Millisecond
	keptLines  = 12
)

// attempt makes the latest start, and fills in its Failure or the restart's Evidence.
// It returns an error only when ctx ends.
func (j *job) attempt(ctx context.Context) error {
	replay := j.replay
	j.replay = false
	ask := !replay || j.start().StoppedAt.IsZero() && !asked(*j.start(), observe(ctx, j.gateway))
	if j.start().Replace && j.start().StoppedAt.IsZero() && ConfigHash(j.gateway) != j.start().ConfigHash {
		if err := j.replaceConfig(ctx); err != nil {
			return j.fail(ctx, failure{why: err.Error(), blameless: true})
		}
		ask = true
	}
	if j.start().Replace {
		_ = j.find(ctx) // its port and token may have changed with the file
		// One that could not be stopped first may have seen the new file, and restarted by itself.
		if start := *j.start(); start.Run == "" && start.Serving && asked(start, observe(ctx, j.gateway)) {
			ask = false
		}
	}

	v := newVigil(*j.start(), j.config().Gateway, time.Now())
	// launchd can lose a job in the middle of a restart, and a reboot leaves down one that is not enabled.
	v.mayRevive = replay && j.firstRecovery() == nil || j.gateway.Name() == "launchd"
	answer := make(chan error, 1)
	if v.asking = ask; ask {
		var asking sync.WaitGroup
		asked, cancel := context.WithCancel(ctx)
		defer asking.Wait()
		defer cancel()
		g, id, recovery := j.gateway, fmt.Sprintf("%s-%d", j.ID, len(j.Starts)), j.firstRecovery()
		asking.Go(func() { answer <- request(asked, g, id, recovery, v.limits.StopTimeout.Duration) })
	}
	return j.keepVigil(ctx, v, answer)
}

// firstRecovery is the watch's order, while the latest start is the one that it asked for.
func (j *job) firstRecovery() *record.Recovery {
	if len(j.Starts) > 1 {
		return nil
	}
	return j.Recovery
}

// request asks the service manager for a new gateway, and ends what a recovery names.
func request(ctx context.Context, g Gateway, attempt string, recovery *record.Recovery, stopTimeout time.Duration) error {
	if recovery == nil {
		return g.Restart(ctx, attempt)
	}
	if recovery.Orphan.PID != 0 {
		endOrphan(ctx, g, recovery.Orphan, stopTimeout)
	}
	service, err := g.State(ctx)
	switch {
	case err != nil:
		return err
	case service.Phase == record.ServiceStopped: // its owner has had the last word
		return nil
	case service.Phase == record.ServiceUnknown: // a command may not cope with a frozen process
		g.Signal(recovery.Hung, syscall.SIGKILL)
		return g.Restart(ctx, attempt)
	case recovery.Hung.PID == 0:
		return g.Start(ctx) // which leaves alone one that the manager has started meanwhile
	}
	// The restart is queued first, or the manager would start one of its own for us to stop again.
	impatient := time.AfterFunc(time.Second, func() {
		if now, _ := g.State(ctx); now.Phase == record.ServiceStopping { // else it is killed once Restart returns
			g.Signal(recovery.Hung, syscall.SIGKILL)
		}
	})
	defer impatient.Stop()
	defer g.Signal(recovery.Hung, syscall.SIGKILL)
	return g.Restart(ctx, attempt)
}

// endOrphan lets an orphan that still answers finish its work.
func endOrphan(ctx context.Context, g Gateway, orphan record.Process, limit time.Duration) {
	draining, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if g.Probe(ctx).Answer != record.AnswerSilent && g.Signal(orphan, syscall.SIGTERM) {
		for g.Signal(orphan, 0) && sleep(draining, probeEvery) == nil { // the condition waits
		}
	}
	for ctx.Err() == nil && g.Signal(orphan, syscall.SIGKILL) && sleep(ctx, probeEvery) == nil { // the condition waits
	}
}

// keepVigil looks until the new gateway has settled or the start has failed.
func (j *job) keepVigil(ctx context.Context, v *vigil, answer <-chan error) error {
	var s record.Sighting
	var sighted time.Time
	var found findings
	for {
		select {
		case err := <-answer:
			if v.asking, sighted = false, (time.Time{}); err != nil {
				j.start().Complaint = j.gateway.Mask(err.Error())
				v.complaint = j.start().Complaint
			}
		default:
		}
		health := j.gateway.Probe(ctx)
		if health.Answer != s.Health.Answer || time.Since(sighted) >= sightEvery || v.due(time.Now()) {
			s, sighted = j.gateway.Around(ctx, health), time.Now()
		}
		if s.Health = health; ctx.Err() != nil {
			return ctx.Err()
		}
		next, failed := v.see(s, time.Now())
		if !v.stoppedAt.IsZero() && j.start().StoppedAt.IsZero() {
			j.stopped(ctx, v.stoppedAt)
		}
		switch next {
		case killOld:
			j.o.Fault("end a gateway that outlasted its drain", ignoreUnsupported(j.gateway.Kill(ctx)))
		case endOld:
			endOrphan(ctx, j.gateway, j.start().Listener, v.limits.StopTimeout.Duration)
		case revive:
			j.o.Fault("start the gateway", j.gateway.Start(ctx))
		case inspect:
			found = j.inspect(ctx, s)
		case accept:
			if failed = j.accept(ctx, s, found); failed.why == "" {
				return ctx.Err()
			}
		}
		if failed.why != "" {
			return j.fail(ctx, failed)
		}
		if next != wait {
			sighted = time.Time{}
		}
		if err := sleep(ctx, v.pace()); err != nil {
			return err
		}
	}
}

// stopped records that the old gateway has gone.
func (j *job) stopped(ctx context.Context, at time.Time) {
	j.hangUp()
	if j.start().StoppedAt = at; j.Step().Name == record.StepRestart {
		j.end(false, cmp.Or(j.start().Complaint, "by "+j.gateway.Name()))
		j.begin(record.StepVerify)
		j.State = record.RestartVerifying
	}
	j.note(ctx)
}

func (j *job) fail(ctx context.Context, f failure) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	start := j.start()
	if start.Failure, start.Blameless = j.gateway.Mask(f.why), f.blameless; !f.blameless {
		start.LastLines = j.gateway.LastLines(ctx, start.At, keptLines)
	}
	j.end(true, start.Failure)
	j.note(ctx)
	return ctx.Err()
}

func ignoreUnsupported(err error) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
