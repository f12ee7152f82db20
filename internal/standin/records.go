package standin

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"
)

// records are what the gateway remembers across restarts.
type records struct {
	Sessions map[string]*session
	Audit    []auditEvent // oldest first
	Received int          // how many inbound messages it has taken
}

type session struct {
	ID         string
	Chat       string // where replies go; empty when it has no chat
	Updated    time.Time
	Running    bool
	Aborted    bool // its last turn was cut off
	Transcript []object
	Pending    []pendingInput
}

type pendingInput struct {
	RunID string `json:"runId"`
	State string `json:"state"`
}

type auditEvent struct {
	Sequence   int    `json:"sequence"`
	OccurredAt int64  `json:"occurredAt"`
	SessionKey string `json:"sessionKey"`
	RunID      string `json:"runId"`
	Kind       string `json:"kind"`
	Action     string `json:"action"`
	Status     string `json:"status"`
	ToolName   string `json:"toolName,omitempty"`
	ToolCallID string `json:"toolCallId,omitempty"`
}

// loadRecords marks the work that the last generation left unfinished.
func loadRecords(dir Dir) records {
	r := records{Sessions: map[string]*session{}}
	exitOnError(dir.load(recordsFile, &r))
	for _, s := range r.Sessions {
		s.Aborted, s.Running = s.Aborted || s.Running, false
		for i := range s.Pending {
			s.Pending[i].State = "interrupted"
		}
	}
	return r
}

func (g *generation) save() { exitOnError(g.dir.save(recordsFile, g.records)) }

// fullKey turns a short name such as "main" into a session key.
func fullKey(key string) string {
	if strings.HasPrefix(key, "agent:") {
		return key
	}
	return "agent:main:" + cmp.Or(key, "main")
}

// session creates the conversation if it is new.
func (r *records) session(key string) *session {
	if r.Sessions[key] == nil {
		r.Sessions[key] = &session{ID: rand.Text(), Updated: time.Now()}
	}
	return r.Sessions[key]
}

// addMessage adds a row to the transcript.
func (s *session) addMessage(role, text string, row object) {
	s.Updated = time.Now()
	row["role"], row["content"], row["timestamp"] = role, []object{{"type": "text", "text": text}}, s.Updated.UnixMilli()
	s.Transcript = append(s.Transcript, row)
}

// hasRun reports whether any generation has taken a turn under this key.
func (s *session) hasRun(runID string) bool {
	return slices.ContainsFunc(s.Transcript, func(row object) bool { return row["idempotencyKey"] == runID+":user" }) ||
		slices.ContainsFunc(s.Pending, func(p pendingInput) bool { return p.RunID == runID })
}

func (r *records) audit(t *turn, action, status string) {
	r.Audit = append(r.Audit, newAuditEvent(len(r.Audit)+1, t.session, t.id, action, status))
}

func newAuditEvent(sequence int, sessionKey, runID, action, status string) auditEvent {
	e := auditEvent{sequence, time.Now().UnixMilli(), sessionKey, runID, "agent_run", action, status, "", ""}
	if strings.HasPrefix(action, "tool.") {
		e.Kind, e.ToolName, e.ToolCallID = "tool_action", "exec", "call:"+runID
	}
	return e
}

// describe returns the session's row, or nil when there is no such session.
func (g *generation) describe(key string) object {
	busy := slices.Contains(g.faults().Busy, key)
	if g.records.Sessions[key] == nil && !busy {
		return nil
	}
	s := g.records.session(key)
	row := object{"key": key, "sessionId": s.ID, "updatedAt": s.Updated.UnixMilli(), "status": "done", "abortedLastRun": s.Aborted,
		"hasActiveRun": s.Running || busy, "modelProvider": "mock", "model": "primary", "agentRuntime": object{"id": "openclaw"}}
	if s.Running || busy {
		row["status"] = "running"
	}
	if s.Chat != "" {
		row["deliveryContext"] = object{"channel": channel, "to": channel + ":" + s.Chat, "accountId": "default"}
	}
	return row
}

func (g *generation) describeSession(c call) reply {
	return ok(object{"session": g.describe(fullKey(c.Key))})
}

func (g *generation) listSessions(c call) reply {
	keys := slices.AppendSeq(g.faults().Busy, maps.Keys(g.records.Sessions))
	slices.Sort(keys)
	var rows []object
	for _, key := range slices.Compact(keys) {
		rows = append(rows, g.describe(key))
	}
	return paginate("sessions", rows, c)
}

func (g *generation) history(c call) reply {
	key := fullKey(c.SessionKey)
	s := cmp.Or(g.records.Sessions[key], &session{})
	end := max(0, int64(len(s.Transcript))-c.Offset)
	start := max(0, end-cmp.Or(c.Limit, 200))
	return ok(object{"sessionKey": key, "sessionId": s.ID, "sessionInfo": g.describe(key),
		"messages": append([]object{}, s.Transcript[start:end]...), "hasMore": start > 0, "nextOffset": c.Offset + end - start,
		"pendingInputs": object{"items": append([]pendingInput{}, s.Pending...), "total": len(s.Pending)}})
}

func (g *generation) listAudit(c call) reply {
	events := append([]auditEvent{}, g.records.Audit...)
	for _, key := range g.faults().Busy {
		events = append(events, newAuditEvent(len(events)+1, key, "busy:"+key, "tool.action.started", "started"))
	}
	differs := func(want, got string) bool { return want != "" && want != got }
	events = slices.DeleteFunc(events, func(e auditEvent) bool {
		return differs(c.RunID, e.RunID) || differs(c.SessionKey, e.SessionKey) || differs(c.Kind, e.Kind) ||
			differs(c.Status, e.Status) || e.OccurredAt < c.After
	})
	slices.Reverse(events)
	return ok(object{"events": events[:min(int64(len(events)), cmp.Or(max(c.Limit, 0), 100))]})
}

// paginate answers with the part of items that c asks for.
func paginate[T any](name string, items []T, c call) reply {
	total, limit := int64(len(items)), min(cmp.Or(max(c.Limit, 0), 50), 200)
	start := min(max(c.Offset, 0), total)
	end := min(start+limit, total)
	body := object{name: append([]T{}, items[start:end]...), "total": total, "offset": start, "limit": limit,
		"hasMore": end < total, "nextOffset": nil}
	if end < total {
		body["nextOffset"] = end
	}
	return ok(body)
}
