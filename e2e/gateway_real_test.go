package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

const (
	rigEnv = "CLAWSUP_RIG"

	currentOpenClaw = "2026.9.6"
	olderOpenClaw   = "2026.5.7"
)

func rigDir() string { return cmp.Or(os.Getenv(rigEnv), "/opt/clawsup-rig") }

// realGateway is OpenClaw itself, talking to a stub model and a stub Telegram.
type realGateway struct {
	gateway
	model *stubModel
	chat  *stubChat
}

// installRealGateway sets up a stock OpenClaw as its owner would: a systemd
// service that is ready, and whose main conversation has the owner's chat.
func installRealGateway(h *home) *realGateway {
	h.t.Helper()
	g := newRealGateway(h, currentOpenClaw)
	g.install()
	g.greet()
	return g
}

// newRealGateway writes OpenClaw's config and puts it on h's PATH. It starts nothing.
func newRealGateway(h *home, version string) *realGateway {
	t := h.t
	t.Helper()
	needSandbox(t)
	rig := rigDir()
	node, bin := filepath.Join(rig, "node", "bin"), filepath.Join(rig, "openclaw-"+version, "node_modules", ".bin")
	g := &realGateway{
		gateway: gateway{t: t, home: h, program: filepath.Join(bin, "openclaw"), config: h.path(".openclaw", "openclaw.json"), port: 18789},
		model:   newStubModel(t),
		chat:    newStubChat(t),
	}
	for _, program := range []string{filepath.Join(node, "node"), g.program} {
		if _, err := os.Stat(program); err != nil {
			skipUnlessCI(t, "OpenClaw %s is not installed (%v): run e2e/install-rig.sh %[1]s", version, err)
		}
	}
	offline := []string{"OPENCLAW_DISABLE_BONJOUR=1", "OPENCLAW_NO_AUTO_UPDATE=1", "OPENCLAW_OFFLINE=1"}
	systemctl(t, append([]string{"set-environment"}, offline...)...)
	h.env = append(append(h.env, offline...), "PATH="+node+":"+bin+":"+os.Getenv("PATH"))

	writeFile(t, g.config, fmt.Sprintf(realConfig, gatewayToken, g.model.url, g.chat.url, ownerChat, guestChat, apiKey, botToken))
	if version == olderOpenClaw {
		g.edit("models.pricing.enabled", false)
	} else {
		g.edit("models.catalogRefresh.enabled", false)
	}
	return g
}

// install makes the gateway a systemd service with OpenClaw's own installer, and waits until it is ready.
func (g *realGateway) install() {
	g.t.Helper()
	g.openclaw("gateway", "install").exits(0)
	g.waitReady()
}

// greet has the owner write to the agent, and waits for the answer.
func (g *realGateway) greet() {
	g.t.Helper()
	g.chat.write(ownerChat, "hello @@say:Good morning@@")
	g.chat.await(g.t, "Good morning")
}

// realConfig turns the heartbeat off. It would take a turn at a random minute, and fail if a test's fault came just then.
const realConfig = `{
  "gateway": {"mode": "local", "port": 18789, "bind": "loopback", "auth": {"mode": "token", "token": %[1]q}},
  "update": {"checkOnStart": false},
  "models": {"providers": {"mock": {
    "baseUrl": %[2]q, "apiKey": %[6]q, "api": "openai-completions",
    "models": [
      {"id": "primary", "name": "primary", "contextWindow": 200000, "maxTokens": 4096},
      {"id": "backup", "name": "backup", "contextWindow": 200000, "maxTokens": 4096}
    ]
  }}},
  "agents": {"defaults": {"model": {"primary": "mock/primary"}, "skipBootstrap": true, "heartbeat": {"every": "0m"}}},
  "plugins": {"allow": ["telegram"], "slots": {"memory": "none"}},
  "commands": {"ownerAllowFrom": ["telegram:%[4]s"]},
  "channels": {"telegram": {
    "enabled": true, "botToken": %[7]q, "apiRoot": %[3]q,
    "dmPolicy": "allowlist", "allowFrom": [%[4]q, %[5]q], "streaming": {"mode": "off"}
  }},
  "logging": {"file": "~/gateway.jsonl"}
}`
