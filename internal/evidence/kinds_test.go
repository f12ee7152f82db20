package evidence

import (
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

func TestOnlyTheExpectedKindsAreGathered(t *testing.T) {
	search := func() Finding { return Contains("x", "its output", true) }
	check := func() Finding { return Met(record.EvidenceCheck, "", "") }
	tools, file := Findings{Met(record.EvidenceTools, "", "")}, Findings{Met(record.EvidenceFile, "f", "")}
	all := config.Expect{Contains: "x", Check: config.Command{"true"}, JSON: true}
	for want, run := range map[string]Run{
		"":                               {SearchOutput: search, RunCheck: check},
		"json tool_calls contains check": {Expect: all, Tools: tools, SearchOutput: search, RunCheck: check},
		"json contains":                  {Expect: all, SearchOutput: search},
		"file":                           {Expect: config.Expect{File: "f", Contains: "x"}, Files: file, SearchOutput: search},
	} {
		var kinds []string
		for _, f := range Gather(run) {
			kinds = append(kinds, string(f.Kind))
		}
		if got := strings.Join(kinds, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
