package automation

import (
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/openclaw"
)

func TestAnAnswerOfNoIsNoFailure(t *testing.T) {
	for _, tt := range []struct {
		command string
		code    int
		failed  bool
	}{
		{"grep -E 'ERROR|WARN' app.log 2>&1", 1, false},
		{`journalctl -b | sudo /bin/grep -c "a;b"`, 1, false},
		{"cd ~/inbox\n[ -s new ] && cat new\n", 1, false},
		{"git diff --quiet", 1, false},
		{"ping -c1 nas", 1, false},
		{"systemctl --user is-active backup", 3, false},

		{"grep ERROR missing.log", 2, true},
		{"grep ERROR log; ./report", 1, true},
		{"grep ERROR log | ./report", 1, true},
		{"./fetch --label 'a | grep b'", 1, true},
		{"npm test ", 1, true},
		{"systemctl restart backup", 1, true},
		{"systemctl status nothing", 4, true},
	} {
		if got := reallyFailed(openclaw.ToolCall{Name: "exec", Command: tt.command, ExitCode: tt.code, Failed: true}); got != tt.failed {
			t.Errorf("%q exited %d: failed is %v", tt.command, tt.code, got)
		}
	}
}

func TestWhichRunsDidNoWork(t *testing.T) {
	// A name that ends in ! failed.
	for script, want := range map[string]bool{
		"exec!":              true,
		"exec! exec!":        true,
		"web_fetch!":         true,
		"read exec!":         true,
		"exec! message":      true,
		"read! exec! read!":  true,
		"":                   false,
		"read!":              false,
		"message!":           false,
		"exec! exec":         false,
		"exec! web_fetch":    false,
		"exec! read":         false,
		"exec exec!":         false,
		"web_search exec!":   false,
		"memory_get! browse": false,
	} {
		var calls []openclaw.ToolCall
		for word := range strings.FieldsSeq(script) {
			name, failed := strings.CutSuffix(word, "!")
			calls = append(calls, openclaw.ToolCall{Name: name, Failed: failed})
		}
		if _, got := failureWithNoWork(calls); got != want {
			t.Errorf("%q: got %v", script, got)
		}
	}
}
