package openclaw

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// TurnCheck is what one turn shows of the gateway's key and model. The zero value shows nothing.
type TurnCheck struct {
	Succeeded bool
	// Refused means that the key or the model was turned down, so that waiting will not help.
	Refused bool
	// Passing means that it failed for want of time or of the provider, which may well mend by itself.
	Passing bool
	// PausedFor is at most how long the gateway will not try the provider, after an earlier refusal. That outlasts a restart.
	PausedFor time.Duration
	Detail    string
}

var pauseLength = pattern.New(`(?i)retry after about (\d+) minute`)

// failedTurn judges a failure by the gateway's reason for it, or else by its text.
func failedTurn(reason, text string) TurnCheck {
	failure := classifyFailure(reason, text)
	check := TurnCheck{Refused: failure.Refused, Detail: text}
	check.Passing = failure.Cooldown || failure.Cause == record.CauseTransient || failure.Cause == record.CauseUsageLimit
	if match := pauseLength().FindStringSubmatch(text); match != nil {
		minutes, _ := strconv.Atoi(match[1]) // digits
		check.Refused, check.PausedFor = false, time.Duration(minutes)*time.Minute
	}
	return check
}

// TestTurn has an agent answer once, in a conversation that it then deletes. If there is no such agent it takes the default one.
// name names the conversation, so that a test which was cut off is cleared away by the next with that name.
func (c *Client) TestTurn(ctx context.Context, agent, name string, limit time.Duration) TurnCheck {
	session := "agent:" + c.agentOrDefault(ctx, agent) + ":" + smokePrefix + name
	defer c.deleteSession(ctx, session)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	args := params{"sessionKey": session, "message": smokePrompt, "idempotencyKey": smokePrefix + strings.ToLower(rand.Text()[:10])}
	args["timeout"] = int((limit + writeTimeout).Seconds()) // the gateway ends it even if we are gone
	// Such a turn cannot post, and leaves no conversation or archive behind. An older release refuses to be asked so.
	unseen := params{"sessionEffects": "internal", "disableMessageTool": true}
	maps.Copy(unseen, args)
	began := time.Now()
	end, err := c.runTurn(ctx, unseen)
	if end.rejected {
		end, err = c.runTurn(ctx, args)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded) && c.modelFailedSince(ctx, began):
		const why = ", while the provider kept failing, as when it is overloaded"
		return TurnCheck{Passing: true, Detail: "no answer in " + prose.Duration(limit) + why}
	case errors.Is(err, context.DeadlineExceeded):
		return TurnCheck{Passing: true, Detail: "no answer in " + prose.Duration(limit)}
	case err != nil:
		return TurnCheck{Detail: err.Error()}
	}
	check := readTurnCheck(end)
	check.Detail = c.Mask(check.Detail)
	return check
}

// modelFailedSince asks even once ctx has ended.
func (c *Client) modelFailedSince(ctx context.Context, t time.Time) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	recording, _ := c.recording(ctx) // it only explains
	return recording.ModelFailed.After(t)
}

func (c *Client) agentOrDefault(ctx context.Context, id string) string {
	agents, _ := c.Agents(ctx) // the main conversation names the default one too
	if slices.ContainsFunc(agents, func(a Agent) bool { return a.ID == id }) {
		return id
	}
	if len(agents) > 0 {
		return agents[0].ID
	}
	return agentOf(c.MainSession())
}

func readTurnCheck(end turnResult) TurnCheck {
	result := readSmokeResult(end)
	if result.Error != "" {
		return failedTurn("", result.Error)
	}
	if attempts := end.Result.Meta.AgentMeta.FallbackAttempts; len(attempts) > 0 { // a fallback hides a mistyped model
		first := attempts[0]
		check := failedTurn(first.Reason, first.Error)
		check.Detail = fmt.Sprintf("only the fallback %s answered, and not %s/%s: %s",
			result.Attribution.AnsweredBy(), first.Provider, first.Model, first.Error)
		return check
	}
	return TurnCheck{Succeeded: true, Detail: "answered by " + result.Attribution.AnsweredBy()}
}

// LatestTurn judges the latest turn on the default model that has ended, if it began after a time. One that began earlier
// proves nothing, since a turn keeps the config that it began with, even if it edits the file. It calls no model.
func (c *Client) LatestTurn(ctx context.Context, after time.Time) (TurnCheck, error) {
	var list struct {
		Defaults struct{ Model string }
		Sessions []turnRow
	}
	err := c.query(ctx, "sessions.list", params{"limit": 10}, &list)
	var latest TurnCheck
	for _, s := range list.Sessions {
		began := timestamp(cmp.Or(s.StartedAt, s.UpdatedAt))
		otherModel := s.Model != "" && list.Defaults.Model != "" && s.Model != list.Defaults.Model
		switch {
		case otherModel || began.Before(after.Truncate(time.Millisecond)):
		case s.Status == "done":
			latest, after = TurnCheck{Succeeded: true}, began
		case s.Status == "failed":
			latest, after = failedTurn("", c.Mask(s.LastRunError)), began
		}
	}
	return latest, err
}
