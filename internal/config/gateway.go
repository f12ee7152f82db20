package config

import (
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/secret"
)

// Kind is the sort of server that clawsup looks after.
type Kind string

// The kinds of gateway.
const (
	KindOpenClaw Kind = "openclaw"
	KindGeneric  Kind = "generic" // any server with a health URL
	KindNone     Kind = "none"    // jobs only
)

// Manager is what starts and stops the gateway.
type Manager string

// The managers of a gateway.
const (
	ManagerAuto     Manager = "auto"
	ManagerSystemd  Manager = "systemd"
	ManagerLaunchd  Manager = "launchd"
	ManagerChild    Manager = "child"
	ManagerCommands Manager = "commands"
	ManagerRPC      Manager = "rpc"
)

// Gateway is the [gateway] table. What is left empty is found by itself.
type Gateway struct {
	Kind       Kind    `toml:"kind"`
	Manager    Manager `toml:"manager"`
	Unit       string  `toml:"unit"`
	Run        Command `toml:"run"`
	Restart    Command `toml:"restart"`
	HealthURL  string  `toml:"health_url"`
	ConfigFile string  `toml:"config_file"`
	Validate   Command `toml:"validate"`
	Owner      string  `toml:"owner"`

	Token     secret.Value `toml:"token"`
	TokenFile string       `toml:"token_file"`
	TokenEnv  string       `toml:"token_env"`

	ProbeInterval Duration `toml:"probe_interval"`
	ProbeTimeout  Duration `toml:"probe_timeout"`
	Failures      int      `toml:"failures"`
	StartTimeout  Duration `toml:"start_timeout"`
	StopTimeout   Duration `toml:"stop_timeout"`
	Settle        Duration `toml:"settle"`
	PollInterval  Duration `toml:"poll_interval"`

	// SettleIsSet means that Settle is the owner's choice, and not the default.
	SettleIsSet bool `toml:"-"`
}

// minInterval is the least interval or timeout, so that a typo cannot make a busy loop.
const minInterval = 10 * time.Millisecond

func (g *Gateway) check(c checker) {
	oneOf(c, "kind", &g.Kind, KindOpenClaw, KindGeneric, KindNone)
	oneOf(c, "manager", &g.Manager, ManagerAuto, ManagerSystemd, ManagerLaunchd, ManagerChild, ManagerCommands, ManagerRPC)
	c.command("run", g.Run)
	c.command("restart", g.Restart)
	c.command("validate", g.Validate)
	c.url("health_url", g.HealthURL)
	c.path("config_file", &g.ConfigFile)
	c.secret("token", &g.Token, g.TokenFile, g.TokenEnv)
	c.atLeast("probe_interval", g.ProbeInterval, minInterval)
	if g.ProbeTimeout.Duration == 0 { // quicker probes are meant to find a hang sooner
		g.ProbeTimeout.Duration = min(max(g.ProbeInterval.Duration, time.Second), 4*time.Second)
	}
	c.atLeast("probe_timeout", g.ProbeTimeout, minInterval)
	c.atLeast("start_timeout", g.StartTimeout, minInterval)
	c.atLeast("stop_timeout", g.StopTimeout, minInterval)
	c.atLeast("poll_interval", g.PollInterval, minInterval)
	c.positive("failures", g.Failures)
	g.SettleIsSet = c.has("settle")
	if channel, to, _ := strings.Cut(g.Owner, ":"); g.Owner != "" && (channel == "" || to == "") {
		c.fail("owner", `must be a channel and an id, such as "telegram:4242"`)
	}
	if g.Kind != KindNone {
		g.checkManager(c)
	}
}

func (g *Gateway) checkManager(c checker) {
	// Under "auto", a lone run or restart command says which manager is meant.
	if g.Manager == ManagerAuto && g.Unit == "" {
		switch {
		case g.Run != nil && g.Restart == nil:
			g.Manager = ManagerChild
		case g.Restart != nil && g.Run == nil:
			g.Manager = ManagerCommands
		}
	}
	if g.Manager == ManagerChild && g.Run == nil && g.Kind == KindOpenClaw {
		g.Run = Command{"openclaw", "gateway", "run"}
	}
	generic := g.Kind == KindGeneric
	switch {
	case g.Manager == ManagerCommands && g.Restart == nil:
		c.fail("manager", `"commands" needs the command: add restart = ["docker", "restart", "NAME"]`)
	case g.Manager == ManagerChild && g.Run == nil:
		c.fail("manager", `"child" needs the command that runs the server: add run = ["program", "argument"]`)
	case generic && g.Manager == ManagerRPC:
		c.fail("manager", `"rpc" works only with OpenClaw; use "child" or "commands"`)
	case generic && g.Unit == "" && g.Manager != ManagerChild && g.Manager != ManagerCommands:
		c.fail("kind", "a generic server needs a way to restart it: add unit, run or restart")
	}
	if generic && g.HealthURL == "" {
		c.fail("kind", `a generic server needs health_url, such as "http://127.0.0.1:8080/healthz"`)
	}
}

// Restart is the [restart] table.
type Restart struct {
	RequireApproval bool     `toml:"require_approval"`
	ExpiresAfter    Duration `toml:"expires_after"`
	Budget          int      `toml:"budget"`
	BudgetWindow    Duration `toml:"budget_window"`
	Rehearse        bool     `toml:"rehearse"`
	// Probation is for how long after an update a crash undoes it.
	Probation Duration `toml:"probation"`
}

func (r *Restart) check(c checker) {
	c.atLeast("probation", r.Probation, minInterval)
	c.atLeast("expires_after", r.ExpiresAfter, minInterval)
	c.atLeast("budget_window", r.BudgetWindow, minInterval)
	c.positive("budget", r.Budget)
}

// Watch is the [watch] table: the limits of recovery, and who watches clawsup.
type Watch struct {
	Budget       int      `toml:"budget"`
	BudgetWindow Duration `toml:"budget_window"`

	StuckAfter Duration `toml:"stuck_after"`
	// TokensPerHour is the most that the agent may spend in an hour without an alert. At 0 it is judged on its own history.
	TokensPerHour int `toml:"tokens_per_hour"`
	// RestartAboveMemory is the size above which an idle gateway gets a guarded restart. At 0 it never does.
	RestartAboveMemory Size `toml:"restart_above_memory"`

	DeadmanURL      secret.Value `toml:"deadman_url"`
	DeadmanURLFile  string       `toml:"deadman_url_file"`
	DeadmanURLEnv   string       `toml:"deadman_url_env"`
	DeadmanInterval Duration     `toml:"deadman_interval"`
}

func (w *Watch) check(c checker) {
	c.positive("budget", w.Budget)
	c.atLeast("budget_window", w.BudgetWindow, minInterval)
	c.atLeast("stuck_after", w.StuckAfter, minInterval)
	if c.has("tokens_per_hour") && w.TokensPerHour < 1 {
		c.fail("tokens_per_hour", "must be at least 1; remove the key to have the spend judged on this machine's own history")
	}
	c.secret("deadman_url", &w.DeadmanURL, w.DeadmanURLFile, w.DeadmanURLEnv)
	c.url("deadman_url", w.DeadmanURL.Reveal())
	c.atLeast("deadman_interval", w.DeadmanInterval, minInterval)
}
