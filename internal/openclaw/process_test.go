package openclaw_test

import (
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/openclaw"
)

func TestIsGateway(t *testing.T) {
	for line, want := range map[string]bool{
		"openclaw-gateway":                    true,
		"/usr/bin/openclaw gateway":           true,
		"openclaw --profile work gateway run": true,
		"/opt/node24 /x/node_modules/openclaw/dist/index.js gateway --port 18789": true,
		"openclaw gateway status":         false,
		"openclaw --profile gateway logs": false,
		"node /srv/app/index.js gateway":  false,
		"grep openclaw gateway":           false,
		"tail -f openclaw-gateway":        false,
		"":                                false,
	} {
		equal(t, line, openclaw.IsGateway(strings.Fields(line)), want)
	}
}

func TestIsUpdate(t *testing.T) {
	for line, want := range map[string]bool{
		"openclaw update": true, "openclaw-update": true, "/usr/bin/node /usr/local/bin/openclaw update --no-restart": true,
		"npm install -g openclaw@latest": true, "node /usr/lib/node_modules/npm/bin/npm-cli.js i -g openclaw": true,
		"pnpm add -g openclaw":   true,
		"openclaw update status": false, "openclaw plugins update": false, "openclaw gateway run": false, "openclaw-gateway": false,
		"node /usr/bin/openclaw update": true, "npm install openclaw-plugin": false,
		"npm install left-pad": false, "npm view openclaw": false, "grep openclaw update": false, "sh -c openclaw update": false, "": false,
	} {
		if got := openclaw.IsUpdate(strings.Fields(line)); got != want {
			t.Errorf("%q: %v", line, got)
		}
	}
}
