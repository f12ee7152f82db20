package standin

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/pattern"
)

// Reply is what the model answers when no directive says otherwise.
const Reply = "(the agent takes its turn)"

// recoveryDelay is how long after a boot the gateway resumes a turn that was cut off.
const recoveryDelay = 500 * time.Millisecond

var directive = pattern.New(`(?s)@@(\w+)(?::(.*?))?@@`)

// turn is one run of the agent.
type turn struct {
	id, session, prompt string
	provenance          object
	chat                string // where the reply goes, if not to the session's chat
	deliver, fromChat   bool
	caller              *call // the request that waits for a final frame, if any

	running bool
	result  object // the answer to agent.wait, set before done is closed
	done    chan struct{}
}

func (g *generation) agent(c call) reply {
	key := fullKey(c.SessionKey)
	accepted := object{"runId": c.IdempotencyKey, "sessionKey": key, "agentId": "main", "status": "accepted",
		"acceptedAt": time.Now().UnixMilli()}
	known := cmp.Or(g.records.Sessions[key], &session{})
	t := &turn{id: c.IdempotencyKey, session: key, prompt: c.Message, provenance: c.InputProvenance, deliver: c.Deliver,
		chat: strings.TrimPrefix(c.To, channel+":"), caller: &c}
	switch {
	case c.Message == "" || c.IdempotencyKey == "":
		return invalid("invalid agent params: message and idempotencyKey are required")
	case g.turns[t.id] != nil:
		accepted["status"] = "in_flight"
	case c.Deliver && !c.BestEffortDeliver && cmp.Or(t.chat, known.Chat) == "":
		return invalid("delivery channel is required: pass --channel/--reply-channel or use a main session with a previous channel")
	case known.hasRun(t.id):
		// A key from before a restart is neither remembered nor usable.
		c.client.respond(c.id, ok(accepted))
		t.done, g.turns[t.id] = make(chan struct{}), t
		g.finish(t, "", nil, "the run's input already belongs to an earlier turn")
		return reply{}
	default:
		g.enqueue(t)
	}
	return ok(accepted)
}

// waitForTurn says "timeout" alike for a running turn, an unknown one and one from before a restart.
func (g *generation) waitForTurn(c call) reply {
	t := cmp.Or(g.turns[c.RunID], &turn{})
	if t.result != nil {
		return ok(t.result)
	}
	go func() {
		select {
		case <-t.done:
			c.client.respond(c.id, ok(t.result))
		case <-time.After(time.Duration(c.TimeoutMs) * time.Millisecond):
			c.client.respond(c.id, ok(object{"runId": c.RunID, "status": "timeout"}))
		}
	}()
	return reply{}
}

func (g *generation) enqueue(t *turn) {
	t.done, g.turns[t.id] = make(chan struct{}), t
	s := g.records.session(t.session)
	s.Pending, s.Aborted = append(s.Pending, pendingInput{t.id, "queued"}), false
	g.save()
}

// idle reports whether no turn is running. The caller holds mu.
func (g *generation) idle() bool {
	for _, t := range g.turns {
		if t.running {
			return false
		}
	}
	return true
}

// startTurns starts the next turn of each conversation that is free. The caller holds mu.
func (g *generation) startTurns(ctx context.Context) {
	for key, s := range g.records.Sessions {
		if s.Aborted && time.Since(g.booted) > recoveryDelay {
			g.enqueue(&turn{id: rand.Text(), session: key, prompt: "Your previous turn was interrupted by a gateway restart. Continue.",
				provenance: object{"kind": "internal_system", "sourceTool": "main_session_restart_recovery"}, deliver: true})
		}
		next := slices.IndexFunc(s.Pending, func(p pendingInput) bool { return p.State == "queued" })
		if next < 0 || s.Running || slices.Contains(g.faults().Busy, key) {
			continue
		}
		t := g.turns[s.Pending[next].RunID]
		s.Pending, s.Running, t.running = slices.Delete(s.Pending, next, next+1), true, true
		s.addMessage("user", t.prompt, object{"idempotencyKey": t.id + ":user", "provenance": t.provenance,
			"__openclaw": object{"idempotencyKey": t.id + ":user"}})
		g.records.audit(t, "agent.run.started", "started")
		g.save()
		exitOnError(g.dir.append(modelFile, Message{key, t.prompt, time.Now()}))
		go g.runTurn(ctx, t) // drain waits for it
	}
}

