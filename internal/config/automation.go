package config

import (
	"cmp"
	"strings"
	"time"
)

// Automation is one [[automation]] entry: what is expected of one of the gateway's own cron jobs.
type Automation struct {
	// Name is the job's name in any letter case, or its id.
	Name          string           `toml:"name"`
	MinToolCalls  int              `toml:"min_tool_calls"`
	MinDuration   Duration         `toml:"min_duration"`
	HoldExitCodes []int            `toml:"hold_exit_codes"`
	Grace         Duration         `toml:"grace"`
	Expect        AutomationExpect `toml:"expect"`
}

// GraceOrDefault is the grace, or its default.
func (a Automation) GraceOrDefault() time.Duration { return cmp.Or(a.Grace.Duration, defaultGrace) }

// Matches reports whether the entry is for the job with that id and name.
func (a Automation) Matches(id, name string) bool {
	return a.Name == id || strings.EqualFold(a.Name, name)
}

// Automation returns the entry for a job. It is zero, and so expects nothing, when there is none.
func (cfg *Config) Automation(id, name string) Automation {
	var found Automation
	for _, a := range cfg.Automations {
		if a.Name == id || found.Name == "" && a.Matches(id, name) {
			found = a
		}
	}
	return found
}

func checkAutomations(c checker, entries []Automation, gateway Kind) {
	lines := map[string]int{} // by lower-case name
	for i := range entries {
		a := &entries[i]
		var err error
		a.Name, err = CleanName(a.Name)
		c := c.entry("automation", i, a.Name)
		if line, taken := lines[strings.ToLower(a.Name)]; taken {
			c.fail("name", "is a duplicate of the name on line %d; merge the two entries", line)
		} else if err == nil {
			lines[strings.ToLower(a.Name)] = c.line("name")
			if gateway != KindOpenClaw {
				c.fail("name", "needs an OpenClaw gateway, but gateway.kind is %q; remove the entry, or make it a [[job]]", gateway)
			}
		}
		c.failOn("name", err)
		if a.MinToolCalls < 0 {
			c.fail("min_tool_calls", "cannot be negative; use 0 to ask for none")
		}
		c.atLeast("grace", a.Grace, time.Second)
		c.failOn("hold_exit_codes", CheckHoldCodes(a.HoldExitCodes))
		a.Expect.check(c.table("expect"))
	}
}
