package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/prose"
)

// Asking about a stored login makes the gateway ask its provider for the usage, so that is done once in many polls.
// The warning comes a day ahead.
const (
	loginPolls = 5
	// quietLoginPolls is for stored logins of which nothing is due.
	quietLoginPolls = 30
)

type loginCheck struct {
	*Monitor
	// servedAt tells which process was last asked.
	servedAt time.Time
	askedAt  time.Time
	// waitPolls is how many poll intervals to leave after askedAt.
	waitPolls int
}

// check keeps one incident for each provider whose login will end, or has, unless the owner renews it.
func (c *loginCheck) check(ctx context.Context, p poll, agents []openclaw.Agent) error {
	wait := time.Duration(c.waitPolls) * c.Config.Get().Gateway.PollInterval.Duration
	if time.Since(c.askedAt) < wait && p.servedAt.Equal(c.servedAt) {
		return nil
	}
	c.servedAt, c.askedAt, c.waitPolls = p.servedAt, time.Now(), loginPolls
	terms, askErr := p.client.LoginTerms(ctx, agents)
	warned, err := c.subjectsWith(ctx, incident.LoginExpiring)
	err = errors.Join(askErr, err)
	faults := loginFaults(terms, warned)
	c.syncUnlessPaused(ctx, incident.Snapshot{
		Code: incident.LoginExpiring.Code, Faults: faults,
		Keep: func(key incident.Key) bool {
			missing := func(t openclaw.LoginTerm) bool { return t.Provider == key.Subject && t.State == openclaw.LoginMissing }
			return err != nil || slices.ContainsFunc(terms, missing)
		},
	})
	if len(faults) == 0 && slices.ContainsFunc(terms, func(t openclaw.LoginTerm) bool { return t.Stored }) {
		c.waitPolls = quietLoginPolls
	}
	return err
}

// loginFaults leaves out a login that the gateway may refresh, unless its provider is among those warned of:
// that login has shown, while it had hours left, that it cannot be refreshed.
func loginFaults(terms []openclaw.LoginTerm, warned []string) (faults []incident.Fault) {
	for _, t := range terms {
		ending := t.State == openclaw.LoginExpiring || t.State == openclaw.LoginExpired
		if ending && (!t.MayRefresh || slices.Contains(warned, t.Provider)) {
			report := incident.Report{Subject: t.Provider, State: string(t.State), Detail: describeLogin(t), Fix: loginFix(t)}
			faults = append(faults, incident.Fault{Problem: incident.LoginExpiring, Report: report})
		}
	}
	return faults
}

func describeLogin(t openclaw.LoginTerm) string {
	switch {
	case t.State == openclaw.LoginExpired:
		return fmt.Sprintf("The login to %s has expired, so turns that need it will fail.", t.Provider)
	case t.EndsAt.IsZero():
		return fmt.Sprintf("The login to %s expires within a day, and the gateway cannot renew it.", t.Provider)
	}
	return fmt.Sprintf("The login to %s expires on %s, and the gateway cannot renew it.", t.Provider, prose.DateTime(t.EndsAt))
}

func loginFix(t openclaw.LoginTerm) string {
	auth, flags := "openclaw models auth", "--provider "+prose.ShellQuote(t.Provider)
	if t.Agent != "" {
		auth += " --agent " + prose.ShellQuote(t.Agent)
	}
	renew := fmt.Sprintf("Run `%s login %s`.", auth, flags)
	if t.Profile == "" {
		return renew
	}
	profile := prose.ShellQuote(t.Profile)
	if t.Pasted {
		renew = fmt.Sprintf("Get a new token, and give it to `%s paste-token %s --profile-id %s`.", auth, flags, profile)
	}
	return fmt.Sprintf("%s If you no longer use it, run `%s logout %s`.", renew, auth, profile)
}