// runTurn plays the model, which does what the directives in the prompt say.
func (g *generation) runTurn(ctx context.Context, t *turn) {
	directives := map[string]string{}
	for _, match := range directive().FindAllStringSubmatch(t.prompt, -1) {
		directives[match[1]] = match[2]
	}
	pause, _ := time.ParseDuration(directives["sleep"] + "s")
	time.Sleep(pause)
	text, tools := Reply, []string{}
	if command, ok := directives["exec"]; ok {
		g.exec(ctx, t, command)
		text, tools = "tool finished", []string{"exec"}
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	faults, failure := g.faults(), ""
	text = cmp.Or(directives["say"], text)
	if _, silent := directives["noreply"]; silent || faults.SilentWake && !t.fromChat {
		text = ""
	}
	if _, fails := directives["fail"]; fails || faults.FailTurn {
		text, failure = "", "mock failure"
	}
	t.running, g.records.session(t.session).Running = false, false
	g.finish(t, text, tools, failure)
}

// exec is the agent's exec tool. As on the real gateway, a running command holds up the drain.
func (g *generation) exec(ctx context.Context, t *turn, command string) {
	audit := func(action, status string) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.records.audit(t, action, status)
		g.save()
	}
	audit("tool.action.started", "started")
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Env = append(os.Environ(), "OPENCLAW_SHELL=exec", "OPENCLAW_CLI=1", fmt.Sprint("OPENCLAW_GATEWAY_PORT=", g.port))
	out, err := cmd.CombinedOutput()
	if err != nil {
		out = fmt.Appendf(out, "\n(Command exited with code %d)", cmd.ProcessState.ExitCode())
	}
	exitOnError(g.dir.append(toolsFile, Message{t.session, string(out), time.Now()}))
	audit("tool.action.finished", "succeeded")
}

// finish records and delivers the end of a turn. An empty text is NO_REPLY. The caller holds mu.
func (g *generation) finish(t *turn, text string, tools []string, failure string) {
	s := g.records.session(t.session)
	model := object{"provider": "mock", "model": "primary"}
	result := object{"runId": t.id, "status": "ok", "endedAt": time.Now().UnixMilli(), "stopReason": "stop",
		"terminalReceipt": object{"requested": model, "effective": model, "successfulToolNames": tools, "rerouted": false},
		"terminalReply":   object{"disposition": "visible", "text": text}}
	payloads, row := []object{}, object{"provider": "mock", "model": "primary", "stopReason": "stop", "__openclaw": object{"runId": t.id}}
	if text == "" && failure == "" && t.provenance["kind"] != "internal_system" {
		failure, result["livenessState"] = "the agent produced no visible reply", "abandoned"
	}
	outcome, delivery := "succeeded", "suppressed"
	switch {
	case failure != "":
		outcome, text, result["status"], result["error"] = "failed", "⚠️ Agent run failed: "+failure, "error", failure
		row["stopReason"] = "error"
		row["idempotencyKey"], result["terminalReply"] = t.id+":terminal-error", object{"disposition": "empty"}
	case text == "":
		result["terminalReply"] = object{"disposition": "silent"}
	}
	if text != "" {
		payloads = append(payloads, object{"text": text})
		s.addMessage("assistant", text, row)
	}
	// Saved before it is sent, so that a kill after the reply is in the chat never finds the turn unfinished.
	g.records.audit(t, "agent.run.finished", outcome)
	g.save()
	if chat := cmp.Or(t.chat, s.Chat); text != "" && t.deliver && chat != "" {
		delivery = "failed"
		if g.deliver(chat, text) {
			delivery = "sent"
		}
	}
	result["terminalDelivery"] = object{"status": delivery}
	t.result = result
	close(t.done)
	if t.caller != nil {
		t.caller.client.respond(t.caller.id, ok(object{"runId": t.id, "status": result["status"], "summary": "completed", "result": object{
			"payloads": payloads, "deliverySucceeded": delivery == "sent",
			"meta": object{
				"executionTrace": object{"runner": "embedded", "fallbackUsed": false, "winnerProvider": "mock", "winnerModel": "primary"},
				"agentMeta":      object{"agentHarnessId": "openclaw", "provider": "mock", "model": "primary"},
			},
		}}))
	}
}
