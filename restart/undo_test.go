package restart

import (
	"slices"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

// undo goes back to the default choice, and reports whether there was one.
func (f *fixture) undo() bool {
	choices, err := f.newManager().UndoChoices(f.t.Context(), f.gateway)
	check(f.t, err)
	n := slices.IndexFunc(choices, func(c record.UndoChoice) bool { return c.Default })
	if n >= 0 {
		f.ask(record.Request{ID: NewID(), Task: "undo", UndoTo: choices[n].ID})
	}
	return n >= 0
}

func TestUndoGoesBackToTheLastConfigThatWorked(t *testing.T) {
	for script, want := range map[string]string{
		"chat, live color=b, chat":                              "color=a",
		"chat, live color=b":                                    "color=a",
		"live color=b":                                          "color=a",
		"chat, live color=b, chat, live color=c, chat":          "color=b",
		"chat, live key=badkey, chat, live color=c key=badkey":  "color=a",
		"chat, live color=b, chat, live token=badtoken, reboot": "color=b",
	} {
		withFixture(t, script, func(t *testing.T, f *fixture) {
			f.prepare(script)
			replaced := readText(f.gateway.file)
			f.undo()
			r := f.stored()
			if r.State != record.RestartCompleted || f.gateway.config != agentConfig(want) || readText(r.KeptFiles[0]) != replaced {
				t.Errorf("%s, and it kept %q", f.summary(), r.KeptFiles)
			}
		})
	}
	withFixture(t, "with no other config", func(t *testing.T, f *fixture) {
		f.prepare("chat")
		if f.undo() {
			t.Errorf("got %s", f.summary())
		}
	})
	withFixture(t, "to an id that there is not", func(t *testing.T, f *fixture) {
		f.ask(record.Request{ID: "r", Task: "undo", UndoTo: "nothing"})
		if got, want := f.summary(), "refused: validate!; []; old"; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}
