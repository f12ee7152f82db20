package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/clawsup/clawsup/internal/record"
)

// signals asks what a gateway tells, at no model cost, of an agent that can or cannot hear, think and answer.
// Most questions are put on the wire, so that they also cover what the client leaves unread.
// It leaves the agent working, and a plugin that throws in the config for the next boot.
func (c *contract) signals() {
	c.goodTurn()
	c.abortedTurn()
	c.unknownModel()
	c.revokedKey()
	c.refusedReply()
	c.wrongBotToken()
	c.throwingPlugin()
}

// rpc makes one call on a connection of its own.
func rpc[T any](c *contract, method string, params object) T {
	c.t.Helper()
	admin := dialAdmin(c.gateway)
	defer func() { _ = admin.conn.CloseNow() }() // the answer has been read
	return callAs[T](admin, method, params)
}

// eventually is expect for an answer that lags behind the facts.
func eventually[T any](c *contract, question string, ask func() T, want T) {
	c.t.Helper()
	var got T
	giveUp := time.Now().Add(waitTimeout)
	waitUpTo(c.t, bootTimeout, question, func() bool {
		got = ask()
		return cmp.Equal(got, want, cmpopts.EquateEmpty()) || time.Now().After(giveUp)
	})
	c.expect(question, got, want)
}

// applyEdit edits the config, and waits until the gateway runs on it.
func (c *contract) applyEdit(key string, value any) {
	c.t.Helper()
	applied := func() string {
		return rpc[struct{ AppliedConfigHash string }](c, "config.get", object{}).AppliedConfigHash
	}
	before := applied()
	c.edit(key, value)
	waitUpTo(c.t, bootTimeout, "the edit of "+key+" to be applied", func() bool { return applied() != before })
}

type recorded struct {
	LastSeq int
	Events  []struct{ Type, Outcome, FailureKind string }
}

// recordEvents returns a function that lists, sorted and without repeats, the events from now on that tell how a turn went.
func (c *contract) recordEvents() func() []string {
	since := rpc[recorded](c, "diagnostics.stability", object{"limit": 1}).LastSeq
	return func() (told []string) {
		for _, e := range rpc[recorded](c, "diagnostics.stability", object{"sinceSeq": since, "limit": 1000}).Events {
			for _, prefix := range []string{"message.received", "message.processed", "message.delivery.", "model.call.", "exec.", "tool."} {
				if strings.HasPrefix(e.Type, prefix) && !strings.HasSuffix(e.Type, ".started") {
					told = append(told, strings.TrimSpace(e.Type+" "+e.Outcome+e.FailureKind))
				}
			}
		}
		slices.Sort(told)
		return slices.Compact(told)
	}
}

// sessionRow is what sessions.list says of a conversation's latest turn.
type sessionRow struct {
	Key, Status, LastRunError    string
	HasActiveRun, AbortedLastRun bool
}

func (c *contract) newestSession() sessionRow {
	return rpc[struct{ Sessions []sessionRow }](c, "sessions.list", object{"limit": 1, "activeMinutes": 10}).Sessions[0]
}

func (c *contract) lastAuditStatus() string {
	filter := object{"kind": "agent_run", "sessionKey": mainSession, "limit": 1}
	return rpc[struct{ Events []struct{ Status string } }](c, "audit.list", filter).Events[0].Status
}

// verdict is what the client makes of the turn that ended last.
type verdict struct {
	Cause   record.Cause
	Refused bool
}

func (c *contract) lastVerdict() verdict {
	ended := mustGet(c.client.Activity(c.t.Context(), nil))(c).Ended
	if len(ended) == 0 {
		c.t.Fatal("the client sees no turn that has ended")
	}
	last := slices.MaxFunc(ended, func(a, b record.EndedTurn) int { return a.At.Compare(b.At) })
	return verdict{last.Cause, last.Refused}
}

// smokeError returns the error in the final frame of a turn that a client asks for.
func (c *contract) smokeError() string {
	return mustGet(c.client.SmokeTest(c.t.Context(), "main", bootTimeout))(c).Error
}

