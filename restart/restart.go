package restart

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
)

// recordRestart adds the first start, and what it is to be compared with. It is the last save that the restart cannot do without.
func (w *worker) recordRestart(ctx context.Context) error {
	if len(w.Starts) > 0 { // an update has failed before it came to a start
		return errSkip
	}
	if w.UpdateTo == "" {
		w.Before = w.readBefore(ctx)
	}
	w.addStart(observe(ctx, w.gateway), w.ConfigHash, w.ApplyConfig && w.configHash() != w.ConfigHash || w.undoesUpdate())
	w.start().PutBack = w.undoesUpdate()
	w.beginStep(record.StepRestart)
	if err := w.save(ctx); err != nil && w.UpdateTo == "" { // an update has stopped the gateway, and must go on
		w.Starts = nil
		return w.refuse(ctx, fmt.Errorf("cannot record the restart, so the gateway was left alone: %w", err))
	}
	return nil
}

// addStart adds a start on the config with this hash, in place of the gateway that s shows.
func (w *worker) addStart(s record.Observation, hash string, replace bool) {
	start := record.Start{
		At: time.Now(), ConfigHash: hash, Replace: replace,
		StartID: s.Service.StartID, Socket: s.Socket, Serving: s.Health.Answer.Serving(),
	}
	if s.ForeignListener == "" {
		start.Listener = s.Listener
	}
	w.Starts, w.interrupted = append(w.Starts, start), false
}

// restart makes the latest start, and returns once the old gateway has gone or the start has failed. Its only error is ctx's.
func (w *worker) restart(ctx context.Context) error {
	start := w.start()
	if start.Failure != "" {
		return nil
	}
	issued := w.interrupted && (!start.StoppedAt.IsZero() || restartAlreadyIssued(*start, observe(ctx, w.gateway)))
	if start.StoppedAt.IsZero() {
		replaced, err := w.replaceFiles(ctx)
		if err != nil {
			w.failStart(ctx, blameless(err.Error()))
			return ctx.Err()
		}
		issued = issued && !replaced
	}
	if start.Replace {
		_ = w.findGateway(ctx) // its port and token may have changed with the file
		// One that could not be stopped first may have seen the new file, and restarted by itself.
		if start.StartID == "" && start.Serving && restartAlreadyIssued(*start, observe(ctx, w.gateway)) {
			issued = true
		}
	}
	w.beginAttempt(ctx, !issued)
	for w.monitoring(ctx) && w.attempt.monitor.stoppedAt.IsZero() {
		w.act(ctx)
	}
	if w.monitoring(ctx) {
		start.StoppedAt = w.attempt.monitor.stoppedAt
		w.closeOldConn()
	}
	return ctx.Err()
}

// stop returns once the gateway has drained, or has been killed for outlasting its drain.
func (w *worker) stop(ctx context.Context) error {
	if err := w.gateway.Stop(ctx); err != nil {
		return err
	}
	limit, killed := w.config().Gateway.StopTimeout.Duration, false
	if len(w.Starts) > 1 && !w.start().Serving { // one that never came up has no work to finish
		limit = min(limit, killGrace)
	}
	// Counting the sleeps leaves out our own stalls.
	for waited := time.Duration(0); waited <= limit+killGrace; waited += 2 * probeEvery {
		if service, err := w.gateway.State(ctx); err == nil && service.PID == 0 && service.Phase != record.ServiceStopping {
			return nil
		}
		if waited > limit && !killed {
			killed = true
			w.opts.LogError("end a gateway that outlasted its drain", w.gateway.Kill(ctx))
		}
		if err := loop.Delay(ctx, 2*probeEvery); err != nil {
			return err
		}
	}
	return errors.New("the gateway does not stop, even when killed")
}

// undoStop starts a gateway that this restart has stopped, under this manager or the one before.
func (w *worker) undoStop(ctx context.Context) error {
	service, err := w.gateway.State(ctx)
	if err == nil && (service.Phase == record.ServiceStopped || service.Phase == record.ServiceStopping) {
		return w.gateway.Start(ctx)
	}
	return nil // a service that cannot be read cannot be started either
}
