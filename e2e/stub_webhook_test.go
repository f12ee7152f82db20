package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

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

// ofKind lists the messages of one kind. A message that was sent again under its id counts once.
func (hook *webhook) ofKind(kind record.MessageKind) []received {
	seen := map[string]bool{}
	return slices.DeleteFunc(hook.containing(""), func(r received) bool {
		repeated := seen[r.ID]
		seen[r.ID] = true
		return repeated || r.Kind != string(kind)
	})
}
