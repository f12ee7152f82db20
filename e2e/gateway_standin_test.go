package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/standin"
)

const (
	// standinProgram is where the stand-in's `openclaw` is, under $HOME.
	standinProgram = ".local/bin/openclaw"
	// standinProbeInterval is how often the daemon probes a stand-in, unless a test sets another interval.
	standinProbeInterval = 100 * time.Millisecond
)

// standinGateway is the built-in stand-in, set up where a stock OpenClaw would be.
type standinGateway struct {
	gateway
	dir   standin.Dir
	chat  standinChat
	model standinModel
	bot   *stubChat // Telegram as clawsup finds it when it goes past the gateway
}

type standinChat struct {
	*inbox
	g *standinGateway
}

type standinModel struct {
	*inbox
	toolResults *inbox
}

// newStandin writes the gateway's config and puts `openclaw` on h's PATH. It starts nothing.
func newStandin(h *home) *standinGateway {
	t := h.t
	t.Helper()
	dir := standin.Dir(h.path(".openclaw"))
	g := &standinGateway{dir: dir, gateway: gateway{t: t, home: h, program: h.path(standinProgram), config: dir.ConfigFile(), port: 18789}}
	if !h.usualPorts {
		g.port = freePort(t)
	}
	g.bot = newStubChat(t)
	g.chat = standinChat{g.inbox("chat", dir.Chat), g}
	g.model = standinModel{g.inbox("model", dir.Prompts), g.inbox("model, from a tool,", dir.ToolResults)}
	h.writeProgram(standinProgram, "#!/bin/sh\nexec '"+strings.ReplaceAll(h.bin, "'", `'\''`)+"' standin \"$@\"\n")
	h.env = append(h.env, "PATH="+filepath.Dir(g.program)+":"+h.searchPath())
	writeFile(t, g.config, fmt.Sprintf(standinConfig, g.port, gatewayToken, ownerChat, guestChat, apiKey, botToken, g.bot.url))
	showOnFailure(t, filepath.Join(h.dir, "logs", "gateway.log"))
	t.Cleanup(g.killLeftovers)
	return g
}

func (g *standinGateway) inbox(name string, read func() ([]standin.Message, error)) *inbox {
	in := &inbox{source: func() (items []received) {
		messages, err := read()
		must(g.t, err)
		for _, m := range messages {
			items = append(items, received{To: m.To, Text: m.Text, At: m.At})
		}
		return items
	}}
	in.showOnFailure(g.t, name)
	return in
}

// write sends text to the agent, as the person in chat.
func (c standinChat) write(chat, text string) { must(c.g.t, c.g.dir.SendToAgent(chat, text)) }

// greet has the owner write to the agent, and waits for the answer.
func (g *standinGateway) greet() {
	g.t.Helper()
	g.chat.write(ownerChat, "hello @@say:Good morning@@")
	g.chat.await(g.t, "Good morning")
}

// misbehave replaces the faults.
func (g *standinGateway) misbehave(f standin.Faults) { must(g.t, g.dir.SetFaults(f)) }

// boots lists every attempt to start, oldest first.
func (g *standinGateway) boots() []standin.Boot {
	g.t.Helper()
	boots, err := g.dir.Boots()
	must(g.t, err)
	return boots
}

// pid returns the process that booted last, or 0.
func (g *standinGateway) pid() int {
	g.t.Helper()
	if boots := g.boots(); len(boots) > 0 {
		return boots[len(boots)-1].PID
	}
	return 0
}

