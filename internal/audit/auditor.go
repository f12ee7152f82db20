package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/store"
)

// Subject is the subject of the audit's own incidents.
const Subject = "audit"

// Auditor makes checkpoints under one config. Several may work on one home at once.
type Auditor struct {
	Home      config.Home
	Config    *config.Config
	Store     *store.Store
	Incidents incident.Tracker
	// Mask hides secrets. Every text of a report passes through it.
	Mask func(string) string
}

// Observation is what was seen of the machine just before an audit.
type Observation struct {
	Status record.Status
	Doctor []record.Finding
}

// Write makes a checkpoint, records it, and queues its summary. It is whole
// without its review, so a reviewer can neither delay nor lose it.
func (a Auditor) Write(ctx context.Context, observed Observation, trigger record.Trigger) (r Report, err error) {
	defer func() {
		if err != nil { // the store may be what has failed
			_ = a.Store.Update(ctx, func(tx *store.Tx) error { return tx.Count(record.NewSeries(record.SeriesAudits, "failed"), 1) })
		}
	}()
	archive, err := openArchive(ctx, a.Home)
	if err != nil {
		return Report{}, err
	}
	defer archive.close()
	previous := archive.latest()
	r, err = a.gather(ctx, observed, trigger, previous.At, time.Now().In(a.Config.Audit.Zone()))
	if err != nil {
		return Report{}, fmt.Errorf("cannot read the records: %w", err)
	}
	r = secret.MaskFields(r, a.Mask)
	r.compare(previous)
	// An added audit that has nothing new to say troubles neither the owner nor the reviewer.
	worthTelling := trigger != record.TriggerExtra || slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.New })
	if worthTelling && len(a.Config.Audit.Reviewer) > 0 {
		r.Review = &Review{State: ReviewUnfinished, Detail: "it has not answered yet, or clawsup was ended first"}
	}
	if err := archive.add(&r); err != nil {
		return Report{}, err
	}
	archive.prune(r, a.Config.Audit.Keep.Duration)
	return r, a.Store.Update(ctx, func(tx *store.Tx) error { return a.record(tx, r, worthTelling) })
}

func (a Auditor) record(tx *store.Tx, r Report, worthTelling bool) error {
	err := tx.EditAuditState(func(state *record.AuditState) {
		state.Cursor, state.Last = r.At, record.Checkpoint{
			ID: r.ID, At: r.At, Trigger: r.Trigger, Findings: len(r.Findings), Headline: r.headline(),
			Markdown: r.MarkdownFile, JSON: r.JSONFile,
		}
	})
	err = errors.Join(err, tx.Count(record.NewSeries(record.SeriesAudits, "ok"), 1))
	for _, code := range resolvedBy(r.Trigger) {
		err = errors.Join(err, a.Incidents.Resolve(tx, incident.Problem{Code: code}, Subject, "wrote a checkpoint", r.At))
	}
	summary := a.Config.Audit.Summary
	if worthTelling && (summary == config.SummaryAlways || summary == config.SummaryFindings && len(r.Findings) > 0) {
		text := r.summary(a.Incidents.Link(record.AuditPage(r.ID)))
		note := record.Note{ID: fmt.Sprint("audit-", r.At.UnixNano()), Kind: record.KindAudit, Text: text, CreatedAt: r.At}
		err = errors.Join(err, tx.Enqueue(notify.NewRoutes(a.Config).ToOwner(note)...))
	}
	return err
}
