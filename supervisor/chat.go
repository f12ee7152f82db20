package supervisor

import (
	"context"

	"github.com/clawsup/clawsup/internal/chat"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/ops"
	"github.com/clawsup/clawsup/internal/record"
)

// answerChat takes a /clawsup command from the plugin. Only the gateway's own process knows who sent one.
// Whatever an agent runs is another process, and could claim to be anybody.
func (d *daemon) answerChat(ctx context.Context, caller control.Caller, r control.ChatRequest) (control.ChatReply, error) {
	g, err := d.Gateways.Find(ctx) // afresh, since the owner may have changed
	if g == nil {
		return control.ChatReply{}, err
	}
	if !g.Is(ctx, caller.PID) {
		return control.ChatReply{}, record.Refusal("only the gateway's own process may pass on a chat command")
	}
	// A client such as the web chat needs only the gateway's token, which the agent can read.
	owner, isOwner := g.OwnerAs(r.Channel, r.Sender)
	if r.FromClient || !isOwner {
		d.options.Log.Warn("refused a chat command", "channel", r.Channel, "sender", r.Sender)
		return control.ChatReply{Text: "Only the owner may use /clawsup, and only from their own chat account."}, nil
	}
	owner.Account = r.Account
	session := chat.Session{
		Client:  ops.Client{Home: d.Home, Warnf: func(string, ...any) {}},
		Wording: incident.Wording{ChatCommands: true}, Owner: owner,
		Acknowledge: d.Acknowledge, Approve: d.restarts.Approve,
		Submit: func(ctx context.Context, request record.Request) (record.Restart, error) {
			return d.restarts.Submit(ctx, request, nil, false)
		},
	}
	return control.ChatReply{Text: openclaw.AsPlainText(r.Channel, d.Gateways.Mask(session.Answer(ctx, r.Args)))}, nil
}

func (d *daemon) acknowledge(ctx context.Context, caller control.Caller, r control.AcknowledgeRequest) (record.Acknowledged, error) {
	if r.Marked || d.inGateway(ctx, caller.PID) {
		return record.Acknowledged{}, ops.ErrAgentAcknowledges
	}
	return d.Acknowledge(ctx, r.Target, r.For)
}
