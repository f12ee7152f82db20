package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// validate returns why a request must be refused.
func (w *worker) validate(ctx context.Context) error {
	err := cmp.Or(w.checkBudget(ctx), w.findGateway(ctx))
	if w.gateway != nil {
		w.maskRequest(w.gateway.Mask)
	}
	if err == nil && !w.Admitted() {
		err = w.checkNoUpdate(ctx)
	}
	if err == nil && w.UndoTo != "" {
		err = w.prepareUndo(ctx)
	}
	if err != nil {
		return err
	}
	// The validator takes seconds, so the checkpoint is read meanwhile. That changes nothing.
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() { w.checkpoint = w.readCheckpoint(ctx) })
	if w.UpdateTo != "" && !w.Admitted() {
		if err := w.planUpdate(ctx); err != nil {
			return err
		}
	}
	return w.validateConfig(ctx)
}

// checkBudget returns a refusal once too many restarts have been made. A request
// that may yet share the restart under way is not charged for that one.
func (w *worker) checkBudget(ctx context.Context) error {
	budget, window, now := w.config().Restart.Budget, w.config().Restart.BudgetWindow.Duration, time.Now()
	times, err := w.opts.Store.RestartTimes(ctx, false, now.Add(-window), now)
	if err != nil || len(times) < budget {
		return err
	}
	if last, err := w.opts.Store.LastRequestedRestart(ctx); err == nil && !w.Admitted() && readyBeforeStop(w.Restart, last) {
		return nil
	}
	again := times[len(times)-budget].Add(window)
	return fmt.Errorf("the budget of %d restarts in %s is used up; try again in %s, at %s",
		budget, prose.Duration(window), prose.Duration(again.Sub(now)), prose.Time(again.Add(time.Second), now))
}

// candidate returns the config that the restart is to run, as it is now.
func (w *worker) candidate() (configs.Set, error) {
	if w.ApplyConfig {
		return w.history.Staged(w.gateway, w.ID)
	}
	return configs.Read(w.gateway)
}

// validateConfig returns why the gateway would not start on the config that the restart is to run.
// It is recorded as a validate step, also when a later step calls it.
func (w *worker) validateConfig(ctx context.Context) error {
	w.beginStep(record.StepValidate)
	if w.ApplyConfig && w.gateway.ConfigFile() == "" {
		return errors.New("there is no file to apply the config to; set config_file under [gateway] in config.toml")
	}
	if w.undoesUpdate() { // the installed release cannot judge the config of another
		set, err := w.candidate()
		w.ConfigHash = set.Hash
		w.endStep(err != nil, "the copies from before the update are there")
		return err
	}
	v, err := w.validateSet(ctx, w.gateway, w.candidate)
	w.ConfigHash, w.Objections = v.set.Hash, v.objections
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		w.endStep(false, "no validator is configured")
	case err != nil:
		return err
	case len(w.Objections) > 0:
		return errors.New(w.invalidText(ctx, w.gateway, v))
	case v.remembered:
		w.endStep(false, "the config is valid, and nothing has changed since the gateway accepted it")
	default:
		w.endStep(false, "the config is valid")
	}
	return nil
}

func (m *Manager) invalidText(ctx context.Context, g Gateway, v validation) string {
	name := g.ConfigFile()
	if v.set.Hash != configs.Hash(g) {
		name = "the new config"
	}
	return prose.Lines("the gateway would not start on "+name+"; fix this and try again:",
		FormatObjections(v.objections), m.editHint(ctx, g, v.set))
}

// checkAgain validates the config once more, and rehearses it if it has changed.
func (w *worker) checkAgain(ctx context.Context) error {
	if err := w.validateConfig(ctx); err != nil || !w.needsRehearsal(ctx) {
		return err
	}
	return w.rehearse(ctx)
}

// editedSinceValidation reports whether the restart would run a config that has not been validated.
func (w *worker) editedSinceValidation() bool {
	set, _ := w.candidate() // one that cannot be read has no hash
	return set.Hash != w.ConfigHash
}

// Validate returns why the gateway would not start on its config as that is now. An error means that it could not find out.
func (m *Manager) Validate(ctx context.Context, g Gateway) ([]record.Objection, error) {
	v, err := m.validateSet(ctx, g, func() (configs.Set, error) { return configs.Read(g) })
	return v.objections, err
}

// validation is the verdict on a config.
type validation struct {
	set        configs.Set
	objections []record.Objection
	// remembered means that the validator was not run, since the gateway has accepted the very same setup before.
	remembered bool
}

// validateSet judges the config that read returns. Those who ask about the same setup at the same time share one run of the validator.
func (m *Manager) validateSet(ctx context.Context, g Gateway, read func() (configs.Set, error)) (validation, error) {
	const tries = 3
	for range tries {
		set, err := read()
		if err != nil && !set.Main.Missing { // whether it may be missing is for the validator to say
			return validation{}, err
		}
		setup := g.Setup(set)
		validate, remembered := g.Validate, m.history.IsValid(ctx, setup)
		if remembered {
			validate = g.Recheck
		}
		found, err, _ := m.validations.Do(fmt.Sprint(set.Hash, setup), func() (any, error) { return validate(ctx, set) })
		if now, _ := read(); now.Hash != set.Hash {
			continue
		}
		v := validation{set, found.([]record.Objection), remembered}
		if err == nil && len(v.objections) == 0 && !remembered && g.Setup(set) == setup {
			m.opts.LogError("remember a validation", m.history.MarkValid(ctx, setup))
		}
		return v, err
	}
	return validation{}, fmt.Errorf("%s keeps changing while it is validated; try again when it is written", g.ConfigFile())
}
