package standin

import (
	"cmp"
	"strings"
	"time"
)

// errAbandoned ends a turn that owed a reply and gave none.
var errAbandoned = &modelError{audit: "failed", summary: "the agent produced no visible reply"}

// finish records and delivers the end of a turn. An empty text is NO_REPLY. The caller holds mu.
func (g *generation) finish(t *turn, text string, failure *modelError) {
	if text == "" && failure == nil && t.trigger != byHeartbeat && t.provenance["kind"] != "internal_system" {
		failure = errAbandoned
	}
	kind := "other"
	if failure != nil {
		kind, text = "text", cmp.Or(failure.notice, "⚠️ "+strings.TrimPrefix(failure.summary, "⚠️ "))
	}
	// Saved before it is sent, so that a kill after the reply is in the chat never finds the turn unfinished.
	g.recordEnd(t, text, failure)
	delivery := "suppressed"
	if chat := cmp.Or(t.chat, g.records.session(t.session).Chat); text != "" && t.deliver && chat != "" {
		delivery = "failed"
		if g.deliver(chat, text, kind) == "" {
			delivery = "sent"
		}
	}
	if t.trigger != "" {
		outcome := "completed" // also when the chat refused the reply
		if failure != nil && failure != errAborted {
			outcome = "error"
		}
		g.emit("message.processed", object{"channel": t.trigger, "outcome": outcome})
	}
	if t.trigger == byHeartbeat {
		g.heartbeat = heartbeatResult(text, failure)
	}
	t.result = t.waitResult(text, delivery, failure)
	close(t.done)
	if t.caller != nil {
		t.caller.client.respond(t.caller.id, t.finalFrame(text, delivery, failure))
	}
}

// recordEnd saves the end of a turn in the transcript, the conversation's row and the ledger.
func (g *generation) recordEnd(t *turn, text string, failure *modelError) {
	s := g.records.session(t.session)
	s.Ended, s.Updated = time.Now(), time.Now()
	row, outcome := t.assistantRow("stop"), "succeeded"
	switch failure {
	case nil:
		s.Status, s.PromptTokens = "done", t.promptTokens
	case errAborted:
		s.Status, s.Aborted = "killed", true
	default:
		s.Status, s.Error = "failed", failure.summary
		if failure.notice == errUnknownModel.notice {
			s.Error = failure.notice
		}
	}
	if failure != nil {
		row, outcome = t.assistantRow("error"), failure.audit
		row["idempotencyKey"] = t.id + ":terminal-error"
	}
	if text == "" {
		row["silent"] = true
	}
	s.addMessage("assistant", cmp.Or(text, silentReply), row)
	g.records.audit(t, "agent.run.finished", outcome)
	g.save()
}

func heartbeatResult(text string, failure *modelError) object {
	result := object{"ts": time.Now().UnixMilli(), "status": "sent", "indicatorType": "alert", "channel": channel}
	switch {
	case failure != nil:
		result["status"], result["indicatorType"], result["reason"] = "failed", "error", "agent-runner-failure"
	case text == "":
		result["status"], result["indicatorType"] = "ok-token", "ok"
	}
	return result
}

// waitResult is the answer to agent.wait.
func (t *turn) waitResult(text, delivery string, failure *modelError) object {
	result := object{"runId": t.id, "status": "ok", "endedAt": time.Now().UnixMilli(), "stopReason": "stop",
		"terminalReceipt":  object{"requested": t.model, "effective": t.model, "successfulToolNames": append([]string{}, t.tools...)},
		"terminalReply":    object{"disposition": "visible", "text": text},
		"terminalDelivery": object{"status": delivery}}
	switch {
	case failure != nil:
		result["status"], result["error"], result["terminalReply"] = "error", failure.summary, object{"disposition": "empty"}
	case text == "":
		result["terminalReply"] = object{"disposition": "silent"}
	}
	if failure == errAbandoned {
		result["livenessState"] = "abandoned"
	}
	return result
}

// finalFrame is the second answer to an `agent` request.
func (t *turn) finalFrame(text, delivery string, failure *modelError) reply {
	if failure != nil {
		return refuse("UNAVAILABLE", "", failure.summary)
	}
	payloads := []object{}
	if text != "" {
		payloads = append(payloads, object{"text": text})
	}
	provider, name := t.model.Provider, t.model.Name
	return ok(object{"runId": t.id, "status": "ok", "summary": "completed", "result": object{
		"payloads": payloads, "deliverySucceeded": delivery == "sent",
		"meta": object{
			"executionTrace": object{"runner": "embedded", "fallbackUsed": t.fellBack, "winnerProvider": provider, "winnerModel": name},
			"agentMeta": object{"agentHarnessId": "openclaw", "provider": provider, "model": name,
				"usage": object{"total": t.totalTokens}},
		},
	}})
}