func (c *contract) goodTurn() {
	c.awaitConnected()
	events, began := c.recordEvents(), time.Now().UnixMilli()
	c.write(ownerChat, "@@exec:true@@ @@say:all is well@@")
	c.chat.await(c.t, "all is well")
	eventually(c, "the events of a good turn", events, []string{"exec.process.completed completed",
		"message.delivery.completed completed", "message.processed completed", "message.received", "model.call.completed"})
	eventually(c, "the row of a good turn", c.newestSession, sessionRow{Key: mainSession, Status: "done"})
	eventually(c, "the ledger of a good turn", c.lastAuditStatus, "succeeded")
	c.expect("the verdict on a good turn", c.lastVerdict(), verdict{})
	account := c.account()
	c.expect("the channel's last message in and out are new", account.LastInboundAt >= began && account.LastOutboundAt >= began, true)

	type row struct {
		Role  string
		Usage struct{ Input, Output, TotalTokens int }
	}
	var usage []int
	for _, m := range rpc[struct{ Messages []row }](c, "chat.history", object{"sessionKey": mainSession}).Messages {
		if m.Role == "user" {
			usage = nil
		} else if m.Usage.TotalTokens > 0 {
			usage = append(usage, m.Usage.Input, m.Usage.Output, m.Usage.TotalTokens)
		}
	}
	c.expect("the usage of its two model calls", usage, []int{120, 7, 127, 120, 7, 127})

	events = c.recordEvents()
	c.expect("the error of a good turn for a client", c.smokeError(), "")
	eventually(c, "the events of a good turn for a client", events, []string{"model.call.completed"})
	eventually(c, "the newest conversation once that one is deleted", func() string { return c.newestSession().Key }, mainSession)

	events = c.recordEvents()
	must(c.t, c.client.Send(c.t.Context(), c.main.Chat, "recorded", "a recorded note"))
	eventually(c, "the events of a send", events, []string{"message.delivery.completed completed"})
}

func (c *contract) abortedTurn() {
	events := c.recordEvents()
	c.write(ownerChat, "@@sleep:600@@")
	c.model.await(c.t, "@@sleep:600@@")
	eventually(c, "the row of a turn that hangs", c.newestSession, sessionRow{Key: mainSession, Status: "running", HasActiveRun: true})
	c.expect("the answer to an abort", rpc[struct{ Status string }](c, "sessions.abort", object{"key": mainSession}).Status, "aborted")
	eventually(c, "the events of an aborted turn", events, []string{
		"message.delivery.completed completed", "message.processed completed", "message.received", "model.call.error aborted"})
	eventually(c, "the row of an aborted turn", c.newestSession, sessionRow{Key: mainSession, Status: "killed", AbortedLastRun: true})
}

// failedTurn has the owner write to an agent whose model refuses it.
func (c *contract) failedTurn(cause, notice, lastRunError string) {
	events := c.recordEvents()
	c.write(ownerChat, "are you there?")
	c.chat.await(c.t, notice)
	eventually(c, "the events of "+cause, events, []string{
		"message.delivery.completed completed", "message.processed error", "message.received", "model.call.error"})
	eventually(c, "the row of "+cause, c.newestSession, sessionRow{Key: mainSession, Status: "failed", LastRunError: lastRunError})
	c.expect("/readyz with "+cause, c.health(), record.AnswerReady)
}

func (c *contract) unknownModel() {
	c.applyEdit("agents.defaults.model.primary", "mock/primry")
	c.failedTurn("an unknown model", "The configured model is unavailable", "⚠️ The configured model is unavailable from the pro ... "+
		"nt. This needs a config update (agents.defaults.model); retrying or starting a new session won't fix it.")
	c.expect("the verdict on an unknown model", c.lastVerdict(), verdict{record.CauseModelError, true})
	c.expect("a client's turn on an unknown model", c.smokeError(),
		"The selected model was not found by the provider. Check the model id or choose a different model.")
}

