package restart

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

// fakeAgent works, unless a word of the running config, its version or trouble says otherwise: badtoken, badkey, badplugin,
// offline (the channel) or overloaded (the provider). It has a channel if the config has "telegram".
type fakeAgent struct {
	// trouble is what is wrong in the world, whatever the config.
	trouble            string
	version, installed string
	program            string
	dieOn              string    // a config on which the gateway dies
	live               bool      // the running config was applied live
	hidesKey           bool      // ConfigApplied cannot tell one API key from another
	lastTurn           time.Time // when it began
	lastResult         openclaw.TurnCheck
	pausedUntil        time.Time
	jobs               []openclaw.CronJob

	validations, testTurns int
	bot                    string // the config that KeepBot was last given
}

func (g *fakeGateway) has(word string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return strings.Contains(g.config+" "+g.agent.trouble+" "+g.agent.version, word)
}

func (g *fakeGateway) Setup(set configs.Set) record.Setup {
	return record.Setup{Settings: string(set.Main.Data), Program: g.agent.program}
}

func (g *fakeGateway) StartedWithProgram(record.Observation, configs.Set) bool { return true }

func (g *fakeGateway) Recheck(context.Context, configs.Set) ([]record.Objection, error) {
	return nil, nil
}

func (g *fakeGateway) KeepBot(set configs.Set) error {
	g.agent.bot = string(set.Main.Data)
	return nil
}

func (c fakeConn) Version() string                          { return c.g.agent.version }
func (c fakeConn) ProcessStarted() time.Time                { return c.g.goneAt }
func (fakeConn) SchedulerOff(context.Context) (bool, error) { return false, nil }

// CronJobs has each run begin a second after it is due, and last for its job's Timeout. A job called "stuck" never begins.
func (c fakeConn) CronJobs(context.Context) (jobs []openclaw.CronJob, _ error) {
	for _, job := range c.g.agent.jobs {
		switch began := job.NextAt.Add(time.Second); {
		case time.Now().Before(began), job.Name == "stuck":
		case time.Since(began) < job.Timeout:
			job.RunningSince = began
		default:
			job.NextAt = job.NextAt.Add(job.Interval)
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// Channels takes a second to log in.
func (c fakeConn) Channels(context.Context) ([]record.ChannelState, error) {
	channel := record.ChannelState{Name: "telegram", Detail: "not connected"}
	switch {
	case !c.g.has("telegram"):
		return nil, nil
	case time.Since(c.g.goneAt) < 2*time.Second, c.g.has("offline"):
	case c.g.has("badtoken"):
		channel.Refused, channel.Detail = true, "401"
	default:
		channel.Connected, channel.Detail = true, ""
	}
	return []record.ChannelState{channel}, nil
}

func (c fakeConn) Plugins(context.Context) ([]record.PluginState, error) {
	if c.g.has("badplugin") {
		return []record.PluginState{{ID: "voice", Error: "boom"}}, nil
	}
	return []record.PluginState{{ID: "voice"}}, nil
}

func (c fakeConn) turn() openclaw.TurnCheck {
	switch {
	case time.Now().Before(c.g.agent.pausedUntil):
		return openclaw.TurnCheck{PausedFor: time.Until(c.g.agent.pausedUntil), Detail: "paused"}
	case c.g.has("overloaded"):
		return openclaw.TurnCheck{Passing: true, Detail: "503"}
	case c.g.has("badkey"):
		return openclaw.TurnCheck{Refused: true, Detail: "401"}
	}
	return openclaw.TurnCheck{Succeeded: true}
}

func (c fakeConn) TestTurn(context.Context, string, string, time.Duration) openclaw.TurnCheck {
	turn := c.turn()
	if turn.PausedFor == 0 {
		c.g.agent.testTurns++
	}
	if turn.Refused { // as the real gateway does
		c.g.agent.pausedUntil = time.Now().Add(30 * time.Second)
	}
	return turn
}

func (c fakeConn) LatestTurn(_ context.Context, after time.Time) (openclaw.TurnCheck, error) {
	if began := c.g.agent.lastTurn; began.IsZero() || began.Before(after) {
		return openclaw.TurnCheck{}, nil
	}
	return c.g.agent.lastResult, nil
}

// agentConfig is a config that works, with some of its values replaced: "token=badtoken".
func agentConfig(edits string) string {
	values := map[string]string{"token": "a", "key": "a", "plugin": "a", "color": "a", "channel": "telegram"}
	for edit := range strings.FieldsSeq(edits) {
		name, value, _ := strings.Cut(edit, "=")
		values[name] = value
	}
	channels := ""
	if values["channel"] != "" {
		channels = fmt.Sprintf("%s: {botToken: %q}", values["channel"], values["token"])
	}
	return fmt.Sprintf(`{channels: {%s}, models: {providers: {m: {apiKey: %q}}}, plugins: {x: %q}, ui: %q}`,
		channels, values["key"], values["plugin"], values["color"])
}

// bootOn has the gateway run a config since its start, and has the watch see that.
func (f *fixture) bootOn(text string) {
	f.edit(text)
	f.gateway.config = text
	f.look()
}

// applyLive edits the config in place, and has the watch see that the gateway has applied it.
func (f *fixture) applyLive(text string) {
	time.Sleep(time.Second) // on the fake clock
	f.edit(text)
	f.gateway.config, f.gateway.agent.live = text, true
	f.look()
}

func (f *fixture) look() {
	f.newManager().MarkGoodIfRunning(f.t.Context(), f.gateway, f.gateway.observation(), false)
}

// chat has the agent take a turn, and the watch see it.
func (f *fixture) chat() {
	f.gateway.agent.lastTurn, f.gateway.agent.lastResult = time.Now(), fakeConn{g: f.gateway}.turn()
	f.look()
}
