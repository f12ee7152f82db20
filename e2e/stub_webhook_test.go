package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// received is one thing that a webhook, a chat or a model was sent.
type received struct {
	ID   string    `json:"id"`   // webhook only
	Kind string    `json:"kind"` // webhook only
	Text string    `json:"text"`
	To   string    `json:"-"` // the chat's id, or the model's name
	At   time.Time `json:"-"`
}

// inbox keeps what a stub has accepted, in order.
type inbox struct {
	source func() []received // if set, the items are kept elsewhere

	mu    sync.Mutex // guards items
	items []received
}

func (in *inbox) add(r received) {
	in.mu.Lock()
	defer in.mu.Unlock()
	r.At = time.Now()
	in.items = append(in.items, r)
}

// containing returns the items whose text holds part. "" gives them all.
func (in *inbox) containing(part string) []received {
	in.mu.Lock()
	items := slices.Clone(in.items)
	in.mu.Unlock()
	if in.source != nil {
		items = in.source()
	}
	return slices.DeleteFunc(items, func(r received) bool { return !strings.Contains(r.Text, part) })
}

// await waits for an item whose text holds part, and returns the first.
func (in *inbox) await(t testing.TB, part string) received {
	t.Helper()
	limit := waitTimeout
	if sandboxed() {
		limit = bootTimeout
	}
	waitUpTo(t, limit, fmt.Sprintf("a message with %q", part), func() bool { return len(in.containing(part)) > 0 })
	return in.containing(part)[0]
}

func (in *inbox) showOnFailure(t testing.TB, name string) {
	t.Cleanup(func() {
		if t.Failed() {
			for _, r := range in.containing("") {
				t.Logf("%s %s got %s %.600q", r.At.Format("15:04:05.000"), name, r.To+r.ID, r.Text)
			}
		}
	})
}

// webhook records what clawsup posts to a channel of kind "webhook".
type webhook struct {
	inbox
	url      string
	failWith atomic.Int32 // an HTTP status to refuse with; 0 accepts
	refused  inbox
}

func newWebhook(t testing.TB) *webhook {
	hook := &webhook{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body received
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if status := hook.failWith.Load(); status != 0 {
			hook.refused.add(body)
			w.WriteHeader(int(status))
		} else {
			hook.add(body)
		}
	}))
	t.Cleanup(server.Close)
	hook.url = server.URL + "/hook"
	hook.showOnFailure(t, "webhook")
	return hook
}

// toml returns the piece of config.toml that makes it a channel.
func (hook *webhook) toml(name string) string {
	return fmt.Sprintf("[[notify]]\nname = %q\nkind = \"webhook\"\nurl = %q\n", name, hook.url)
}
