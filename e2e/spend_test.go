package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

// tokensTotal reads the daemon's metric. It is 0 while there is none.
func (h *home) tokensTotal() float64 {
	h.t.Helper()
	match := regexp.MustCompile(`(?m)^clawsup_agent_tokens_total (\S+)$`).FindStringSubmatch(h.get("/metrics"))
	if match == nil {
		return 0
	}
	total, err := strconv.ParseFloat(match[1], 64)
	must(h.t, err)
	return total
}

func (s *site) awaitTokensAbove(n float64) {
	s.t.Helper()
	waitFor(s.t, fmt.Sprint("more tokens than ", n), func() bool { return s.home.tokensTotal() > n })
}

func TestTokensAreCountedOnceAcrossRestarts(t *testing.T) {
	s := openSite(t, "commands", `poll_interval = "100ms"`)
	s.awaitTokensAbove(0)
	greeting := s.home.tokensTotal()
	s.misbehave(standin.Faults{PromptTokens: 993})
	s.chat.write(ownerChat, "@@exec:true@@")
	must(t, s.dir.Heartbeat("check"))
	s.awaitTokensAbove(greeting + 2999)

	s.daemon.stop()
	s.chat.write("-100", "@@say:unwatched@@")
	s.chat.await(t, "unwatched")
	s.startDaemon()
	s.awaitBootAfter(func() { s.home.exec("sh", "restart.sh").exits(0) })
	s.awaitState(record.GatewayHealthy)
	s.chat.write(ownerChat, "@@say:again@@")
	s.awaitTokensAbove(greeting + 4999)
	expectSame(t, "the tokens of five calls", s.home.tokensTotal()-greeting, 5000.0)
}

// It takes a minute and a boot, so it runs on demand.
func TestSpendOnRealGateway(t *testing.T) {
	onDemand(t, "CLAWSUP_TEST_SPEND", "1")
	if !inSystemd(t) {
		return
	}
	h, hook := newHome(t), newWebhook(t)
	g := newRealGateway(h, currentOpenClaw)
	g.edit("agents.defaults.heartbeat", object{"every": "30m", "prompt": "@@say:HEARTBEAT_OK@@"})
	g.install()
	g.greet()
	h.configure("[gateway]\npoll_interval = '1s'", hook.toml("ops"))
	h.startDaemon()
	awaitState(h, record.GatewayHealthy)
	awaitTotal := func(want float64) {
		t.Helper()
		waitFor(t, fmt.Sprint(want, " tokens"), func() bool { return h.tokensTotal() >= want })
		expectSame(t, "the tokens", h.tokensTotal(), want)
	}

	g.model.promptTokens.Store(449_993)
	g.chat.write(ownerChat, "@@exec:true@@")
	awaitTotal(900_000)
	g.chat.write(ownerChat, "/new") // or the next turn would first compact so large a history
	g.chat.await(t, "New session")
	g.model.promptTokens.Store(993)
	g.openclaw("system", "event", "--text", "check", "--mode", "now").exits(0)
	awaitTotal(901_000)
	hook.never(t, "spend_high")

	g.model.promptTokens.Store(2_599_993)
	job := decode[struct{ ID string }](
		g.openclaw("cron", "add", "--name", "digest", "--every", "24h", "--message", "go", "--no-deliver", "--json").exits(0))
	g.openclaw("cron", "run", job.ID).exits(0)
	hook.await(t, `The biggest spender is the job "digest", with 2,600,000.`)
	hook.await(t, "`openclaw cron disable "+job.ID+"`")
	g.openclaw("cron", "disable", job.ID).exits(0).says(`"enabled": false`)
	awaitTotal(3_501_000)
}
