package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// recordRehearse skips a restart that changes neither the config nor the release, or that is refused anyway.
func (w *worker) recordRehearse(ctx context.Context) error {
	if w.checkpoint.refusal != nil || !w.needsRehearsal(ctx) {
		return errSkip
	}
	w.beginStep(record.StepRehearse)
	return w.save(ctx)
}

func (w *worker) needsRehearsal(ctx context.Context) bool {
	if !w.mayRehearse() || w.undoesUpdate() || w.ConfigHash == w.RehearsedHash {
		return false
	}
	booted, installed := w.history.LastBooted(ctx), w.gateway.InstalledVersion()
	running := cmp.Or(w.checkpoint.old.Version, w.Old.Version, booted.Seen.Version)
	return booted.Hash != w.ConfigHash || installed != "" && running != "" && installed != running
}

func (w *worker) mayRehearse() bool {
	return w.config().Restart.Rehearse && !w.NoRehearsal && w.config().Gateway.Kind == config.KindOpenClaw
}

// rehearse returns why the config that has been validated must be refused all the same.
// It is recorded as a rehearse step, also when a later step calls it.
func (w *worker) rehearse(ctx context.Context) error {
	w.beginStep(record.StepRehearse)
	set, err := w.candidate()
	if err != nil {
		return err
	}
	result := w.rehearseWhileUp(ctx, set)
	if result.Verdict == record.RehearsalRefused {
		w.Objections = []record.Objection{{Message: result.Detail}}
		return errors.New(w.refusalText(ctx, w.gateway, set, result.Detail))
	}
	w.RehearsedHash = set.Hash
	w.endStep(false, rehearsalDetail(result))
	return ctx.Err()
}

// rehearseWhileUp skips the rehearsal for a gateway that is down. Requests for the same config share one.
// A restart that has been admitted holds the gateway, so it also gives up if that goes down: no recovery may wait for a rehearsal.
func (w *worker) rehearseWhileUp(ctx context.Context, set configs.Set) record.Rehearsal {
	g, down := w.gateway, skipped("the gateway is down, so there is none to spare")
	if isDown(ctx, g) {
		return down
	}
	control := w.runningConfig(ctx, g, set)
	if !w.Admitted() {
		result, _, _ := w.rehearsals.Do(set.Hash, func() (any, error) { return w.rehearseSet(ctx, g, set, control), nil })
		return result.(record.Rehearsal)
	}
	up, stop := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	watching.Go(func() {
		defer stop()
		for loop.Delay(up, time.Second) == nil && !isDown(up, g) { // the condition waits
		}
	})
	if result := w.rehearseSet(up, g, set, control); up.Err() == nil {
		return result
	}
	return down
}

func isDown(ctx context.Context, g Gateway) bool {
	health := g.Probe(ctx)
	return health.Answer == record.AnswerClosed && g.Inspect(ctx, health).Service.PID == 0 // an edit may have moved the port
}

func rehearsalDetail(r record.Rehearsal) string {
	if r.Verdict == record.RehearsalSkipped {
		return "skipped: " + r.Detail
	}
	return "a trial gateway started on the config"
}

func skipped(reason string) record.Rehearsal {
	return record.Rehearsal{Verdict: record.RehearsalSkipped, Detail: reason}
}

// Rehearse validates and rehearses the config on disk, or else the one that has candidate for its main file.
func (m *Manager) Rehearse(ctx context.Context, g Gateway, candidate []byte) (record.Rehearsal, error) {
	if err := m.checkNoUpdate(ctx); err != nil {
		return record.Rehearsal{}, err
	}
	read := func() (configs.Set, error) { return configs.Read(g) }
	if candidate != nil {
		read = func() (configs.Set, error) { return configs.WithMain(g, candidate), nil }
	}
	v, err := m.validateSet(ctx, g, read)
	if err = ignoreUnsupported(err); err != nil {
		return record.Rehearsal{}, err
	}
	if len(v.objections) > 0 {
		return record.Rehearsal{Verdict: record.RehearsalRefused, Detail: m.invalidText(ctx, g, v)}, nil
	}
	result := m.rehearseSet(ctx, g, v.set, m.runningConfig(ctx, g, v.set))
	if result.Verdict == record.RehearsalRefused {
		result.Detail = m.refusalText(ctx, g, v.set, result.Detail)
	}
	return result, ctx.Err()
}

func (m *Manager) refusalText(ctx context.Context, g Gateway, set configs.Set, complaint string) string {
	return prose.Lines("in a rehearsal, the gateway did not start on this config; fix this and try again:",
		"  "+complaint, m.editHint(ctx, g, set))
}

// runningConfig returns the config that the gateway last came up on, to compare a failing one with.
// It is zero if that is unknown, or is the same as the candidate.
func (m *Manager) runningConfig(ctx context.Context, g Gateway, candidate configs.Set) configs.Set {
	running, err := m.history.Load(g, m.history.LastBooted(ctx))
	if present, _ := configs.Read(g); err != nil && present.Hash != "" && g.BootedOn(observe(ctx, g), present) {
		running = present
	}
	if running.Hash == candidate.Hash {
		return configs.Set{}
	}
	return running
}

// rehearseSet runs one rehearsal at a time, since each needs a gateway's memory.
func (m *Manager) rehearseSet(ctx context.Context, g Gateway, candidate, control configs.Set) record.Rehearsal {
	select {
	case m.rehearsing <- struct{}{}:
		defer func() { <-m.rehearsing }()
	case <-ctx.Done():
		return skipped("it was interrupted")
	}
	return judgeTrials(func(set configs.Set) record.TrialResult { return trial(ctx, g, set) }, candidate, control)
}

func trial(ctx context.Context, g Gateway, set configs.Set) record.TrialResult {
	result, err := g.Trial(ctx, set)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		result = record.TrialResult{Doubt: "only OpenClaw can be rehearsed"}
	case err != nil:
		result = record.TrialResult{Doubt: g.Mask(err.Error())}
	}
	return result
}

// judgeTrials refuses a candidate only if it fails twice alike, and the control starts in between. A busy machine can fail any one boot.
func judgeTrials(try func(configs.Set) record.TrialResult, candidate, control configs.Set) record.Rehearsal {
	passed, ready := record.Rehearsal{Verdict: record.RehearsalPassed}, record.TrialResult{}
	first := try(candidate)
	switch {
	case first == ready:
		return passed
	case first.Doubt != "":
		return skipped(first.Doubt)
	case try(control) != ready:
		return skipped(fmt.Sprintf("it failed (%s), but so did a config that is known to start", first.Complaint))
	}
	switch second := try(candidate); second {
	case ready:
		return passed
	case first:
		return record.Rehearsal{Verdict: record.RehearsalRefused, Detail: first.Complaint}
	default:
		return skipped(fmt.Sprintf("it failed twice, but not alike: %s; %s", first.Complaint, cmp.Or(second.Complaint, second.Doubt)))
	}
}
