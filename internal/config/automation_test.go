package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestAutomationMistakesNameTheLineAndTheFix(t *testing.T) {
	for lines, want := range map[string]string{
		"name = ' '":                             "is empty",
		"name = 'a'\n[[automation]]\nname = 'A'": "duplicate of the name on line 2",
		"name = 'a'\nmin_tool_call = 1":          "min_tool_calls",
		"name = 'a'\nmin_tool_calls = -1":        "cannot be negative",
		"name = 'a'\nhold_exit_codes = [0]":      "use codes from 1",
		"name = 'a'\nexpect.model = 'gpt'":       "a provider and a model",
		"name = 'a'\nexpect.runtime = ''":        "write a runtime",
		"name = 'a'\nexpect.file = '~/{day}.md'": "the only one is {date}",
		"name = 'a'\nexpect.json = true":         "json",
		"name = 'a'\n[gateway]\nkind = 'none'":   "make it a [[job]]",
	} {
		_, err := Parse("config.toml", []byte("[[automation]]\n"+lines))
		if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, "config.toml, line ") {
			t.Errorf("%q gave %v, want %q", lines, err, want)
		}
	}
}

func TestAutomationByIDWinsOverOneByName(t *testing.T) {
	cfg := parse(t, "[[automation]]\nname = 'Brief'\nmin_tool_calls = 1\n[[automation]]\nname = 'id2'\nmin_tool_calls = 2")
	calls := func(id, name string) int { return cfg.Automation(id, name).MinToolCalls }
	if got := fmt.Sprint(calls("id1", "brief"), calls("id2", "brief"), calls("id3", "other")); got != "1 2 0" {
		t.Errorf("got %s", got)
	}
}
