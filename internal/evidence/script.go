package evidence

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
)

const pythonTraceback = "Traceback (most recent call last)"

var (
	// crashLine is a line with which a program gives up: Python's, Node's, Go's, Rust's, Java's or a shell's.
	crashLine = pattern.New(`^(?:[\w.$]*(?:Error|Exception|Interrupt)(?: \[\w+\])?(?::|$)|(?i:error|fatal(?: error)?|panic): |` +
		`Exception in thread |thread '.*' .*panicked|Segmentation fault|Killed$|` +
		`\S+: (?:line )?\d+: \S+: (?:command )?not found$)`)
	failedWord = pattern.New(`(?i)^(?:err(?:or|ored)?|fail(?:s|ed|ure)?|fatal|critical|panic|exception|timeout|timed[ _-]?out|` +
		`aborted|cancell?ed|denied|unauthori[sz]ed|forbidden)[.!]?$`)
	goodWord    = pattern.New(`(?i)^(?:true|ok|success(?:ful)?|succeeded|done|completed?|finished|2\d\d)$`)
	startedWord = pattern.New(`(?i)^(?:start(?:ed|ing)?|begin|in[ _-]?progress)$`)
)

// scriptReport is a script's own JSON result. Its fields may be of any type.
type scriptReport struct {
	Type, Status, State, Level, Severity json.RawMessage
	OK, Success, Error, Errors, Result   json.RawMessage
	Step, Stage, Progress                json.RawMessage
	StatusCode, Code, Message, LevelName json.RawMessage
	ErrorMessage, ErrCode, Failed        json.RawMessage
	ExitCode                             json.RawMessage `json:"exit_code"`
	SnakeStatusCode                      json.RawMessage `json:"status_code"`
	IsError                              json.RawMessage `json:"is_error"`
}

func readReport(value []byte) (r scriptReport) {
	_ = json.Unmarshal(value, &r) // an item of a list need not be an object
	return r
}

// reportResult judges the object that a script printed last.
func reportResult(value []byte, stderr string) Result {
	r := readReport(value)
	if r.hasError() || r.failed() || hasContent(readReport(r.Result).Error) {
		return reportedError(messageOf(value))
	}
	if r.isProgress() {
		if crash := findCrash(stderr); crash != "" {
			return reportedError(crash)
		}
	}
	if startedWord().MatchString(textOf(r.Status)) && !r.claimsSuccess() {
		return unusable("its last JSON says only that it has started")
	}
	if result := textOf(r.Result); result != "" {
		return answerResult(result)
	}
	if r.Result != nil && !carriesData(value) && (string(r.Result) != "null" || !r.claimsSuccess()) {
		return answerResult("")
	}
	return answerResult(textOf(value))
}

// listResult judges the array that a script printed last. The status of one item among others may be the data that it reports.
func listResult(value []byte) Result {
	var failure []byte
	allFailed := true
	for _, item := range members(value) {
		r := readReport(item)
		if r.hasError() {
			return reportedError(messageOf(item))
		}
		failure, allFailed = item, allFailed && r.failed()
	}
	if failure != nil && allFailed {
		return reportedError(messageOf(failure))
	}
	return answerResult(textOf(value))
}

// hasError reports whether r has an error to tell. A number of errors is only a figure in a report that says it is good.
func (r scriptReport) hasError() bool {
	_, err := strconv.Atoi(string(r.Errors))
	counted := err == nil
	named := slices.ContainsFunc([]json.RawMessage{r.Error, r.IsError, r.ErrorMessage, r.ErrCode}, hasContent)
	return named || hasContent(r.Errors) && (!counted || !r.claimsSuccess())
}

func (r scriptReport) failed() bool {
	const errorLevel = 50 // as the loggers pino and bunyan number it
	level, _ := strconv.Atoi(string(r.Level))
	exitCode, _ := strconv.Atoi(string(r.ExitCode))
	return anyOf(isFalse, r.OK, r.Success, r.Status) || string(r.OK) == "0" || string(r.Success) == "0" ||
		string(r.Failed) == "true" || exitCode != 0 ||
		r.Message != nil && anyOf(isHTTPError, r.Code) ||
		anyOf(failedWord().MatchString, r.Type, r.Status, r.State, r.Level, r.LevelName, r.Severity, r.Result) ||
		anyOf(isHTTPError, r.Status, r.StatusCode, r.SnakeStatusCode) ||
		level == errorLevel || level == errorLevel+10
}

// claimsSuccess reports whether r says outright that all went well.
func (r scriptReport) claimsSuccess() bool {
	return anyOf(goodWord().MatchString, r.OK, r.Success, r.Status, r.State)
}

// isProgress reports whether r may be only a line of the script's log.
func (r scriptReport) isProgress() bool {
	isSet := func(text string) bool { return text != "" }
	return !r.claimsSuccess() && anyOf(isSet, r.Status, r.State, r.Level, r.Step, r.Stage, r.Progress)
}

func anyOf(test func(string) bool, values ...json.RawMessage) bool {
	return slices.ContainsFunc(values, func(value json.RawMessage) bool { return value != nil && test(textOf(value)) })
}

func isFalse(text string) bool { return strings.EqualFold(text, "false") }

func isHTTPError(text string) bool {
	digits, _, _ := strings.Cut(text, " ")
	status, _ := strconv.Atoi(digits)
	return status >= 400 && status < 600
}

// carriesData reports whether an object has something besides the envelope of a result.
func carriesData(value []byte) bool {
	envelope := []string{
		"result", "ok", "success", "status", "type", "error", "errors", "is_error", "code", "id", "jsonrpc", "session_id", "request_id",
	}
	for key, member := range members(value) {
		if !slices.Contains(envelope, strings.ToLower(key)) && textOf(member) != "" {
			return true
		}
	}
	return false
}

// findCrash returns the line with which a program gave up, if there is one near the end of text.
func findCrash(text string) string {
	lines := linesFromEnd(text)
	for _, line := range lines {
		if crashLine().MatchString(line) {
			return line
		}
	}
	if slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, pythonTraceback) }) {
		return lines[0]
	}
	return ""
}
