package e2e

import (
	"fmt"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

// Between two processes of such a server, systemd alone holds the port. It is no orphan to be ended.
func TestSocketActivatedServerKeepsItsManager(t *testing.T) {
	t.Parallel()
	if !inSystemd(t) {
		return
	}
	s, port := newSite(newHome(t)), freePort(t)
	h := s.home
	s.runByHand()
	writeFile(t, h.path("front.socket"), fmt.Sprintf("[Unit]\nDefaultDependencies=no\n[Socket]\nListenStream=127.0.0.1:%d\n", port))
	writeFile(t, h.path("front.service"), fmt.Sprintf("[Unit]\nDefaultDependencies=no\nRequires=front.socket\nAfter=front.socket\n"+
		"[Service]\nExecStart=/lib/systemd/systemd-socket-proxyd 127.0.0.1:%d\nRestart=always\nRestartSec=3\n", s.port))
	systemctl(t, "link", h.path("front.socket"), h.path("front.service"))
	systemctl(t, "start", "front.service")
	s.configure("systemd", `kind = "generic"`, `unit = "front.service"`, fmt.Sprintf(`health_url = "http://127.0.0.1:%d/healthz"`, port))
	s.startDaemon()
	s.awaitState(record.GatewayHealthy)

	for _, end := range []func(){
		func() { systemctl(t, "kill", "--signal=KILL", "front.service") },
		func() { s.restart("a new front").exits(0) },
	} {
		old := unitProperty(t, "front.service", "MainPID")
		end()
		waitFor(t, "systemd to start another", func() bool {
			now := unitProperty(t, "front.service", "MainPID") // which fails once the manager is gone
			return now != "0" && now != old
		})
		s.awaitState(record.GatewayHealthy)
	}
	s.hook.never(t, "ends the old gateway")
}
