package openclaw_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
)

func TestSettingAToolServerKeepsTheOwnersComments(t *testing.T) {
	const saved = `{
  "gateway": {
    "url": "http://a//b",
    "port": 1
  },
  "agents": [
    {
      "id": "a"
    },
    {
      "id": "b"
    }
  ],
  "mcp": {}
}
`
	for name, tt := range map[string]struct{ before, want string }{
		"none": {`{gateway: {url: "http://a//b"}}`, saved},
		"some": {`// mine
{
  // the server
  gateway: {url: "http://a//b", /* why
     this one */ 'port': 1, // not 2
  },
  agents: [{id: "a"}, {
    // second
    id: "b"}],
  // about a key that goes
  gone: 1,
  // the end
}`, `// mine
{
  // the server
  "gateway": {
    "url": "http://a//b",
    /* why
     this one */
    "port": 1 // not 2
  },
  "agents": [
    {
      "id": "a"
    },
    {
      // second
      "id": "b"
    }
  ],
  "mcp": {}
}
// about a key that goes
// the end
`},
	} {
		t.Run(name, func(t *testing.T) {
			install, _ := withValidator(t, tt.before, `cat >"$OPENCLAW_CONFIG_PATH" <<'END'`+"\n"+saved+"END\n", openclaw.Hints{})
			must(t, install.SetToolServer(t.Context(), "clawsup", openclaw.ToolServer{Command: "clawsup"}))
			got, err := os.ReadFile(install.ConfigFile)
			must(t, err)
			equal(t, "the config", string(got), tt.want)
		})
	}
}

func TestATimeoutOfTheSetUpIsExplained(t *testing.T) {
	install, _ := withValidator(t, "{}", "sleep 600", openclaw.Hints{})
	ctx, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	err := install.SetToolServer(ctx, "clawsup", openclaw.ToolServer{Command: "clawsup"})
	for _, want := range []string{"timed out after 2m", "is unchanged", "try again"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}
