package jobs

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
	"github.com/clawsup/clawsup/internal/record"
)

// Diagnosis names why a run went wrong.
type Diagnosis struct {
	Cause  record.Cause
	Detail string
	Fix    string
	Resets string // when a usage limit ends
}

const (
	fixAuth       = "Log in again as the user that runs the job (`claude` and /login, or `codex login`), and check that the job has that user's HOME."
	fixLimit      = "Wait until the limit resets, or move the job to another time or account."
	fixPath       = "Give the program's full path, or run `clawsup install` again from a shell that finds it."
	fixPermission = "Give the job's user access to it. On macOS, check Full Disk Access too."
	fixDenied     = "Allow those tools for unattended runs, for example with --allowedTools."
)

type symptom struct {
	cause record.Cause
	text  *regexp.Regexp // for a missing program, its groups capture the name
	fix   string
}

// symptoms are tried in order. They are compiled on first use, which a good run never pays for.
var symptoms = sync.OnceValue(func() []symptom {
	anyOf := func(texts ...string) *regexp.Regexp { return regexp.MustCompile("(?i)" + strings.Join(texts, "|")) }
	const fixTransient = "The provider was overloaded or out of reach. Run the job again later."
	return []symptom{
		{record.CauseTransient, anyOf(`not your usage limit`), fixTransient},
		{record.CauseUsageLimit, anyOf(`hit your (?:\S+ ){0,2}limit`, `out of extra usage`, `usage.limit.(?:has been )?reached`), fixLimit},
		{record.CauseBilling, anyOf(`credit balance is too low`, `out of credits`, `hit your spend cap`, `insufficient_quota`), "Add credit to the account, or raise its spending cap."},
		{record.CauseAuth, anyOf(`not logged in`, `please run /login`, `(?:invalid|incorrect) api key`, `failed to authenticate`, `authentication_(?:error|failed)`,
			`invalid authentication credentials`, `oauth (?:token|session) (?:has )?(?:expired|revoked)`, `organization has been disabled`,
			`access token could not be refreshed`, `failed to refresh token`, `401 unauthorized`), fixAuth},
		{record.CauseSetup, anyOf(`missing environment variable`), "Set that variable in the job's env."},
		{record.CauseSetup, anyOf(`not inside a trusted directory`), "Set the job's dir to a Git repository, or pass --skip-git-repo-check."},
		{record.CausePath, anyOf(`command not found: (\S+)`, `([^\s:]+): command not found(?:$|[^:])`, `(?:sh|: \d+|exec): ([^\s:]+): not found`,
			`\benv: ['‘]?([^\s:'’]+)['’]?: no such file`, `([^\s:]+): bad interpreter`, `spawn (\S+) ENOENT`, `"([^"]+)": executable file not found`), fixPath},
		{record.CausePermission, anyOf(`permission denied`, `operation not permitted`, `\bEACCES\b`), fixPermission},
		{record.CauseTransient, anyOf(`529 overloaded`, `overloaded_error`, `request rejected \(429\)`, `request timed out`, `unable to connect to api`), fixTransient},
	}
})

// Diagnose looks for a known error in text, from its last line up. The job's
// own patterns come first. Use it only on a run that failed or lacks evidence:
// a good report can quote any of these texts.
func Diagnose(text string, own []config.Pattern) (Diagnosis, bool) {
	var first []symptom
	for _, p := range own {
		if re, err := regexp.Compile("(?i)" + p.Match); err == nil {
			first = append(first, symptom{record.Cause(p.Cause), re, p.Fix})
		}
	}
	lines := strings.Split(text, "\n")
	for i, list := range [][]symptom{first, symptoms()} {
		for _, line := range slices.Backward(lines) {
			for _, s := range list {
				if found := s.text.FindStringSubmatch(line); found != nil {
					return s.explain(line, found, i > 0), true
				}
			}
		}
	}
	return Diagnosis{}, false
}

func (s symptom) explain(line string, found []string, builtIn bool) Diagnosis {
	d := Diagnosis{Cause: s.cause, Detail: line, Fix: s.fix}
	if len(line) > lineLength {
		d.Detail = line[strings.Index(line, found[0]):]
	}
	switch {
	case s.cause == record.CauseUsageLimit:
		if d.Resets = resetTime(line); d.Resets != "" {
			d.Fix = strings.Replace(d.Fix, "resets,", "resets ("+d.Resets+"),", 1)
		}
	case s.cause == record.CausePath && builtIn:
		d.Detail = fmt.Sprintf("cannot find the program %q", cmp.Or(found[1:]...))
	}
	return d
}

// resetTime keeps the provider's own words for a time of day, since they may name no zone.
func resetTime(line string) string {
	if m := regexp.MustCompile(`(?:\||resets_at\\?": ?)(\d{10})\b`).FindStringSubmatch(line); m != nil {
		unix, _ := strconv.ParseInt(m[1], 10, 64)
		return time.Unix(unix, 0).UTC().Format(time.RFC3339)
	}
	if m := regexp.MustCompile(`(?i)(?:resets(?: at)?|reset at|try again at) ([^"\\.\r]{1,60})`).FindStringSubmatch(line); m != nil {
		return strings.TrimSpace(m[1])
	}
	return ""
}
