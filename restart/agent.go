package restart

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// A new gateway's channels get connectProbes probe intervals to connect, and at least leastConnectTime.
	connectProbes    = 6
	leastConnectTime = 10 * time.Second
	// loginTime is how long a channel with a new login is watched, since it may look well until its service has answered.
	loginTime   = 2 * time.Second
	channelPoll = 50 * time.Millisecond

	// turnLimit bounds the test turn, which the gateway would retry for minutes while its provider is overloaded.
	turnLimit = 45 * time.Second
	// longestPause is the longest pause of a provider that is waited out.
	longestPause = time.Minute
	pausePoll    = 3 * time.Second
)

// agentState is what a gateway tells of its agent.
type agentState struct {
	known    bool // it has told
	version  string
	channels []record.ChannelState
	plugins  []record.PluginState
	turn     openclaw.TurnCheck
	// tested means that turn is a test turn of ours.
	tested bool
}

// read asks for all but the turn. After an error, a is as it was.
func (a *agentState) read(ctx context.Context, conn Conn) error {
	channels, err := conn.Channels(ctx)
	if err != nil && !errors.Is(err, openclaw.ErrRefused) { // it need not have the method
		return err
	}
	a.known, a.version, a.channels = true, conn.Version(), channels
	if plugins, err := conn.Plugins(ctx); err == nil {
		a.plugins = plugins
	}
	return nil
}

// seen leaves out the gateway's words, which change while the facts do not.
func (a *agentState) seen() record.AgentSeen {
	seen := record.AgentSeen{Version: a.version, TurnRefused: a.turn.Refused}
	for _, channel := range a.channels {
		channel.Detail = ""
		seen.Channels = append(seen.Channels, channel)
	}
	for _, plugin := range a.plugins {
		if plugin.Error != "" {
			seen.FailedPlugins = append(seen.FailedPlugins, plugin.ID)
		}
	}
	return seen
}

func (a *agentState) turnSummary() string {
	switch {
	case !a.tested:
		return ""
	case a.turn.Succeeded:
		return "was " + a.turn.Detail
	}
	return "did not succeed"
}

// testAgent waits for the new gateway's channels, and has its agent take a turn if the restart has changed anything.
func (w *worker) testAgent(ctx context.Context) (agent agentState, _ error) {
	conn, err := w.gateway.Connect(ctx)
	if err != nil {
		return agent, err
	}
	defer conn.Close()
	if err := w.awaitChannels(ctx, conn, &agent); err != nil {
		return agent, err
	}
	// A start that has failed already is not worth a turn.
	if needsTurn(w.Restart, agent.version) && blame(w.Restart, findGaps(*w.Before, agent)).reason == "" {
		agent.turn, agent.tested = w.testTurn(ctx, conn), true
	}
	return agent, nil
}

// needsTurn reports whether the latest start, of this version, is to be proved by a turn.
func needsTurn(r record.Restart, version string) bool {
	switch {
	case r.UpdateTo != "" && len(r.Starts) == 1:
		return true
	case version != "" && r.Old.Version != "" && version != r.Old.Version:
		return true
	case len(r.Starts) > 1 && !returned(r): // the turn tells whether the rollback has helped
		return slices.Contains(r.Starts[0].Refused, partTurn)
	}
	return r.Before.Changed
}

// awaitChannels reads the agent's state until each channel that should connect has done so or been refused, or the time is up.
func (w *worker) awaitChannels(ctx context.Context, conn Conn, agent *agentState) error {
	limits := w.config().Gateway
	limit := max(connectProbes*limits.ProbeInterval.Duration, leastConnectTime)
	if w.UpdateTo != "" { // a channel that is merely late would undo the update
		limit *= 3
	}
	limit = min(limit, limits.StartTimeout.Duration)
	ctx, cancel := context.WithTimeout(ctx, limit+connTimeout)
	defer cancel()
	for began := time.Now(); ; {
		channels, err := conn.Channels(ctx)
		if waited := time.Since(began); err != nil || waited >= limit || channelsDecided(*w.Before, channels, waited) {
			return agent.read(ctx, conn)
		}
		if err := loop.Delay(ctx, channelPoll); err != nil {
			return err
		}
	}
}

// channelsDecided reports whether there is nothing more to learn by waiting. One that was down, and is set up as it was, gets less time.
func channelsDecided(before record.Before, channels []record.ChannelState, waited time.Duration) bool {
	return !slices.ContainsFunc(channels, func(c record.ChannelState) bool {
		was, had := before.Seen.Channel(c.Name)
		edited := before.Changed && changesChannel(before, c.Name) || changesUnseen(before)
		if c.Connected {
			return edited && waited < loginTime
		}
		return !c.Refused && (was.Connected || !had || edited || waited < leastConnectTime)
	})
}

// testTurn waits out a short pause of the provider, which costs no model call. The refusal of a mistyped key leaves one behind.
func (w *worker) testTurn(ctx context.Context, conn Conn) openclaw.TurnCheck {
	most := w.config().Gateway.StartTimeout.Duration
	for began := time.Now(); ; {
		turn := conn.TestTurn(ctx, changedAgent(w.Before.ChangedKeys), w.ID, min(turnLimit, most))
		short := turn.PausedFor > 0 && turn.PausedFor <= longestPause
		if !short || time.Since(began) > min(longestPause, most) || loop.Delay(ctx, pausePoll) != nil {
			return turn
		}
	}
}
