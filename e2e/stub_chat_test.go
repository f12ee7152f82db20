package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// The two people who may write to the agent.
const (
	ownerChat = "4242"
	guestChat = "4343"
)

// object is a JSON object on the wire.
type object = map[string]any

// stubChat is as much of Telegram's Bot API as OpenClaw needs. Its inbox holds
// the messages that reached a chat.
type stubChat struct {
	inbox
	url      string
	tokens   credentials
	failWith atomic.Int32 // an HTTP status to refuse messages with; 0 accepts
	refused  inbox
	lastID   atomic.Int64

	mu      sync.Mutex // guards updates
	updates []update
}

type update struct {
	ID      int64  `json:"update_id"`
	Message object `json:"message"`
}

func newStubChat(t testing.TB) *stubChat {
	c := &stubChat{}
	c.tokens.accept(botToken)
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	c.url = server.URL
	c.showOnFailure(t, "chat")
	return c
}

// write sends text to the agent, as the person in chat.
func (c *stubChat) write(chat, text string) {
	id, _ := strconv.Atoi(chat)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.updates = append(c.updates, update{c.lastID.Add(1), c.message(id, object{"id": id, "is_bot": false, "first_name": "Tester"}, text)})
}

func (c *stubChat) message(chat int, from object, text string) object {
	return object{"message_id": c.lastID.Add(1), "date": time.Now().Unix(), "text": text, "from": from,
		"chat": object{"id": chat, "type": "private"}}
}

func (c *stubChat) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	token, method, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/bot"), "/")
	if !c.tokens.accepts(token) {
		writeJSON(w, http.StatusUnauthorized, object{"ok": false, "error_code": http.StatusUnauthorized, "description": "Unauthorized"})
		return
	}
	var req struct {
		Chat    json.Number `json:"chat_id"`
		Text    string
		Offset  int64
		Timeout float64
	}
	_ = json.NewDecoder(r.Body).Decode(&req) // some calls have no body
	bot := object{"id": 111, "is_bot": true, "first_name": "Stub", "username": "stub_bot"}
	chat, _ := strconv.Atoi(req.Chat.String())
	var result any = true
	switch {
	case method == "getUpdates":
		result = c.poll(req.Offset, time.Duration(min(req.Timeout, 2)*float64(time.Second)))
	case method == "getMe":
		result = bot
	case method == "getWebhookInfo":
		result = object{"url": "", "pending_update_count": 0}
	case method == "getChat":
		result = object{"id": chat, "type": "private"}
	case method == "sendMessage", strings.HasPrefix(method, "sendRich"), strings.HasPrefix(method, "editMessage"):
		got := received{To: req.Chat.String(), Text: req.Text}
		status := int(c.failWith.Load())
		if chat == http.StatusForbidden || chat == http.StatusInternalServerError {
			status = chat
		}
		if status != 0 {
			c.refused.add(got)
			why := http.StatusText(status)
			if status == http.StatusForbidden {
				why += ": bot was blocked by the user"
			}
			writeJSON(w, status, object{"ok": false, "error_code": status, "description": why})
			return
		}
		c.add(got)
		result = c.message(chat, bot, req.Text)
	}
	writeJSON(w, http.StatusOK, object{"ok": true, "result": result})
}

// poll drops the updates that offset confirms, and waits a while for others.
func (c *stubChat) poll(offset int64, wait time.Duration) []update {
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		c.mu.Lock()
		c.updates = slices.DeleteFunc(c.updates, func(u update) bool { return u.ID < offset })
		updates := append([]update{}, c.updates...)
		c.mu.Unlock()
		if len(updates) > 0 || time.Since(start) >= wait {
			return updates
		}
	}
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the gateway may have been killed
}
