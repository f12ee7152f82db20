// Package evidence decides what proves work, for clawsup's jobs and the gateway's
// alike: a file, a ledger, a JSON result, a pattern or a check. It also names known errors.
//
// Its texts quote the job whole. The caller masks them, and then cuts them.
package evidence

import (
	"slices"

	"github.com/clawsup/clawsup/internal/record"
)

// Diagnosis names why a run went wrong.
type Diagnosis struct {
	Cause  record.Cause
	Detail string
	Fix    string
	Resets string // when a usage limit ends
}

// Finding is what came of one expectation.
type Finding struct {
	record.Evidence
	// Fault says why it is not met.
	Fault Diagnosis
	// Weak marks one that is met, but shows no work.
	Weak bool
	// Unchecked marks one that can no longer be checked, and so is neither met nor failed.
	Unchecked bool
}

// Findings are those of one run.
type Findings []Finding

// Met returns the finding of an expectation that is met.
func Met(kind record.EvidenceKind, path, detail string) Finding {
	return Finding{Evidence: record.Evidence{Kind: kind, Met: true, Path: path, Detail: detail}}
}

// Unmet returns the finding of an expectation that is not.
func Unmet(kind record.EvidenceKind, path string, why Diagnosis) Finding {
	return Finding{Evidence: record.Evidence{Kind: kind, Path: path, Detail: why.Detail}, Fault: why}
}

// Unchecked returns the finding of an expectation that can no longer be checked.
func Unchecked(kind record.EvidenceKind, path, why string) Finding {
	f := noOutput(kind, path, why)
	f.Unchecked = true
	return f
}

func noOutput(kind record.EvidenceKind, path, detail string) Finding {
	return Unmet(kind, path, Diagnosis{Cause: record.CauseNoOutput, Detail: detail})
}

// FirstUnmet returns the first finding that is not met.
func (all Findings) FirstUnmet() (Finding, bool) {
	i := slices.IndexFunc(all, func(f Finding) bool { return !f.Met })
	if i < 0 {
		return Finding{}, false
	}
	return all[i], true
}

// AllMet reports whether no finding is unmet.
func (all Findings) AllMet() bool {
	return !slices.ContainsFunc(all, func(f Finding) bool { return !f.Met })
}

// ProveWork reports whether all are met, and at least one shows work.
func (all Findings) ProveWork() bool {
	return all.AllMet() && slices.ContainsFunc(all, func(f Finding) bool { return !f.Weak })
}

// Records returns the findings as a run keeps them. tidy makes a detail fit to store.
func (all Findings) Records(tidy func(string) string) []record.Evidence {
	var records []record.Evidence
	for _, f := range all {
		f.Detail = tidy(f.Detail)
		records = append(records, f.Evidence)
	}
	return records
}
