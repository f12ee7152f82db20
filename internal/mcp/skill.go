package mcp

import (
	_ "embed" // for skill
	"strings"
)

//go:embed SKILL.md
var skill string

// Skill returns the SKILL.md that teaches an agent to restart through clawsup.
// command is shell text that runs clawsup, whatever the agent's PATH.
func Skill(command string) string { return strings.ReplaceAll(skill, "@CLAWSUP@", command) }
