package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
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

// once waits for the item that holds part, and fails the test if there are several.
func (in *inbox) once(t testing.TB, part string) received {
	t.Helper()
	first := in.await(t, part)
	if n := len(in.containing(part)); n != 1 {
		t.Errorf("%.60q arrived %d times", part, n)
	}
	return first
}

// never fails the test if an item holds part.
func (in *inbox) never(t testing.TB, part string) {
	t.Helper()
	if got := in.containing(part); len(got) > 0 {
		t.Errorf("%q arrived in %+v", part, got)
	}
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
