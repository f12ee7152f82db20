package openclaw

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/record"
)

// ErrQueued means that a message may have arrived, or may yet. Give the
// gateway a while, and ask Sent before sending it again.
var ErrQueued = errors.New("the gateway has not confirmed the message")

// Send posts text to a chat as plain text, with no model call. id names the
// message across attempts. An error wraps ErrQueued, ErrRefused or ErrUnavailable.
func (c *Client) Send(ctx context.Context, chat record.Chat, id, text string) error {
	return c.SendMarkdown(ctx, chat, id, literal(chat.Channel, text))
}

// SendMarkdown is Send for an agent's own reply, which is meant to be formatted.
func (c *Client) SendMarkdown(ctx context.Context, chat record.Chat, id, text string) error {
	// The gateway remembers a key's failure too, so each attempt needs its own.
	args := addressed(params{"message": text, "idempotencyKey": id + "." + rand.Text()[:10]}, chat).with("sessionKey", chat.Session)
	err := c.call(ctx, "send", args, nil)
	refusal, refused := errors.AsType[*callError](err)
	switch {
	case errors.Is(err, errUnanswered):
		return fmt.Errorf("%w: it did not answer", ErrQueued)
	case !refused || !errors.Is(err, ErrUnavailable):
		return err
	// 2026.5.7 queues every failed message without saying so.
	case refusal.Details.Code == "OUTBOUND_DELIVERY_QUEUED", !c.Drains():
		return fmt.Errorf("%w: %s", ErrQueued, refusal.Message)
	}
	return err
}

func addressed(p params, chat record.Chat) params {
	return p.with("channel", chat.Channel).with("to", chat.To).with("accountId", chat.Account).with("threadId", chat.Thread)
}

// Sent reports whether any attempt to send id has arrived, by the copy that
// the gateway then adds to a transcript. The copy survives a restart.
func (c *Client) Sent(ctx context.Context, chat record.Chat, id string) (bool, error) {
	return c.copied(ctx, chat, 1, func(r row) bool {
		attempt, ok := strings.CutPrefix(r.IdempotencyKey, id+".")
		return ok && !strings.Contains(attempt, ".")
	})
}

// copied reports whether a transcript that gets a chat's messages has a row that matches.
func (c *Client) copied(ctx context.Context, chat record.Chat, maxChars int, matches func(row) bool) (bool, error) {
	keys, err := c.transcriptsOf(ctx, chat)
	if err != nil {
		return false, err
	}
	for _, key := range keys {
		h, err := c.history(ctx, key, maxChars)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(h.Messages, matches) {
			return true, nil
		}
	}
	return false, nil
}

// transcriptsOf returns the sessions that may hold a chat's copies. With none
// named, the gateway picks one by its routing rules and points it at the chat.
func (c *Client) transcriptsOf(ctx context.Context, chat record.Chat) ([]string, error) {
	if chat.Session != "" {
		return []string{chat.Session}, nil
	}
	sessions, err := c.sessions(ctx)
	keys := []string{c.MainSession()}
	for _, s := range sessions {
		if s.Key != keys[0] && sameChat(s.DeliveryContext.chat(), chat) {
			keys = append(keys, s.Key)
		}
	}
	return keys, err
}

// sameChat ignores the prefixes, such as "telegram:" and "user:", that an address may have.
func sameChat(a, b record.Chat) bool {
	id := func(to string) string { return to[strings.LastIndex(to, ":")+1:] }
	return a.Channel == b.Channel && id(a.To) == id(b.To)
}
