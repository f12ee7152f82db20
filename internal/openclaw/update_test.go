package openclaw

import (
	"strings"
	"testing"
)

func TestIsUpdate(t *testing.T) {
	for line, want := range map[string]bool{
		"openclaw update": true, "openclaw-update": true, "/usr/bin/node /usr/local/bin/openclaw update --no-restart": true,
		"npm install -g openclaw@latest": true, "node /usr/lib/node_modules/npm/bin/npm-cli.js i -g openclaw": true, "pnpm add -g openclaw": true,
		"openclaw update status": false, "openclaw plugins update": false, "openclaw gateway run": false, "openclaw-gateway": false,
		"node /usr/bin/openclaw update": true, "npm install openclaw-plugin": false,
		"npm install left-pad": false, "npm view openclaw": false, "grep openclaw update": false, "sh -c openclaw update": false, "": false,
	} {
		if got := IsUpdate(strings.Fields(line)); got != want {
			t.Errorf("%q: %v", line, got)
		}
	}
}