// revokedKey uses a provider of its own, since the real gateway then shuns the provider for a minute.
func (c *contract) revokedKey() {
	var config struct {
		Models struct{ Providers struct{ Mock object } }
	}
	must(c.t, json.Unmarshal([]byte(readFile(c.t, c.config)), &config))
	config.Models.Providers.Mock["apiKey"] = "a-revoked-secret"
	c.applyEdit("models.providers.spare", config.Models.Providers.Mock)
	c.applyEdit("agents.defaults.model.primary", "spare/primary")
	c.failedTurn("a revoked key", "Authentication failed", "Authentication failed (provider returned HTTP 401). ... "+
		"ave expired — try the request again in a moment. If the failure persists, re-authenticate this provider.")
	c.expect("the verdict on a revoked key", c.lastVerdict(), verdict{record.CauseAuth, true})
	c.expect("a client's turn after the key was refused", c.smokeError(), `Inline API key for provider "spare" is temporarily disabled `+
		"after a provider auth/billing failure. Retry after about 1 minute, or switch to a different auth profile/API key.")
	c.applyEdit("agents.defaults.model.primary", "mock/primary")
}

func (c *contract) refusedReply() {
	events := c.recordEvents()
	c.refuseSends(true)
	defer c.refuseSends(false)
	c.write(ownerChat, "@@say:never seen@@")
	eventually(c, "the events of a refused reply", events, []string{
		"message.delivery.error error", "message.processed completed", "message.received", "model.call.completed"})
	eventually(c, "the row of a refused reply", c.newestSession, sessionRow{Key: mainSession, Status: "done"})
}

type channelState struct {
	Running, Connected, TerminalDisconnect bool
	Lifecycle, LastError                   string
}

type channelAccount struct {
	channelState
	LastInboundAt, LastOutboundAt int64
}

func (c *contract) account() channelAccount {
	return rpc[struct{ ChannelAccounts map[string][]channelAccount }](c, "channels.status", object{}).ChannelAccounts["telegram"][0]
}

func (c *contract) channelState() channelState { return c.account().channelState }

func (c *contract) awaitConnected() {
	eventually(c, "the channel with a good token", c.channelState, channelState{Running: true, Connected: true, Lifecycle: "ready"})
}

func (c *contract) wrongBotToken() {
	c.applyEdit("channels.telegram.botToken", "111:wrong")
	eventually(c, "the channel with a wrong token", c.channelState, channelState{Lifecycle: "blocked", TerminalDisconnect: true,
		LastError: `Telegram bot token unauthorized for account "default" (getMe returned 401 from Telegram; source: config token). ` +
			"Update channels.telegram.botToken, channels.telegram.tokenFile, or TELEGRAM_BOT_TOKEN with the current BotFather token."})
	eventually(c, "/readyz with a wrong token", func() bool {
		status, body := httpGet(c.install.ReadyURL)
		return status == 503 && strings.Contains(body, `"failing":["telegram"]`)
	}, true)
	c.applyEdit("channels.telegram.botToken", botToken)
	c.awaitConnected()
}

type pluginReport struct {
	Loaded []string
	Errors []pluginError
}

type pluginError struct{ ID, Error, FailurePhase string }

func (c *contract) pluginReport() pluginReport {
	return rpc[struct{ Plugins pluginReport }](c, "health", object{"probe": true}).Plugins
}

func (c *contract) throwingPlugin() {
	c.edit("plugins", c.writePlugin("bad", `throw new Error("boom")`))
	waitFor(c.t, "the edit to be refused", func() bool {
		return strings.Contains(readFile(c.t, c.home.path("gateway.out")), "plugin load failed")
	})
	c.expect("an edit that adds a plugin that throws is applied", c.configApplied(), false)
	eventually(c, "the plugins after that edit", c.pluginReport, pluginReport{Loaded: []string{"telegram"}})
}

func (c *contract) signalsAfterRestart() {
	eventually(c, "the plugins after a boot with one that throws", c.pluginReport,
		pluginReport{[]string{"telegram"}, []pluginError{{"bad", "Error: boom", "load"}}})
	c.expect("/readyz with a plugin that throws", c.health(), record.AnswerReady)
	received := rpc[recorded](c, "diagnostics.stability", object{"type": "message.received"})
	c.expect("the recorder keeps its events through a restart in the same process", len(received.Events) > 0, true)
}
