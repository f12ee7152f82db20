package evidence

import (
	"bytes"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/record"
)

// The longest text that can be nothing but an error, in bytes: in words, and as a JSON result or a traceback.
const (
	longestError  = 1 << 10
	longestResult = 16 << 10
)

// An error stands alone on its line when only the name of its source or the
// subject of its sentence comes before it, and a new clause after it.
var (
	beforeError = pattern.New(`(?i)^(?:\[[^\]]*\] *|\d[\d:.TZ+/-]+ |[\w./~-]+:? ?\d*: ?|line \d+: |api error: (?:\d{3} )?|` +
		`unexpected status |exceeded retry limit, (?:last status: )?|[✗×⚠■]\S* )*` +
		`(?:you['’](?:ve|re) |you (?:have |are )?|your (?:workspace is )?|we['’]re currently |there['’]s an |` +
		`claude (?:ai )?|this |the |selected |[\w./-]*)$`)
	afterError = pattern.New(`^(?:$|[.!,|]|: ?[^\d ]| [·(—–-]| and (?:could|--)| to access)`)
	// An agent's command line begins each error of its provider with this.
	providerError = pattern.New(`^API Error\b`)
)

// OnlyError reports whether a short text is nothing but a known error, and names it. One that quotes an error is not.
func OnlyError(text []byte, own []config.Pattern) (Diagnosis, bool) {
	if len(text) > longestResult {
		return Diagnosis{}, false
	}
	lines := linesOf(string(text))
	switch {
	case len(lines) == 0:
		return Diagnosis{}, false
	case bytes.HasPrefix(text, []byte("{")):
		return errorResult(text, own)
	case strings.HasPrefix(lines[0], pythonTraceback) && crashLine.MatchString(lines[len(lines)-1]):
		return orKnown(Diagnosis{Cause: record.CauseErrorResult, Detail: lines[len(lines)-1]}, own), true
	case len(text) > longestError:
		return Diagnosis{}, false
	}
	all := slices.Concat(symptomLists(own)...)
	for _, line := range lines {
		if !providerError.MatchString(line) && !slices.ContainsFunc(all, func(s symptom) bool { return s.fills(line) }) {
			return Diagnosis{}, false
		}
	}
	return orKnown(Diagnosis{Cause: record.CauseErrorResult, Detail: inWords(strings.Join(lines, "\n"))}, own), true
}

func (s symptom) fills(line string) bool {
	at := s.text.FindStringIndex(line)
	return at != nil && beforeError.MatchString(line[:at[0]]) && afterError.MatchString(line[at[1]:])
}

// errorResult names the known error in a JSON result. Any other JSON may be a report's data.
func errorResult(text []byte, own []config.Pattern) (Diagnosis, bool) {
	r := readResult(text, "")
	if r.fault.Cause != record.CauseErrorResult {
		return Diagnosis{}, false
	}
	return Diagnose(own, r.Text)
}

// orKnown returns the known error in a diagnosis's own detail, if there is one.
func orKnown(general Diagnosis, own []config.Pattern) Diagnosis {
	if known, ok := Diagnose(own, general.Detail); ok {
		return known
	}
	return general
}
