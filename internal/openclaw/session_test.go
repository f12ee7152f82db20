package openclaw_test

import (
	"testing"

	"github.com/clawsup/clawsup/internal/openclaw"
)

func TestCallingNarrowsToTheSessionsThatRunACommand(t *testing.T) {
	const (
		twoActive = `{"key":"b","status":"running"},{"key":"a","hasActiveRun":true},{"key":"dead","status":"running","hasActiveRun":false}`
		inExec    = `{"action":"tool.action.started","toolName":"exec"}`
	)
	for name, tt := range map[string]struct {
		sessions, eventsOfB string
		want                []string
	}{
		"none is active":         {`{"key":"a"}`, ``, nil},
		"one is active":          {`{"key":"a","status":"running"}`, ``, []string{"a"}},
		"no record of a call":    {twoActive, ``, []string{"a", "b"}},
		"an open call":           {twoActive, inExec, []string{"b"}},
		"a clawsup tool":         {twoActive, `{"action":"tool.action.started","toolName":"clawsup__restart"}`, []string{"b"}},
		"a finished call":        {twoActive, `{"action":"tool.action.finished","toolName":"exec"},` + inExec, []string{"a", "b"}},
		"an earlier run's call":  {twoActive, `{"action":"agent.run.started"},` + inExec, []string{"a", "b"}},
		"a call to another tool": {twoActive, `{"action":"tool.action.started","toolName":"read"}`, []string{"a", "b"}},
	} {
		client, _ := connect(t, methods{
			"sessions.list": always(ok(`{"sessions":[` + tt.sessions + `]}`)),
			"audit.list": func(p params) []string {
				return []string{ok(`{"events":[` + map[string]string{"b": tt.eventsOfB}[p.SessionKey] + `]}`)}
			},
		})
		got, err := client.CallingSessions(t.Context())
		must(t, err)
		equal(t, name, got, tt.want)
	}
}

func TestOnlyTheMainConversationIsKnownBeforeItsFirstTurn(t *testing.T) {
	client, _ := connect(t, methods{"sessions.describe": always(ok(`{"session":null}`))})
	_, err := client.Conversation(t.Context(), client.MainSession())
	must(t, err)
	_, err = client.Conversation(t.Context(), "other")
	equal(t, "another conversation", err, openclaw.ErrUnknownConversation)
}
