package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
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
	if err != nil {
		return err
	}
	// The validator takes seconds, so the checkpoint is read meanwhile. That changes nothing.
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() { w.checkpoint = w.readCheckpoint(ctx) })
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

// validateConfig returns why the gateway would not start on the config that the restart is to run.
// It is recorded as a validate step, also when a later step calls it.
func (w *worker) validateConfig(ctx context.Context) error {
	w.beginStep(record.StepValidate)
	path, name := w.gateway.ConfigFile(), w.gateway.ConfigFile()
	if w.ApplyConfig {
		if path == "" {
			return errors.New("there is no file to apply the config to; set config_file under [gateway] in config.toml")
		}
		path, name = w.history.StagedPath(w.ID), "the new config"
	}
	v, err := w.validateFile(ctx, w.gateway, path)
	w.ConfigHash, w.Objections = v.hash, v.objections
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		w.endStep(false, "no validator is configured")
	case err != nil:
		return err
	case len(w.Objections) > 0:
		return fmt.Errorf("the gateway would not start on %s; mend this and try again:\n%s", name, FormatObjections(w.Objections))
	case v.remembered:
		w.endStep(false, "the config is valid, and nothing has changed since the gateway accepted it")
	default:
		w.endStep(false, "the config is valid")
	}
	return nil
}

// editedSinceValidation reports whether the restart would run a config that has not been validated.
func (w *worker) editedSinceValidation() bool { return !w.ApplyConfig && w.fileHash() != w.ConfigHash }

// Validate returns why the gateway would not start on its config file as that is
// now. An error means that it could not find out.
func (m *Manager) Validate(ctx context.Context, g Gateway) ([]record.Objection, error) {
	v, err := m.validateFile(ctx, g, g.ConfigFile())
	return v.objections, err
}

// validation is the verdict on the config with this hash.
type validation struct {
	hash       string
	objections []record.Objection
	// remembered means that the validator was not run, since the gateway has accepted the very same setup before.
	remembered bool
}

// validateFile judges the config at path. Those who ask about the same setup at the same time share one run of the validator.
func (m *Manager) validateFile(ctx context.Context, g Gateway, path string) (validation, error) {
	const tries = 3
	for range tries {
		before, err := configs.Read(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // whether it may be missing is for the validator to say
			return validation{}, err
		}
		setup := g.Setup(before.Data)
		validate, remembered := g.Validate, m.history.IsValid(ctx, setup)
		if remembered {
			validate = g.Recheck
		}
		found, err, _ := m.validations.Do(fmt.Sprint(before.Hash, setup), func() (any, error) { return validate(ctx, path) })
		if configs.Hash(path) != before.Hash {
			continue
		}
		v := validation{before.Hash, found.([]record.Objection), remembered}
		if err == nil && len(v.objections) == 0 && !remembered && g.Setup(before.Data) == setup {
			m.opts.LogError("remember a validation", m.history.MarkValid(ctx, setup))
		}
		return v, err
	}
	return validation{}, fmt.Errorf("%s keeps changing while it is validated; try again when it is written", path)
}
