package ops

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/automation"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// Forgotten is the result of `clawsup forget`.
type Forgotten struct {
	Job string `json:"job"`
}

// Forget retires a job that is no longer set to run. Its runs stay.
func (c Client) Forget(ctx context.Context, name string) (Forgotten, error) {
	if openclaw.CalledByAgent(os.Environ()) {
		return Forgotten{}, record.Refusal("only the owner can have a job forgotten, in a terminal")
	}
	return withConfigAndStore(ctx, c, func(cfg *config.Config, st *store.Store) (Forgotten, error) {
		defer c.NotifyDaemon(ctx)
		tracker, name := c.newLocal(cfg, st).Tracker(), recordedName(ctx, st, name)
		return Forgotten{name}, st.Update(ctx, func(tx *store.Tx) error { return forget(tx, tracker, cfg, name) })
	})
}

// recordedName returns the name of the one job that differs from typed only in letter case, or else typed.
func recordedName(ctx context.Context, st *store.Store, typed string) string {
	jobs, _ := st.JobSummaries(ctx) // the transaction reports a store that has failed
	var alike []string
	for _, job := range jobs {
		if strings.EqualFold(job.Job, typed) && !slices.Contains(alike, job.Job) {
			alike = append(alike, job.Job)
		}
	}
	if len(alike) == 1 {
		return alike[0]
	}
	return typed
}

// forget takes a name that two jobs share for clawsup's own, unless it is spelled as the gateway's.
func forget(tx *store.Tx, tracker incident.Tracker, cfg *config.Config, name string) error {
	own, ownErr := tx.JobSummary(tx.Context(), record.SourceClawsup, name)
	bare := strings.TrimSuffix(name, record.GatewayJobLabel(""))
	gateways, gatewaysErr := tx.JobSummary(tx.Context(), record.SourceGateway, bare)
	automations, err := tx.Automations(tx.Context())
	if err = errors.Join(ownErr, gatewaysErr, err); err != nil {
		return err
	}
	_, configured := cfg.Job(name)
	switch {
	case configured, cfg.HasInvalidJob(name):
		return record.Refusal(fmt.Sprintf("%q is still in config.toml; remove its entry, and clawsup forgets it by itself", name))
	case own.Runs > 0:
		return jobs.Forget(tx, tracker, name, time.Now())
	case gateways.Runs > 0, slices.ContainsFunc(automations, func(a record.Automation) bool { return a.Name == bare }):
		return automation.Forget(tx, tracker, bare, time.Now())
	}
	return fmt.Errorf("there is no job %q; `clawsup status` lists them", name)
}
