package e2e

import (
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
)

// usage asks for the tokens of a silent turn, which chat.history hides, and of one that calls the model twice.
func (c *contract) usage() {
	began := laterMillisecond(c.t)
	c.wake("unseen", "@@noreply@@")
	c.wake("twice", "@@exec:true@@")
	sessions := mustGet(c.client.UsedSessions(c.t.Context(), time.Now()))(c)
	n := slices.IndexFunc(sessions, func(s openclaw.UsedSession) bool { return s.Key == mainSession })
	if n < 0 {
		c.t.Fatalf("the conversations just used are %+v", sessions)
	}
	calls, ended, err := c.client.ModelCalls(c.t.Context(), sessions[n], began)
	must(c.t, err)
	var tokens []int64
	for _, call := range calls {
		tokens = append(tokens, call.Tokens)
	}
	c.expect("the tokens of each model call", tokens, []int64{127, 127, 127})
	c.expect("the transcript stops at the end of a turn", ended, true)
}
