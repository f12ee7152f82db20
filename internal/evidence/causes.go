package evidence

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/record"
)

// The fixes that an exit code can call for too.
const (
	FixPath       = "Give the program's full path, or run `clawsup install` again from a shell that finds it."
	FixPermission = "Give the job's user access to it. On macOS, check Full Disk Access too."
)

const (
	fixAuth = "Log in again as the user that runs the job (`claude` and /login, or `codex login`), " +
		"and check that the job has that user's HOME."
	fixLimit     = "Wait until the limit resets, or move the job to another time or account."
	fixBilling   = "Add credit to the account, or raise its spending cap."
	fixTransient = "Run the job again later. With retries in its entry, clawsup would do that for you."
	fixDenied    = "Allow those tools for unattended runs, for example with --allowedTools."
	fixSandbox   = "Let the job write there without asking. For Codex, pass --sandbox workspace-write."

	// searchSize is how much of the end of a text is searched for known errors, in bytes.
	searchSize = 16 << 10
	// longLine is the length past which a line is shown from its error on.
	longLine = 300
)

type errorPattern struct {
	cause  record.Cause
	text   *regexp.Regexp // for a missing program, its groups capture the name
	fix    string
	custom bool // it is from the config
}

// knownErrors are tried in order. They are compiled on first use, which a good run seldom pays for.
var knownErrors = sync.OnceValue(func() []errorPattern {
	known := func(cause record.Cause, fix string, texts ...string) errorPattern {
		return errorPattern{cause: cause, fix: fix, text: regexp.MustCompile("(?i)" + strings.Join(texts, "|"))}
	}
	return []errorPattern{
		known(record.CauseTransient, fixTransient, `not your usage limit`),
		known(record.CauseUsageLimit, fixLimit, `hit your (?:\S+ ){0,2}limit`, `out of (?:extra usage|usage credits)`,
			`usage.limit.(?:has been )?reached`, `reached your (?:\S+ ){0,2}usage limits?`),
		known(record.CauseBilling, fixBilling, `credit balance is too low`, `out of credits`, `hit your spend cap`,
			`insufficient_quota`, `quota exceeded\. check your plan(?: and billing details)?`, `exceeded your current quota`),
		known(record.CauseAuth, fixAuth, `not logged in`, `please run /login`, `(?:invalid|incorrect) api key(?: provided)?`,
			`failed to authenticate`, `authentication_(?:error|failed)`, `invalid authentication credentials`,
			`oauth (?:token|session) (?:has )?(?:expired|revoked)`, `organization has been disabled`,
			`access token could not be refreshed`, `failed to refresh token`, `401 unauthorized`, `api error: 40[13]\b`),
		known(record.CauseSetup, "Set that variable in the job's env.", `missing environment variable`),
		known(record.CauseSetup, "Set the job's dir to a Git repository, or pass --skip-git-repo-check.", `not inside a trusted directory`),
		known(record.CauseSetup, "Correct the model's name, or choose one that the account may use.",
			`issue with the selected model`, `model \S+ does not exist(?: or you do not have access to it)?`, `model_not_found`),
		known(record.CausePath, FixPath, `command not found: (\S+)`, `([^\s:]+): command not found(?:$|[^:])`,
			`(?:sh|: \d+|exec): ([^\s:]+): not found`, `\benv: ['‘]?([^\s:'’]+)['’]?: no such file(?: or directory)?`,
			`([^\s:]+): bad interpreter`, `spawn (\S+) ENOENT`, `"([^"]+)": executable file not found`),
		known(record.CausePermission, fixSandbox, `read-only file system`, `approval is not supported in exec mode`),
		known(record.CausePermission, FixPermission, `permission denied`, `operation not permitted`, `\bEACCES\b`),
		known(record.CauseTransient, fixTransient, `529 overloaded`, `overloaded_error`, `request rejected \(429\)`,
			`429 too many requests`, `rate_limit_error`, `api error: (?:429|5\d\d|connection (?:refused|error))\b`,
			`(?:unexpected|last) status:? 5\d\d\b`, `request timed out`, `unable to connect to api`, `experiencing high demand`,
			`model is at capacity`, `connection failed: error sending request`, `stream disconnected before completion`),
	}
})

