package restart

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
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
	agent         agentState
	err           error // why it could not be asked
}

// inspect questions a gateway that has begun to serve, and tests its agent. It is done while the gateway settles.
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
		if set, err := configs.Read(w.gateway); err == nil && !w.gateway.BootedOn(s, set) {
			applied, err := conn.ConfigApplied(ctx, set)
			found.ignoresConfig = err == nil && !applied
		}
		return nil
	})
	if found.err == nil && w.Before != nil {
		found.agent, found.err = w.testAgent(ctx)
	}
	return found
}

// endsSettling reports whether the agent's evidence takes the place of the default wait.
// A config that is new gets its time all the same, in case the gateway dies of it a moment later.
func (w *worker) endsSettling(found inspection) bool {
	return w.Before != nil && !w.Before.Changed && !w.config().Gateway.SettleIsSet &&
		found.err == nil && len(findGaps(*w.Before, found.agent)) == 0
}

// accept checks a settled gateway against what was asked for, and keeps the evidence.
func (w *worker) accept(ctx context.Context, s record.Observation, found inspection) failure {
	if ignoreUnsupported(found.err) != nil {
		found = w.inspect(ctx, s)
	}
	set, _ := configs.Read(w.gateway) // one that cannot be read has changed
	e := record.Verification{Generation: found.generation, Health: fmt.Sprintf("%s (%s)", s.Health.Answer, s.Health.Detail)}
	if s.Listener.PID != 0 {
		e.Generation.Process = s.Listener
	}
	var failed failure
	if e.Config, failed = w.verifyConfig(ctx, set, found); failed.reason != "" {
		return failed
	}
	if found.err == nil && !w.attempt.monitor.proven { // time has passed
		found.err = withConn(ctx, w.gateway, found.agent.read)
	}
	expected := set.Hash != "" && set.Hash == w.start().ConfigHash
	if failed = w.judgeAgent(found, &e); failed.reason != "" || ctx.Err() != nil {
		if expected && len(w.Starts) > 1 { // so that the next restart knows that this was broken already
			w.review(ctx, w.gateway, set, found.agent, false)
		}
		return failed
	}
	if expected {
		w.opts.LogError("keep the good config", w.history.Keep(ctx, set, configs.Sighting{Booted: true, Process: s.Listener}))
		w.review(ctx, w.gateway, set, found.agent, w.Before != nil)
	}
	w.closeRollback(ctx, e.Generation.Version)
	w.Evidence = e
	w.endStep(false, verifyDetail(e, w.attempt.monitor))
	return failure{}
}

// judgeAgent fails the start if another config would mend the agent. It puts what else it finds in e.
func (w *worker) judgeAgent(found inspection, e *record.Verification) failure {
	e.Channels, e.Turn = slices.Clone(found.agent.channels), found.agent.turnSummary()
	if found.agent.tested && found.agent.turn.Succeeded {
		e.TurnSucceededAt = time.Now().Round(0)
	}
	for i, channel := range e.Channels {
		if channel.Detail == "not connected" { // with no error, as for the first seconds of every start
			e.Channels[i].Detail = "not yet; the watch reports it if that lasts"
		}
	}
	var gaps []gap
	if w.Before != nil {
		gaps = findGaps(*w.Before, found.agent)
	}
	if ignoreUnsupported(found.err) != nil {
		e.Health += "; " + w.gateway.Mask(found.err.Error())
		gaps = append(gaps, gap{text: "the gateway could not be asked about its agent", detail: found.err.Error()})
	}
	for _, g := range gaps {
		e.Unproven = append(e.Unproven, w.gateway.Mask(g.String()))
	}
	return blame(w.Restart, gaps)
}

// closeRollback tidies up after the start that ends a rollback, if there was one.
func (w *worker) closeRollback(ctx context.Context, version string) {
	switch {
	case w.start().PutBack:
		if w.Update.ConfigHash != w.start().ConfigHash { // it was written for the release that has gone
			w.opts.LogError("forget a failed config", w.history.Forget(ctx, []string{w.Update.ConfigHash}))
		}
	case returned(w.Restart):
		w.Rollback = nil
	case len(w.Starts) > 1:
		w.noteNewVersion(version) // what is installed cannot always be read, as in a container
		w.opts.LogError("forget a failed config", w.history.Forget(ctx, w.triedHashes()[:len(w.Starts)-1]))
	}
}

// verifyConfig says which config the new gateway runs, when its config on disk is as given.
func (w *worker) verifyConfig(ctx context.Context, set configs.Set, found inspection) (evidence string, _ failure) {
	switch path := w.gateway.ConfigFile(); {
	case path == "":
		return "", failure{}
	case set.Hash != w.start().ConfigHash:
		if wanted, _ := w.wantedConfig(ctx); wanted.Hash != "" && w.gateway.Clobbered(wanted.Main.Data) {
			return "", failure{reason: "the gateway threw the config out, and put an older backup in its place"}
		}
		return "the file was changed again after the restart began", failure{}
	case found.ignoresConfig:
		return "", blameless("the gateway serves, but says that it does not run " + path)
	case set.Hash == "":
		return "runs the expected config", failure{}
	}
	return "runs the expected config, sha256 " + set.Hash[:12], failure{}
}

func readChannels(ctx context.Context, g Gateway) (channels []record.ChannelState, err error) {
	err = withConn(ctx, g, func(ctx context.Context, conn Conn) (err error) {
		channels, err = conn.Channels(ctx)
		return err
	})
	return channels, err
}

func verifyDetail(e record.Verification, m *startMonitor) string {
	who := "the new gateway"
	if pid := e.Generation.Process.PID; pid != 0 {
		who = fmt.Sprint("pid ", pid)
	}
	if e.Generation.Version != "" {
		who += ", version " + e.Generation.Version + ","
	}
	facts := []string{fmt.Sprintf("%s has been ready for %v", who, m.limits.Settle.Duration)}
	if m.proven {
		facts[0] = who + " is ready"
	}
	for _, channel := range e.Channels {
		if channel.Connected {
			facts = append(facts, channel.Name+" connected")
		}
	}
	if e.Turn != "" {
		facts = append(facts, "the test turn "+e.Turn)
	}
	return strings.Join(facts, "; ")
}
