package openclaw

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

const (
	smokePrompt = "This is a connection test. Use no tools, and reply with the one word OK."
	smokePrefix = clientName + "-smoke-"
)

// SmokeResult is the result of one test turn.
type SmokeResult struct {
	Reply string
	// Error is why the turn failed. Boundary is the layer that failed, when the error's text tells.
	Error       string
	Boundary    record.Boundary
	Attribution record.Attribution
}

// turnResult is the second answer to an agent request.
type turnResult struct {
	// rejected means that the gateway did not take the request.
	rejected bool

	Status, Summary string
	Result          struct {
		Payloads []struct {
			Text    string
			IsError bool
		}
		Meta struct {
			AgentMeta struct {
				Provider, Model, AgentHarnessID string
				Usage                           struct{ Total *int }
				TerminalReceipt                 struct{ SuccessfulToolNames *[]string }
				// FallbackAttempts are the models that failed before another answered.
				FallbackAttempts []struct{ Provider, Model, Reason, Error string }
			}
			ExecutionTrace struct {
				Runner       string
				FallbackUsed *bool
			}
			RequestShaping struct{ AuthMode string }
			Error          struct{ Message string }
		}
	}
}

// SmokeTest has an agent answer once in a new conversation, and then deletes the conversation.
// It and TestTurn are the only calls here that cost a model request nobody else asked for.
func (c *Client) SmokeTest(ctx context.Context, agent string, limit time.Duration) (SmokeResult, error) {
	key := smokePrefix + strings.ToLower(rand.Text()[:10])
	session := "agent:" + agent + ":" + key
	defer c.deleteSession(ctx, session)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	end, err := c.runTurn(ctx, params{"sessionKey": session, "message": smokePrompt, "idempotencyKey": key})
	if err != nil {
		return SmokeResult{}, err
	}
	result := readSmokeResult(end)
	result.Error, result.Reply = c.Mask(result.Error), c.Mask(result.Reply)
	result.Attribution.Conversation = record.Fact(session)
	return result, nil
}

// runTurn returns how a turn ended. An error means that this is unknown.
func (c *Client) runTurn(ctx context.Context, args params) (end turnResult, err error) {
	err = c.exchange(ctx, "agent", args, nil, &end) // a turn is answered when it is accepted, and again when it ends
	if failure, failed := errors.AsType[*callError](err); failed {
		end.Status, end.Summary, end.rejected = "error", failure.Message, errors.Is(err, ErrRefused)
		return end, nil
	}
	return end, err
}

// deleteSession also ends a turn that still runs, even once ctx has ended.
func (c *Client) deleteSession(ctx context.Context, key string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	_ = c.call(ctx, "sessions.delete", params{"key": key, "emitLifecycleHooks": false}, nil) // one that is left behind does no harm
}

func readSmokeResult(end turnResult) SmokeResult {
	meta := end.Result.Meta
	result := SmokeResult{Error: meta.Error.Message, Attribution: record.Attribution{
		Provider: record.Fact(meta.AgentMeta.Provider), Model: record.Fact(meta.AgentMeta.Model),
		Runtime: record.Fact(meta.AgentMeta.AgentHarnessID), Runner: record.Fact(meta.ExecutionTrace.Runner),
		AuthMode: record.Fact(meta.RequestShaping.AuthMode), Tokens: meta.AgentMeta.Usage.Total,
	}}
	// A list of names does not say how many calls there were, unless it is empty.
	if names := meta.AgentMeta.TerminalReceipt.SuccessfulToolNames; names != nil && len(*names) == 0 {
		result.Attribution.ToolCalls = new(0)
	}
	for _, payload := range end.Result.Payloads {
		if payload.IsError {
			result.Error = payload.Text
		} else {
			result.Reply += payload.Text
		}
	}
	if end.Status != "ok" {
		result.Error = cmp.Or(result.Error, result.Reply, end.Summary, "it ended as "+cmp.Or(end.Status, "unknown"))
	}
	if result.Error != "" {
		result.Boundary = classifyFailure("", result.Error).Boundary
	} else {
		// A failed turn claims a fallback even when there is none.
		result.Attribution.FallbackUsed = meta.ExecutionTrace.FallbackUsed
	}
	return result
}
