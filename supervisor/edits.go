package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
	"github.com/clawsup/clawsup/restart"
)

// applyPatience is how long after an edit the gateway is asked whether it has applied it.
const applyPatience = time.Minute

// vetLimit covers a validator that takes its two minutes on each of three tries.
const vetLimit = 10 * time.Minute

// edit is one version of the gateway's config file under one generation of the gateway.
type edit struct {
	stamp    regular.Stamp
	servedAt time.Time

	seenAt, askAt time.Time
	// running means that the gateway is known to run it, since runningAt, and proven that this is recorded.
	runningAt time.Time
	proven    bool
	vetted    bool
}

// vetEdits keeps each config that the gateway is seen to run, and warns of what would make its next restart fail.
// It starts the validator only for a file that the gateway is not running.
func (c *checkup) vetEdits(ctx context.Context, h *heartbeat) error {
	var e edit
	complete := false // the gateway's program was there when last looked for
	for {
		v, changed := c.verdict.watch()
		if found := c.gateway.get().Gateway; found != nil && !v.servedAt.IsZero() {
			g := guarded{Gateway: found}
			if missing := g.missing(); !complete || len(missing) > 0 {
				complete = len(missing) == 0
				report := incident.Report{Subject: subjectGateway, Detail: restart.Objections(missing)}
				c.reportUnlessPaused(ctx, incident.ProgramMissing, !complete, report)
			}
			if now := regular.StampOf(g.ConfigFile()); now != e.stamp || !v.servedAt.Equal(e.servedAt) {
				e = edit{stamp: now, servedAt: v.servedAt, seenAt: time.Now()}
			}
			if g.ConfigFile() != "" {
				h.allow(vetLimit + g.Config.ProbeTimeout.Duration)
				c.vet(ctx, g, v, &e, complete)
			}
		}
		if !h.rest(ctx, fileTick, changed) {
			return nil
		}
	}
}

func (c *checkup) vet(ctx context.Context, g guarded, v verdict, e *edit, canValidate bool) {
	if c.restarts.Progress().Acting || time.Since(v.servedAt) < g.Config.Settle.Duration && !c.inherited(v) {
		return
	}
	age := time.Since(e.seenAt)
	switch {
	case e.runningAt.IsZero() && age < applyPatience && !time.Now().Before(e.askAt):
		e.askAt = time.Now().Add(age / 2)
		if c.restarts.NoteRunning(ctx, g, v.sighting, false) {
			e.runningAt, e.vetted = time.Now(), true
			c.report(ctx, incident.ConfigInvalid, false, incident.Report{Subject: subjectGateway})
		}
	case !e.runningAt.IsZero() && !e.proven && time.Since(e.runningAt) >= provenAfter:
		e.proven = true
		c.restarts.NoteRunning(ctx, g, v.sighting, true)
	}
	// An editor gets a moment to finish writing, and the gateway to apply it.
	if e.vetted || !canValidate || age < fileTick || v.state == record.GatewayPaused {
		return
	}
	if found, _ := c.relocate(ctx); found != nil { // the last one stands if this fails
		g.Gateway = found
	}
	objections, err := c.restarts.Validate(ctx, g)
	if e.vetted = true; errors.Is(err, errors.ErrUnsupported) || ctx.Err() != nil {
		return
	}
	if c.fault("validate the gateway's config", err); err != nil && restart.ConfigHash(g) == "" {
		objections = []record.Objection{{Message: err.Error()}}
	} else if err != nil {
		return
	}
	if len(objections) > 0 {
		e.seenAt = e.seenAt.Add(-applyPatience) // it will not be applied
	}
	// An edit that sets off a restart, or has been replaced already, is no longer a warning.
	overtaken := regular.StampOf(g.ConfigFile()) != e.stamp || !c.verdict.get().servedAt.Equal(e.servedAt)
	if len(objections) > 0 && (overtaken || !g.Probe(ctx).Answer.Serving()) {
		e.vetted = false
		return
	}
	report := incident.Report{Subject: subjectGateway}
	if len(objections) > 0 {
		report.Detail, report.Action = g.ConfigFile()+":\n"+restart.Objections(objections), "has not changed the file"
	}
	e.vetted = c.reportUnlessPaused(ctx, incident.ConfigInvalid, len(objections) > 0, report)
}

// inherited reports whether the gateway was serving when the daemon first looked.
func (c *checkup) inherited(v verdict) bool { return v.servedAt.Sub(c.started) < time.Second }
