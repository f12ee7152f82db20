package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

// tripBreaker kills the stand-in three times. The fourth has its channel suppressed, and these faults too.
func (s *site) tripBreaker(faults standin.Faults) {
	s.t.Helper()
	faults.ChannelSuppressed = true
	for kill := 1; kill <= 3; kill++ {
		waitFor(s.t, "the latest gateway to be seen", func() bool { return s.status().Gateway.PID == s.pid() })
		s.awaitBootAfter(func() {
			// A slow start keeps each from outliving the one before.
			s.misbehave(either(kill == 3, faults, standin.Faults{SlowStart: time.Hour}))
			s.signal(syscall.SIGKILL)
		})
	}
}

func (s *site) hasOpenIncident(code string) bool {
	return slices.ContainsFunc(s.status().Incidents, func(i record.Incident) bool { return i.Code == code })
}

func (s *site) suppressed() bool {
	_, body := httpGet(fmt.Sprintf("http://127.0.0.1:%d/readyz", s.port))
	return strings.Contains(body, "suppressed")
}

func TestCrashLoopIsNotResolvedWhileItsChannelStaysOff(t *testing.T) {
	s := openSite(t, "child")
	s.tripBreaker(standin.Faults{ChannelDown: true})
	wantText(t, "the notice", s.hook.await(t, "Only partly over").Text, "crash_loop", "telegram did not connect")
	s.hook.never(t, "Resolved")
	if s.hasOpenIncident("crash_loop") {
		t.Error("the crash loop is still open, and hides channel_down")
	}
}

func TestChannelThatItsOwnerStoppedIsLeftOff(t *testing.T) {
	s := openSite(t, "child")
	s.tripBreaker(standin.Faults{ChannelStopped: true})
	s.hook.await(t, "Resolved")
	if !s.suppressed() {
		t.Error("the channel was started")
	}
}

func TestBreakerIsLeftAloneDuringAPause(t *testing.T) {
	s := openSite(t, "child")
	s.home.run("pause").exits(0)
	s.awaitState(record.GatewayPaused)
	s.misbehave(standin.Faults{ChannelSuppressed: true})
	s.awaitManyProbes()
	if !s.suppressed() {
		t.Error("the channel was started")
	}
	s.home.run("unpause").exits(0)
	waitFor(t, "the channel to be started", func() bool { return !s.suppressed() })
}

// The breaker's own five minutes must not pass, so this cannot share its processors with much else.
func TestBreakerOfRealGateway(t *testing.T) {
	onDemand(t, "CLAWSUP_TEST_BREAKER", "1")
	if !inSystemd(t) {
		return
	}
	h, hook := newHome(t), newWebhook(t)
	g := newRealGateway(h, currentOpenClaw)
	g.install()
	h.configure("[gateway]\nprobe_interval = \"1s\"", hook.toml("ops"))
	daemon := h.startDaemon()
	suppressed := func() bool {
		_, body := httpGet(fmt.Sprintf("http://127.0.0.1:%d/readyz", g.port))
		return strings.Contains(body, `"suppressed":["telegram"]`)
	}
	for range 3 {
		old := awaitState(h, record.GatewayHealthy).PID
		must(t, syscall.Kill(old, syscall.SIGKILL))
		waitUpTo(t, bootTimeout, "another gateway to serve", func() bool { return g.mainPID() != old && g.ready() })
	}
	if !suppressed() {
		t.Fatal("three kills did not trip the breaker")
	}
	waitUpTo(t, bootTimeout, "the crash loop to be resolved", func() bool { return len(hook.containing("Resolved")) > 0 })
	if status := h.run("status", "--json"); suppressed() || len(hook.ofKind(record.KindAlert)) != 1 {
		t.Errorf("suppressed is %v, and the owner was told %+v\n%s", suppressed(), hook.containing(""), status.stdout)
	}
	hook.once(t, "Resolved: the gateway stays up again")
	g.greet()

	// While the breaker is tripped, the gateway also calls a channel suppressed that its owner has stopped.
	daemon.stop()
	dialAdmin(&g.gateway).call("channels.stop", object{"channel": "telegram"})
	waitFor(t, "the stopped channel to be listed as suppressed", suppressed)
	h.startDaemon()
	waitUpTo(t, bootTimeout, "channel_down", func() bool { return len(hook.containing("channel_down")) > 0 })
	if !suppressed() {
		t.Error("the channel that its owner stopped was started")
	}
	for _, message := range hook.containing("") {
		t.Logf("the owner was told: %s", message.Text)
	}
}
