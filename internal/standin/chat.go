package standin

import (
	"crypto/rand"
	"html"
	"strings"
	"time"
)

// receive queues a turn for each new message to the agent. The caller holds mu.
func (g *generation) receive() {
	inbound, err := readLines[Message](g.dir.path(inboundFile))
	exitOnError(err)
	if len(inbound) <= g.records.Received || g.account()["connected"] != true {
		return
	}
	for _, m := range inbound[g.records.Received:] {
		key := mainSession
		if strings.HasPrefix(m.To, "-") { // Telegram's groups have negative ids
			key = "agent:main:" + channel + ":group:" + m.To
		}
		g.records.Received++
		g.records.session(key).Chat = m.To
		g.enqueue(&turn{id: rand.Text(), session: key, prompt: m.Text, deliver: true, fromChat: true})
	}
}

// deliver reports whether the chat took the message. The chats 403 and 500 never do.
func (g *generation) deliver(chat, text string) bool {
	if faults := g.faults(); faults.RefuseSend || faults.disconnected() || chat == "403" || chat == "500" {
		return false
	}
	exitOnError(g.dir.append(chatFile, Message{chat, text, time.Now()}))
	return true
}

// send repeats its first answer to a key, failures included, until the next restart.
func (g *generation) send(c call) reply {
	switch {
	case c.To == "" || c.IdempotencyKey == "" || strings.TrimSpace(c.Message) == "":
		return invalid("invalid send params: to, message and idempotencyKey are required")
	case c.Channel != channel || g.account() == nil:
		return invalid("unsupported channel: " + c.Channel)
	}
	if first, repeated := g.sends[c.IdempotencyKey]; repeated {
		return first
	}
	r := refuse("UNAVAILABLE", "OUTBOUND_DELIVERY_QUEUED", "OutboundDeliveryError: Call to 'sendMessage' failed! (403: Forbidden)")
	if g.deliver(strings.TrimPrefix(c.To, channel+":"), html.UnescapeString(c.Message)) {
		g.records.session(fullKey(c.SessionKey)).addMessage("assistant", c.Message, object{
			"provider": "openclaw", "model": "delivery-mirror", "idempotencyKey": c.IdempotencyKey,
			"__openclaw": object{"idempotencyKey": c.IdempotencyKey},
		})
		g.save()
		r = ok(object{"runId": c.IdempotencyKey, "messageId": rand.Text(), "channel": channel})
	}
	g.sends[c.IdempotencyKey] = r
	return r
}
