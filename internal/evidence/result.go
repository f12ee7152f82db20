package evidence

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/record"
)

// ResultSize is how much of the end of a job's stdout is read for its result.
const ResultSize = 4 << 20

// notANumber is what Python writes for such a number, though it is no JSON.
var notANumber = pattern.New(`([:,\[]\s*)(?:NaN|-?Infinity)\b`)

// Result is what a job's final JSON says.
type Result struct {
	// Text is the start of its answer, or of its error. Whole is all of that.
	Text, Whole string
	// FromAgent says that stdout was an agent's events, which quote whatever its tools saw.
	FromAgent bool
	fault     Diagnosis // zero when the result is usable
	// denied lists the tools that the agent was refused. It may have found another way.
	denied []string
	// idle marks an agent that did nothing which left a trace.
	idle bool
}

// ReadResult reads the result at the end of a job's stdout. Its stderr can tell that it crashed midway.
func ReadResult(stdout []byte, stderr string, own []config.Pattern) Result {
	if bytes.ContainsRune(stdout, '\x1b') {
		stdout = colourCodes().ReplaceAllFunc(stdout, func([]byte) []byte { return nil })
	}
	r := readResult(stdout, stderr)
	if r.fault.Cause == record.CauseEmptyResult && (bytes.Contains(stdout, []byte("NaN")) || bytes.Contains(stdout, []byte("Infinity"))) {
		r = readResult([]byte(notANumber().ReplaceAllString(string(stdout), "${1}null")), stderr)
	}
	r.Whole = r.Text
	r.Text, r.fault.Detail = truncate(r.Text), truncate(r.fault.Detail)
	if r.fault.Cause != "" {
		return r
	}
	if why, isError := OnlyError([]byte(r.Text), own); isError {
		r.fault = why
	}
	return r
}

func readResult(stdout []byte, stderr string) Result {
	var agent agentRun
	var last []byte
	rest, complete := scanValues(stdout, func(value []byte) {
		last = value
		agent.add(value)
	})
	if crash := findCrash(string(rest)); last != nil && crash != "" && !agent.ended {
		return reportedError(crash)
	}
	switch {
	case !complete:
		return unusable("its JSON result is cut off, malformed or longer than 4 MiB")
	case last == nil:
		return unusable("it printed no JSON result")
	case agent.ended:
		agent.result.FromAgent = true
		return agent.result
	case agent.begun:
		r := unusable("its events end without a final result")
		r.Text, r.FromAgent = agent.lastError, true
		return r
	case bytes.HasPrefix(last, []byte("[")):
		return listResult(last)
	}
	return reportResult(last, stderr)
}

// Failure is the error that the result tells of, in words. It is empty if there is none.
func (r Result) Failure() string {
	if r.fault.Cause == "" {
		return ""
	}
	return unwrapJSON(r.Text)
}

// Findings returns that of expect.json, and then the run's others. It comes first, since a failure that it tells of explains the rest.
func (r Result) Findings(others Findings) Findings {
	others = slices.Clone(others)
	if len(r.denied) > 0 || r.idle { // such an agent's own words show no work, wherever they are kept
		for i, f := range others {
			others[i].Weak = f.Weak || f.Kind == record.EvidenceContains || f.Kind == record.EvidenceFile && r.repeatedIn(f.Path)
		}
	}
	return slices.Insert(others, 0, r.finding(others))
}

// repeatedIn reports whether a file has nothing but the agent's answer, or its events.
func (r Result) repeatedIn(path string) bool {
	content, _ := startOfContent(path, 0)
	var events agentRun
	scanValues(content, events.add)
	return events.begun || events.ended || len(content) > 0 && strings.HasPrefix(r.Text, strings.TrimSpace(string(content)))
}

func (r Result) finding(others Findings) Finding {
	const kind = record.EvidenceJSON
	denial := "it was denied tools: " + strings.Join(r.denied, ", ")
	switch {
	case len(r.denied) > 0 && (r.fault.Cause != "" || !others.ProveWork()):
		return Unmet(kind, "", Diagnosis{Cause: record.CausePermission, Detail: denial, Fix: fixDenied})
	case r.fault.Cause != "":
		return Unmet(kind, "", r.fault)
	case len(r.denied) > 0:
		return Met(kind, "", denial+"; it found another way")
	case r.idle:
		f := Met(kind, "", "it answered, but shows no command that it ran")
		f.Weak = true
		return f
	}
	return Met(kind, "", "it printed a usable result")
}

func answerResult(text string) Result {
	if strings.TrimSpace(text) == "" {
		return unusable("its JSON result is empty")
	}
	return Result{Text: text}
}

func reportedError(text string) Result {
	detail := "its result holds an error: " + cmp.Or(unwrapJSON(text), "it gives no reason")
	return Result{Text: text, fault: Diagnosis{Cause: record.CauseErrorResult, Detail: detail}}
}

func unusable(detail string) Result {
	return Result{fault: Diagnosis{Cause: record.CauseEmptyResult, Detail: detail}}
}