// install makes the gateway a systemd service shaped like the stock one, and
// waits until it is ready. Each extra line, such as "RestartSec=0.2", ends its [Service] section.
func (g *standinGateway) install(extra ...string) {
	g.t.Helper()
	h := g.home
	unit := fmt.Sprintf(stockUnit, g.program, g.port, h.userHome, h.searchPath(), strings.Join(extra, "\n"), g.unit())
	needSandbox(g.t)
	writeFile(g.t, filepath.Join(os.Getenv("HOME"), ".config", "systemd", "user", g.unit()), unit)
	systemctl(g.t, "enable", "--now", g.unit())
	if !h.usualPorts {
		g.t.Cleanup(func() { systemctl(g.t, "stop", "--no-block", g.unit()) })
	}
	g.waitReady()
}

// toml returns the [gateway] table for a manager, with timings to suit a
// gateway this quick. Each extra line, such as `failures = 2`, adds a key or replaces one.
func (g *standinGateway) toml(manager string, extra ...string) string {
	lines := []string{fmt.Sprintf("manager = %q", manager), fmt.Sprintf("probe_interval = %q", standinProbeInterval), `settle = "100ms"`}
	if manager == "child" {
		lines = append(lines, fmt.Sprintf(`run = [%q, "gateway", "run"]`, g.program))
	}
	if manager == "systemd" {
		lines = append(lines, fmt.Sprintf("unit = %q", g.unit()))
	}
	byKey := map[string]string{}
	for _, line := range append(lines, extra...) {
		key, _, _ := strings.Cut(line, "=")
		byKey[strings.TrimSpace(key)] = line
	}
	return "[gateway]\n" + strings.Join(slices.Sorted(maps.Values(byKey)), "\n") + "\n"
}

// runAsChild starts a daemon that runs the gateway itself, and waits until the
// gateway is ready. toml is the rest of config.toml.
func (g *standinGateway) runAsChild(toml ...string) (daemon *process) {
	g.t.Helper()
	g.home.configure(append([]string{g.toml("child")}, toml...)...)
	daemon = g.home.startDaemon()
	g.waitReady()
	return daemon
}

// killLeftovers ends the gateways that outlived the daemon that started them.
func (g *standinGateway) killLeftovers() {
	for _, boot := range g.boots() {
		p, err := ancestry.Identify(boot.PID)
		if err != nil {
			continue
		}
		// A process that took the pid over began later, and runs something else.
		began, err := ancestry.StartedAt(p)
		program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", p.PID))
		if err == nil && began.Before(boot.At.Add(time.Second)) && cmp.Or(program, g.home.bin) == g.home.bin {
			_ = ancestry.Signal(p, syscall.SIGKILL) // it may have just ended
		}
	}
}

const standinConfig = `{
  "gateway": {"mode": "local", "port": %[1]d, "bind": "loopback", "auth": {"mode": "token", "token": %[2]q}},
  "models": {"providers": {"mock": {"apiKey": %[5]q}}},
  "agents": {"defaults": {"model": {"primary": "mock/primary"}}},
  "commands": {"ownerAllowFrom": ["telegram:%[3]s"]},
  "channels": {"telegram": {"enabled": true, "botToken": %[6]q, "apiRoot": %[7]q, "dmPolicy": "allowlist", "allowFrom": [%[3]q, %[4]q]}}
}
`

const stockUnit = `[Unit]
Description=OpenClaw Gateway
StartLimitBurst=10
StartLimitIntervalSec=300

[Service]
ExecStart=%[1]s gateway --port %[2]d
Restart=always
RestartSec=5
RestartPreventExitStatus=78
TimeoutStopSec=330
TimeoutStartSec=30
SuccessExitStatus=0 143
OOMPolicy=continue
KillMode=mixed
Environment=HOME=%[3]s
Environment=PATH=%[4]s
Environment=OPENCLAW_GATEWAY_PORT=%[2]d
Environment=OPENCLAW_SYSTEMD_UNIT=%[6]s
Environment=OPENCLAW_SERVICE_MARKER=openclaw
Environment=OPENCLAW_SERVICE_KIND=gateway
%[5]s

[Install]
WantedBy=default.target
`

func (g *standinGateway) clearFaults() { g.misbehave(standin.Faults{}) }
