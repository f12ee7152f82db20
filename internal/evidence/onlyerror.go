package evidence

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/record"
)

// The longest text that can be nothing but an error, in bytes: in words, and as a JSON result or a traceback.
const (
	maxErrorSize  = 1 << 10
	maxResultSize = 16 << 10
)

// An error stands alone on its line when only the name of its source or the
// subject of its sentence comes before it, and a new clause after it.
var (
	beforeError = pattern.New(`(?i)^(?:\[[^\]]*\] *|\d[\d:.TZ+/-]+ |[\w./~-]+:? ?\d*: ?|line \d+: |api error: (?:\d{3} )?|` +
		`unexpected status |exceeded retry limit, (?:last status: )?|[✗×⚠■]\S* )*` +
		`(?:you['’](?:ve|re) |you (?:have |are )?|your (?:workspace is )?|we['’]re currently |there['’]s an |` +
		`claude (?:ai )?|this |the |selected |[\w./-]*)$`)
	afterError = pattern.New(`^(?:$|[.!,|]|: ?[^\d ]| [·(—–-]| and (?:could|--)| to access)`)
	// namedError begins each error of an agent's provider, and each of curl's.
	namedError = pattern.New(`^(?:API Error\b|curl: \(\d+\) )`)
	// leadingTime is a time as date(1) or a logger writes it.
	leadingTime = pattern.New(`^(?:[A-Z][a-z]{2},? +){0,2}[\d /-]*(?:[A-Z][a-z]{2} \d{4} )?T?\d\d:\d\d[\d.,:Z+-]*` +
		`(?: [AP]M)?(?: [A-Z]{2,4}[CT]| [+-]\d+)?(?: \d{4})?(?:[: ]+|$)`)
	// Node begins an uncaught error with its place, and ends it with its own version.
	nodeCrash = pattern.New(`^\S+:\d+\n(?s:.*)\nNode\.js v[\d.]+$`)
)

// OnlyError reports whether a short text is nothing but a known error, and names it. One that quotes an error is not.
func OnlyError(text []byte, own []config.Pattern) (Diagnosis, bool) {
	if len(text) > maxResultSize {
		return Diagnosis{}, false
	}
	lines := cleanLines(string(text))
	for i, line := range lines {
		lines[i] = line[len(leadingTime().FindString(line)):]
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	whole := strings.Join(lines, "\n")
	named := func(detail string) Diagnosis {
		return PreferKnown(Diagnosis{Cause: record.CauseErrorResult, Detail: detail}, own, detail)
	}
	switch {
	case whole == "":
		return Diagnosis{}, false
	case bytes.HasPrefix(text, []byte("{")):
		return errorResult(text, own)
	case strings.HasPrefix(whole, pythonTraceback) && crashLine().MatchString(lines[len(lines)-1]),
		strings.HasPrefix(whole, "panic: ") && strings.Contains(whole, "\ngoroutine "),
		nodeCrash().MatchString(whole):
		return named(cmp.Or(findCrash(whole), "Node crashed")), true
	case len(text) > maxErrorSize:
		return Diagnosis{}, false
	}
	all := slices.Concat(patternLists(own)...)
	for _, line := range lines {
		if !namedError().MatchString(line) && !slices.ContainsFunc(all, func(s errorPattern) bool { return s.isWholeLine(line) }) {
			return Diagnosis{}, false
		}
	}
	return named(unwrapJSON(whole)), true
}

func (s errorPattern) isWholeLine(line string) bool {
	at := s.text.FindStringIndex(line)
	return at != nil && beforeError().MatchString(line[:at[0]]) && afterError().MatchString(line[at[1]:])
}

// errorResult names the error in a JSON result, if that is a known one or is all that it has. Any other may be a report's data.
func errorResult(text []byte, own []config.Pattern) (Diagnosis, bool) {
	r := readResult(text, "")
	if r.fault.Cause != record.CauseErrorResult {
		return Diagnosis{}, false
	}
	if known, ok := Diagnose(own, r.Text); ok {
		return known, true
	}
	if len(cleanLines(string(text))) > 1 && !json.Valid(text) { // it is a log
		return Diagnosis{}, false
	}
	if !r.FromAgent && (!hasContent(readReport(text).Error) || carriesData(text)) {
		return Diagnosis{}, false
	}
	return Diagnosis{Cause: record.CauseErrorResult, Detail: r.Failure()}, true
}
