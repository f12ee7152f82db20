package configs

import (
	"fmt"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

func TestAConfigIsGoodOnlyIfTheAgentLostNothing(t *testing.T) {
	seen := func(connected, refused bool, failedPlugins ...string) record.AgentSeen {
		channels := []record.ChannelState{{Name: "telegram", Connected: connected, Refused: refused}}
		return record.AgentSeen{Channels: channels, FailedPlugins: failedPlugins}
	}
	well, down, refused := seen(true, false), seen(false, false), seen(false, true)
	for _, tt := range []struct {
		name        string
		before, now record.AgentSeen
		turn, want  bool
	}{
		{"all is well", well, well, true, true},
		{"no turn yet", well, well, false, false},
		{"a channel is down", well, down, true, false},
		{"a channel is refused", down, refused, true, false},
		{"and was so before", refused, refused, true, true},
		{"a new channel is down", record.AgentSeen{}, down, true, false},
		{"a channel is removed", well, record.AgentSeen{}, true, true},
		{"a plugin fails", well, seen(true, false, "voice"), true, false},
		{"and did so before", seen(true, false, "voice"), seen(true, false, "voice"), true, true},
	} {
		h, a, b := historyOf(t, "a! b"), fileOf("a").Hash, fileOf("b").Hash
		check(t, h.Review(t.Context(), a, Review{Seen: well, TurnSucceeded: true}))
		check(t, h.Review(t.Context(), a, Review{Seen: tt.before}))
		check(t, h.Review(t.Context(), b, Review{Seen: tt.now, TurnSucceeded: tt.turn}))
		if got := h.Latest(t.Context()).Worked; got != tt.want {
			t.Errorf("%s: good is %v", tt.name, got)
		}
	}
}

func TestAGoodConfigComesBeforeOneThatMerelyBooted(t *testing.T) {
	h := historyOf(t, "a! b c!")
	check(t, h.Review(t.Context(), fileOf("b").Hash, Review{TurnSucceeded: true}))
	for n := range 3 * maxGood {
		check(t, h.Keep(t.Context(), fileOf(fmt.Sprint("edit", n)), Sighting{}))
	}
	got, err := h.Fallbacks(t.Context(), layout{}, fileOf("x").Hash, false)
	if texts(got) != "b c" || err != nil {
		t.Errorf("got %q and %v", texts(got), err)
	}
}

func TestAChangeOfWhatAConfigMeansNeedsOneTest(t *testing.T) {
	h, a := historyOf(t, "a!"), fileOf("a").Hash
	for _, tt := range []struct {
		review Review
		want   bool
	}{{Review{Settings: "old"}, true}, {Review{Settings: "new"}, true}, {Review{Settings: "new", Tested: true}, false}} {
		check(t, h.Review(t.Context(), a, tt.review))
		if got := h.NeedsTest(t.Context(), a, "new"); got != tt.want {
			t.Errorf("after %+v: got %v", tt.review, got)
		}
	}
}
