package restart

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

const partTurn = "turn"

// gap is a part of the agent that was not shown to work.
type gap struct {
	// part is as in record.Start.Refused.
	part string
	// text says what is wrong, and detail is the gateway's own words for it.
	text, detail string
	// definite means that it was turned down, so that waiting will not mend it.
	definite bool
	// old means that it was just as broken before the restart.
	old bool
	// suspect means that it did work, and that a changed key can have broken it.
	suspect bool
	// lost means that it did work, and that its failure is not known to be a passing one.
	lost bool
}

func (g gap) String() string {
	text := g.text
	if g.old {
		text += ", as before the restart"
	}
	return strings.TrimSuffix(text+": "+prose.Truncate(prose.OneLine(g.detail), 300), ": ")
}

// findGaps compares a new gateway's agent with what worked before. What has been removed on purpose is no gap.
func findGaps(before record.Before, now agentState) (gaps []gap) {
	for _, c := range now.channels {
		if !c.Connected {
			gaps = append(gaps, channelGap(before, c))
		}
	}
	for _, was := range before.Seen.Channels {
		_, listed := now.seen().Channel(was.Name)
		if now.known && was.Connected && !listed && !mayRemoveChannel(before, was.Name) {
			gaps = append(gaps, gap{part: "channel " + was.Name, text: "the channel " + was.Name + " has gone", lost: true})
		}
	}
	for _, p := range now.plugins {
		if old := slices.Contains(before.Seen.FailedPlugins, p.ID); p.Error != "" { // a plugin can read any key
			gaps = append(gaps, gap{
				part: "plugin " + p.ID, text: "the plugin " + p.ID + " failed to load", detail: p.Error,
				definite: true, old: old, suspect: !old, lost: !old && before.Seen.Version != "",
			})
		}
	}
	if now.tested && !now.turn.Succeeded {
		gaps = append(gaps, turnGap(before, now))
	}
	return gaps
}

func channelGap(before record.Before, c record.ChannelState) gap {
	was, had := before.Seen.Channel(c.Name)
	g := gap{part: "channel " + c.Name, detail: c.Detail, definite: c.Refused, old: had && !was.Connected && was.Refused == c.Refused}
	g.lost = was.Connected
	if !c.Refused {
		g.text, g.detail = "the channel "+c.Name+" has not connected", strings.TrimPrefix(c.Detail, "not connected")
		return g
	}
	neverSeen := before.Seen.Version == "" && len(before.Seen.Channels) == 0
	g.text = "the token or login of the channel " + c.Name + " was refused"
	g.suspect = !g.old && (had || neverSeen) && changesChannel(before, c.Name)
	return g
}

func turnGap(before record.Before, now agentState) gap {
	g := gap{part: partTurn, text: "the test turn did not succeed", detail: now.turn.Detail, definite: now.turn.Refused}
	if g.definite {
		g.text = "the model or its key was refused in a test turn"
	}
	// A paused provider hides the answer, but the old gateway may have had it on this very config.
	refused := g.definite || now.turn.PausedFor > 0 && before.TurnRefused
	g.old = refused && before.Seen.TurnRefused
	g.lost = before.TurnSucceeded && !now.turn.Passing
	g.suspect = refused && !g.old && changes(before, modelKey().MatchString)
	return g
}

// blame fails the latest start of r if another config is to be tried because of these gaps.
func blame(r record.Restart, gaps []gap) (f failure) {
	switch {
	case r.UpdateTo != "" && len(r.Starts) == 1:
		return blameRelease(gaps)
	case r.Before == nil || r.Before.ConfigHash == "" || returned(r):
	case len(r.Starts) == 1:
		return failFor(gaps, func(g gap) bool { return g.suspect })
	default:
		first := r.Starts[0].Refused
		mended := func(part string) bool {
			return !slices.ContainsFunc(gaps, func(g gap) bool { return g.part == part && g.definite })
		}
		if len(first) > 0 && !slices.ContainsFunc(first, mended) {
			f.reason, f.refused = fmt.Sprintf("the last good config fails in the same way (%s)", strings.Join(first, ", ")), first
		}
	}
	return f
}

// blameRelease fails a new release for whatever it has lost.
func blameRelease(gaps []gap) failure { return failFor(gaps, func(g gap) bool { return g.lost }) }

// failFor names the gaps that count. It is no failure if none does.
func failFor(gaps []gap, counts func(gap) bool) (f failure) {
	var reasons []string
	for _, g := range gaps {
		if counts(g) {
			reasons, f.refused = append(reasons, g.String()), append(f.refused, g.part)
		}
	}
	f.reason = strings.Join(reasons, "; ")
	return f
}

// These match the dotted keys that can decide which model is asked with which key, and that can feed any other key.
// A list counts as one key, so agents.list is among the first.
var (
	modelKey = pattern.New(`^(?:auth|plugins)\b|^models(?:$|\.mode$|\.providers)|^agents(?:\.(?:defaults|list|entries))?$|` +
		`^agents\.(?:defaults|entries\.[^.]+)\.(?:models?|modelPolicy|params|thinkingDefault|agentRuntime|runtime|agentDir|default)\b`)
	sourceKey = pattern.New(`^(?:env|secrets)\b`)
	agentKey  = pattern.New(`^agents\.entries\.([^.]+)\.`)
)

// changes reports whether the restart changes a key that matches, or one that can feed it.
func changes(before record.Before, matches func(key string) bool) bool {
	return slices.ContainsFunc(before.ChangedKeys, func(key string) bool { return matches(key) || sourceKey().MatchString(key) })
}

func changesChannel(before record.Before, name string) bool {
	return changes(before, func(key string) bool { return strings.HasPrefix(key+".", "channels."+name+".") })
}

// mayRemoveChannel reports whether a channel that has gone may have been removed on purpose.
func mayRemoveChannel(before record.Before, name string) bool {
	ofPlugins := func(key string) bool { return strings.HasPrefix(key, "plugins") }
	return changesChannel(before, name) || changes(before, ofPlugins) || changesUnseen(before)
}

// changesUnseen reports whether something has changed that no key shows, such as a secret in a file of its own.
func changesUnseen(before record.Before) bool { return before.Changed && len(before.ChangedKeys) == 0 }

// changedAgent returns the agent whose own model is all that these keys change about models. It is empty if there is no such one.
func changedAgent(keys []string) (agent string) {
	for _, key := range keys {
		switch match := agentKey().FindStringSubmatch(key); {
		case !modelKey().MatchString(key):
		case match == nil:
			return ""
		default:
			agent = match[1]
		}
	}
	return agent
}
