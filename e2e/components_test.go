package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

const (
	componentPolls = `poll_interval = "50ms"`
	notADatabase   = "file is not a database"
)

// awaitComponentCheck has a plugin fail and recover, which proves that the daemon has since looked at every component.
func (s *site) awaitComponentCheck(faults standin.Faults) {
	s.t.Helper()
	marked := faults
	marked.BrokenPlugins = append(slices.Clone(faults.BrokenPlugins), "marker")
	isMarker := func(i record.Incident) bool { return i.Subject == "marker" }
	s.misbehave(marked)
	waitFor(s.t, "the marker to fail", func() bool { return slices.ContainsFunc(s.status().Incidents, isMarker) })
	s.misbehave(faults)
	waitFor(s.t, "the marker to recover", func() bool { return !slices.ContainsFunc(s.status().Incidents, isMarker) })
}

// awaitAlerts waits until the alerts sent are as many as parts, and wants each to hold its part.
func (s *site) awaitAlerts(parts ...string) {
	s.t.Helper()
	var alerts []received
	waitFor(s.t, "the alerts "+strings.Join(parts, ", "), func() bool {
		sent := s.status().Outbox.Pending == 0
		alerts = slices.DeleteFunc(s.alerts(), func(alert received) bool { return strings.Contains(alert.Text, "marker") })
		return sent && len(alerts) >= len(parts)
	})
	for n, alert := range alerts {
		if n >= len(parts) || !strings.Contains(alert.Text, parts[n]) {
			s.t.Errorf("alert %d is not the one of %q:\n%s", n, parts, alert.Text)
		}
	}
}

func (s *site) awaitAllResolved() {
	s.t.Helper()
	waitFor(s.t, "every incident to be resolved", func() bool {
		status := s.status()
		return status.Gateway.State == record.GatewayHealthy && len(status.Incidents) == 0
	})
}

func TestAFailedPluginIsToldForEachCauseUntilItIsDisabled(t *testing.T) {
	s := openSite(t, "child", componentPolls)
	s.edit("plugins", s.writePlugin("maps", ""))
	s.awaitComponentCheck(standin.Faults{})
	s.awaitAlerts()

	s.writePlugin("maps", `throw new Error("no key")`)
	s.selfRestart()
	s.awaitAlerts("maps: Error: no key")
	s.writePlugin("maps", `throw new Error("no disk")`)
	s.selfRestart()
	s.awaitAlerts("maps: Error: no key", "maps: Error: no disk")
	s.hook.never(t, "(plugin_failed, maps)\nWhere") // a restart resolves nothing

	s.edit("plugins.entries.maps.enabled", false)
	s.awaitAllResolved()
	s.awaitManyProbes()
	s.awaitAlerts("no key", "no disk")
}

func TestADamagedDatabaseIsOneAlertAndNoRestart(t *testing.T) {
	s := openSite(t, "commands", componentPolls)
	s.misbehave(standin.Faults{DatabaseError: notADatabase, ChannelDown: true})
	s.awaitAlerts("state/openclaw.sqlite")
	s.awaitState(record.GatewayDegraded)
	s.crashDaemon()
	s.awaitManyProbes()
	s.awaitAlerts("gateway_state_damaged")
	s.hook.never(t, "Resolved")

	s.clearFaults()
	s.awaitAllResolved()
	s.wantBoots(1)
}

func TestDamageToAnAgentsDatabaseNamesItsFile(t *testing.T) {
	s := openSite(t, "child", componentPolls)
	s.misbehave(standin.Faults{AgentDatabaseError: notADatabase})
	s.awaitAlerts("agents/main/agent/openclaw-agent.sqlite")
	s.clearFaults()
	s.awaitAllResolved()
}

func TestADamagedDatabaseIsSeenWithNoConnection(t *testing.T) {
	for name, header := range map[string]string{"in its header": "rubbish", "in the log": "SQLite format 3\x00"} {
		t.Run(name, func(t *testing.T) {
			s := openSite(t, "child", componentPolls)
			file := s.home.path(".openclaw", "state", "openclaw.sqlite")
			writeFile(t, file, "SQLite format 3\x00")
			s.awaitComponentCheck(standin.Faults{})
			s.awaitAlerts()

			s.misbehave(standin.Faults{NoHandshake: true})
			writeFile(t, file, header)
			s.selfRestart()
			s.hook.await(t, "gateway_state_damaged")
			s.awaitState(record.GatewayDegraded)
		})
	}
}

func TestALockedDatabaseIsNotDamaged(t *testing.T) {
	s := openSite(t, "child", componentPolls)
	s.awaitComponentCheck(standin.Faults{DatabaseError: "database is locked"})
	s.hook.never(t, "gateway_state_damaged")
}

func loginFor(kind string, refreshable bool, left time.Duration) standin.Faults {
	return standin.Faults{Login: &standin.Login{Type: kind, Refreshable: refreshable, EndsAt: time.Now().Add(left)}}
}

func TestALoginIsToldAsItEndsAndWhenItHas(t *testing.T) {
	s := newSite(newHome(t))
	t.Parallel()
	idle := loginFor("oauth", true, -time.Hour)
	s.misbehave(idle)
	s.open("child", componentPolls)
	s.awaitComponentCheck(idle)
	s.awaitAlerts()

	s.misbehave(loginFor("oauth", false, time.Hour))
	s.awaitAlerts("openclaw models auth login --provider acme")
	s.misbehave(loginFor("oauth", false, -time.Second))
	s.awaitAlerts("acme expires on", "acme has expired")
	s.misbehave(loginFor("oauth", true, time.Hour))
	s.awaitAllResolved()
}

func TestWhatWentWhileNobodyWatchedIsToldOnceEachTime(t *testing.T) {
	s := openSite(t, "commands", componentPolls)
	s.edit("agents.entries", object{"main": object{}, "work": object{}})
	s.edit("plugins", s.writePlugin("maps", ""))
	waitFor(t, "all to be remembered", func() bool { return s.remembers("work") && s.remembers("maps") && s.remembers("telegram") })
	whole := readFile(t, s.config)
	const loss = "(capability_lost, agent work, channel telegram, plugin maps; "
	lose := func() {
		s.daemon.stop()
		for _, key := range []string{"agents.entries.work", "plugins", "channels"} {
			s.edit(key, nil)
		}
		s.awaitBootAfter(func() { s.home.exec("sh", "restart.sh").exits(0) })
		s.startDaemon()
	}

	lose()
	s.awaitAlerts(loss)
	s.crashDaemon()
	s.awaitManyProbes()
	s.awaitAlerts(loss)

	must(t, os.WriteFile(s.config, []byte(whole), 0o600))
	s.awaitAllResolved()
	waitFor(t, "the channel to connect", func() bool { return s.remembers("telegram") })
	lose()
	s.awaitAlerts(loss, loss)
}