// patternLists returns the owner's patterns, and then the known errors.
func patternLists(own []config.Pattern) [][]errorPattern {
	var first []errorPattern
	for _, p := range own {
		if re, err := regexp.Compile("(?i)" + p.Match); err == nil {
			first = append(first, errorPattern{cause: record.Cause(p.Cause), text: re, fix: p.Fix, custom: true})
		}
	}
	return [][]errorPattern{first, knownErrors()}
}

// Diagnose looks for a known error in texts, from the last line of each up. The
// job's own patterns come first. Use it only on a run that failed or lacks
// evidence: a good report can quote any of these errors.
func Diagnose(own []config.Pattern, texts ...string) (Diagnosis, bool) {
	var lines []string
	for _, text := range texts {
		lines = append(lines, linesFromEnd(text)...)
	}
	for _, list := range patternLists(own) {
		for _, line := range lines {
			for _, s := range list {
				if s.text.MatchString(line) {
					return s.explain(line), true
				}
			}
		}
	}
	return Diagnosis{}, false
}

// PreferKnown returns the known error in texts, or general if they have none.
func PreferKnown(general Diagnosis, own []config.Pattern, texts ...string) Diagnosis {
	if known, ok := Diagnose(own, texts...); ok {
		return known
	}
	return general
}

// linesFromEnd returns the last lines of text, from the last up.
func linesFromEnd(text string) (lines []string) {
	for size := 0; text != "" && size < searchSize; {
		start := strings.LastIndexAny(text, "\r\n")
		line := strings.TrimSpace(colourCodes().ReplaceAllString(text[start+1:], ""))
		if line != "" && len(line) < 16*searchSize { // a longer one is data, and would take seconds to search
			lines = append(lines, line)
		}
		size += len(text) - start
		text = text[:max(start, 0)]
	}
	return lines
}

func (s errorPattern) explain(line string) Diagnosis {
	d := Diagnosis{Cause: s.cause, Detail: unwrapJSON(line), Fix: s.fix}
	if at := s.text.FindStringIndex(d.Detail); at != nil && at[1] > longLine {
		d.Detail = d.Detail[at[0]:]
	}
	switch {
	case s.cause == record.CauseUsageLimit:
		d.Resets = resetTime(line)
		if d.Resets != "" {
			d.Fix = strings.Replace(d.Fix, "resets,", "resets ("+d.Resets+"),", 1)
		}
	case s.cause == record.CausePath && !s.custom:
		d.Detail = fmt.Sprintf("cannot find the program %q", cmp.Or(s.text.FindStringSubmatch(line)[1:]...))
	}
	return d
}

var (
	colourCodes = pattern.New("\x1b\\[[0-9;]*m")
	resetStamp  = pattern.New(`(?:\||resets_at\\?": ?)(\d{10})\b`)
	resetWords  = pattern.New(`(?i)(?:resets(?: at)?|reset at|try again at|regain access on) ([^"\\.\r]{1,60})`)
)

// resetTime keeps the provider's own words for a time of day, since they may name no zone.
func resetTime(line string) string {
	if m := resetStamp().FindStringSubmatch(line); m != nil {
		unix, _ := strconv.ParseInt(m[1], 10, 64)
		return time.Unix(unix, 0).UTC().Format(time.RFC3339)
	}
	if m := resetWords().FindStringSubmatch(line); m != nil {
		return strings.TrimSpace(m[1])
	}
	return ""
}

// cleanLines returns the lines of text that are not blank, without their colour and margins.
func cleanLines(text string) []string {
	lines := strings.FieldsFunc(colourCodes().ReplaceAllString(text, ""), func(r rune) bool { return r == '\r' || r == '\n' })
	for i, line := range lines {
		lines[i] = strings.Trim(strings.ReplaceAll(line, "\u00a0", " "), blankBytes)
	}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}
