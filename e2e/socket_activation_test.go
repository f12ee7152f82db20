package e2e

import (
	"fmt"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

// openBehindSocket has clawsup watch a socket-activated proxy in front of the stand-in. restart is that service's Restart= setting.
func openBehindSocket(t *testing.T, restart string) *site {
	t.Helper()
	s, port := newSite(newHome(t)), freePort(t)
	h := s.home
	s.runByHand()
	writeFile(t, h.path("front.socket"), fmt.Sprintf("[Unit]\nDefaultDependencies=no\n[Socket]\nListenStream=127.0.0.1:%d\n", port))
	writeFile(t, h.path("front.service"), fmt.Sprintf("[Unit]\nDefaultDependencies=no\nRequires=front.socket\nAfter=front.socket\n"+
		"[Service]\nExecStart=/lib/systemd/systemd-socket-proxyd 127.0.0.1:%d\nRestart=%s\nRestartSec=3\n", s.port, restart))
	systemctl(t, "link", h.path("front.socket"), h.path("front.service"))
	systemctl(t, "start", "front.service")
	s.configure("systemd", `kind = "generic"`, `unit = "front.service"`, fmt.Sprintf(`health_url = "http://127.0.0.1:%d/healthz"`, port))
	s.startDaemon()
	s.awaitState(record.GatewayHealthy)
	return s
}

// replaceFront does something that ends the proxy, and waits until the daemon has seen the next one serve.
func (s *site) replaceFront(end func()) {
	s.t.Helper()
	old := unitProperty(s.t, "front.service", "MainPID")
	end()
	waitFor(s.t, "systemd to start another", func() bool {
		now := unitProperty(s.t, "front.service", "MainPID") // which fails once the manager is gone
		return now != "0" && now != old
	})
	s.awaitState(record.GatewayHealthy)
}

// With Restart=no, the next caller starts the server, and the unit forgets how the last one ended.
// With Restart=always, systemd alone holds the port for a while. It is no orphan to be ended.
func TestCrashOfASocketActivatedServerIsTold(t *testing.T) {
	t.Parallel()
	for _, restart := range []string{"no", "always"} {
		t.Run(restart, func(t *testing.T) {
			t.Parallel()
			if !inSystemd(t) {
				return
			}
			s := openBehindSocket(t, restart)
			s.replaceFront(func() { systemctl(t, "restart", "front.service") })
			s.replaceFront(func() { s.restart("a new front").exits(0) })
			s.awaitManyProbes()
			if len(s.alerts()) > 0 {
				t.Fatalf("restarts that were asked for gave %+v", s.alerts())
			}

			s.replaceFront(func() { systemctl(t, "kill", "--signal=KILL", "front.service") })
			s.hook.await(t, "Resolved")
			if alerts := s.alerts(); len(alerts) != 1 {
				t.Fatalf("the crash gave %+v", alerts)
			}
			wantText(t, "the alert", s.alerts()[0].Text, "gateway_down", "SIGKILL")
			s.hook.never(t, "ends the old gateway")
		})
	}
}
