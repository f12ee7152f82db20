package automation

import (
	"fmt"
	"slices"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/pattern"
)

var (
	// shellNoise is what holds a shell's operators without being one: quoted text, and a redirection such as 2>&1.
	shellNoise = pattern.New(`'[^']*'|"(?:[^"\\]|\\.)*"|\\.|>&|&>`)
	// predicateCommand matches a command line that ends in a question, or in commands that depend on one. Exit code 1 answers "no".
	predicateCommand = pattern.New(`(?:^|[|;&(\n])\s*(?:sudo\s+)?(?:\S*/)?` +
		`(?:[efzp]?grep|rg|diff|cmp|test|\[\[?|git (?:diff|grep)|jq -e|which|command -v|pidof|ping|nc -z\w*|npm outdated)` +
		`\s[^|;&\n]*(?:&&[^;\n]*)?\s*$`)
	// statusCommand matches one that asks how a service is, and answers "not running" with an exit code of its own.
	statusCommand = pattern.New(`\bsystemctl\s[^|;&\n]*\b(?:is-[a-z-]+|status)\b[^|;&\n]*$`)
)

// reallyFailed reports whether a call failed, as opposed to answering a question with no.
func reallyFailed(call openclaw.ToolCall) bool {
	line := shellNoise().ReplaceAllString(call.Command, "_")
	answered := call.ExitCode == 1 && predicateCommand().MatchString(line) ||
		(call.ExitCode == 1 || call.ExitCode == 3) && statusCommand().MatchString(line)
	return call.Failed && !answered
}

// lastFailure returns a run's last call, and whether that failed. An earlier failure was dealt with.
func lastFailure(calls []openclaw.ToolCall) (openclaw.ToolCall, bool) {
	if len(calls) == 0 {
		return openclaw.ToolCall{}, false
	}
	last := calls[len(calls)-1]
	return last, reallyFailed(last)
}

// failureWithNoWork returns the last call that failed, and whether it and its like were all the work that the run tried.
// Reading its instructions or its memory beforehand is no work, and nor is telling someone.
func failureWithNoWork(calls []openclaw.ToolCall) (failure openclaw.ToolCall, found bool) {
	lookUps := []string{"read", "memory_search", "memory_get", "session_status", "tool_search", "tool_describe"}
	for _, call := range calls {
		looksUp := slices.Contains(lookUps, call.Name)
		switch {
		case call.Name == "message", looksUp && (!found || call.Failed): // a note that is not there is no failure
		case reallyFailed(call):
			failure, found = call, true
		default:
			return openclaw.ToolCall{}, false
		}
	}
	return failure, found
}

func describeFailure(call openclaw.ToolCall) string {
	if call.ExitCode != 0 {
		return fmt.Sprintf("its last command exited %d", call.ExitCode)
	}
	return "its last call, of " + call.Name + ", failed"
}
