package restart

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/record"
)

// recordVerify records that the old gateway has gone.
func (w *worker) recordVerify(ctx context.Context) error {
	if w.start().Failure != "" {
		return errSkip
	}
	w.endStep(false, cmp.Or(w.start().ManagerError, "by "+w.gateway.Name()))
	w.beginStep(record.StepVerify)
	w.State = record.RestartVerifying
	w.saveBestEffort(ctx)
	return nil
}

// verify monitors the new gateway, and fills in the restart's Evidence or the start's Failure. Its only error is ctx's.
func (w *worker) verify(ctx context.Context) error {
	if w.attempt == nil { // after a crash: the old gateway has gone, so this only begins to monitor again
		if err := w.restart(ctx); err != nil {
			return err
		}
	}
	for w.monitoring(ctx) {
		w.act(ctx)
	}
	return ctx.Err()
}

// inspection is what a new gateway says of itself.
type inspection struct {
	generation    record.Generation
	ignoresConfig bool
	err           error // why it could not be asked
}

// inspect questions a gateway that has begun to serve. It is done while the gateway settles, and so costs no time.
func (w *worker) inspect(ctx context.Context, s record.Observation) inspection {
	found := inspection{generation: record.Generation{Version: s.Health.Version}}
	found.err = withConn(ctx, w.gateway, func(ctx context.Context, conn Conn) error {
		generation, err := conn.Generation(ctx)
		if err != nil {
			return err
		}
		found.generation = generation
		// Failed starts make the gateway hold its channels back, and then the owner could not answer.
		for _, name := range s.Health.Failing {
			_ = conn.StartChannel(ctx, name) // the evidence shows what came of it
		}
		if !w.gateway.BootedOnFile(s) {
			applied, err := conn.ConfigApplied(ctx)
			found.ignoresConfig = err == nil && !applied
		}
		return nil
	})
	return found
}

// accept checks a settled gateway against what was asked for, and keeps the evidence.
func (w *worker) accept(ctx context.Context, s record.Observation, found inspection) failure {
	if ignoreUnsupported(found.err) != nil {
		found = w.inspect(ctx, s)
	}
	e := record.Verification{Generation: found.generation, Health: fmt.Sprintf("%s (%s)", s.Health.Answer, s.Health.Detail)}
	if s.Listener.PID != 0 {
		e.Generation.Process = s.Listener
	}
	var failed failure
	if e.Config, failed = w.verifyConfig(ctx, found); failed.reason != "" {
		return failed
	}
	if found.err == nil {
		e.Channels, found.err = readChannels(ctx, w.gateway)
	}
	for i, channel := range e.Channels {
		if channel.Detail == "not connected" { // with no error, as for the first seconds of every start
			e.Channels[i].Detail = "not yet; the watch reports it if that lasts"
		}
	}
	if ignoreUnsupported(found.err) != nil {
		e.Health += "; " + w.gateway.Mask(found.err.Error())
	}
	if len(w.Starts) > 1 {
		w.noteNewVersion(e.Generation.Version) // what is installed cannot always be read, as in a container
		w.opts.LogError("forget a failed config", w.history.Forget(ctx, w.triedHashes()[:len(w.Starts)-1]))
	}
	w.Evidence = e
	w.endStep(false, verifyDetail(e.Generation, w.config().Gateway.Settle.Duration))
	return failure{}
}

// verifyConfig says which config the new gateway runs, and keeps the expected one as good.
func (w *worker) verifyConfig(ctx context.Context, found inspection) (evidence string, _ failure) {
	path := w.gateway.ConfigFile()
	file, _ := configs.Read(path) // one that cannot be read has changed
	switch {
	case path == "":
		return "", failure{}
	case file.Hash != w.start().ConfigHash:
		if wanted, _ := w.wantedConfig(ctx); wanted.Hash != "" && w.gateway.Clobbered(wanted.Data) {
			return "", failure{reason: "the gateway threw the config out, and put an older backup in its place"}
		}
		return "the file was changed again after the restart began", failure{}
	case found.ignoresConfig:
		return "", failure{"the gateway serves, but says that it does not run " + path, true}
	case file.Hash == "":
		return "runs the expected config", failure{}
	}
	w.opts.LogError("keep the good config", w.history.MarkGood(ctx, file, true, false))
	return "runs the expected config, sha256 " + file.Hash[:12], failure{}
}

func readChannels(ctx context.Context, g Gateway) (channels []record.ChannelState, err error) {
	err = withConn(ctx, g, func(ctx context.Context, conn Conn) (err error) {
		channels, err = conn.Channels(ctx)
		return err
	})
	return channels, err
}

func verifyDetail(g record.Generation, settle time.Duration) string {
	who := "the new gateway"
	if g.Process.PID != 0 {
		who = fmt.Sprint("pid ", g.Process.PID)
	}
	if g.Version != "" {
		who += ", version " + g.Version + ","
	}
	return fmt.Sprintf("%s has been ready for %v", who, settle)
}
