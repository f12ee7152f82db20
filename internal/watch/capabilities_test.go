package watch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	withChannel = `channels: {telegram: {}},`
	withPlugin  = `plugins: {entries: {maps: {}}},`
	withAgent   = `agents: {entries: {main: {}, work: {}}},`
	fullConfig  = withChannel + withPlugin + withAgent
	allRunning  = "channel:telegram plugin:telegram plugin:maps plugin:lazy agent:main agent:work"
)

// surveyor feeds a capabilityCheck one survey a minute.
type surveyor struct {
	t *testing.T
	*capabilityCheck
	configFile string
	now        time.Time
}

// newSurveyor has seen everything work.
func newSurveyor(t *testing.T) *surveyor {
	s := &surveyor{t, &capabilityCheck{Monitor: newMonitor(t, "")}, filepath.Join(t.TempDir(), "openclaw.json"), time.Now()}
	s.see(1, fullConfig, allRunning)
	return s
}

// see makes polls of a gateway with this config. running has words such as "channel:telegram" and "plugin:maps:failed".
func (s *surveyor) see(polls int, config, running string) {
	s.t.Helper()
	check(s.t, os.WriteFile(s.configFile, []byte("{"+config+"}"), 0o600))
	install, err := openclaw.Locate(openclaw.Hints{ConfigFile: s.configFile, Env: []string{"HOME=" + s.t.TempDir()}})
	check(s.t, err)
	roster, err := install.Roster()
	check(s.t, err)
	inventory := openclaw.Inventory{
		Listed: map[record.Capability]openclaw.Presence{},
		Kinds:  []record.CapabilityKind{record.CapabilityChannel, record.CapabilityPlugin, record.CapabilityAgent},
	}
	presences := map[string]openclaw.Presence{
		"": openclaw.PresenceWorking, "failed": openclaw.PresenceFailed, "off": openclaw.PresenceOff, "down": openclaw.PresenceDown,
	}
	for word := range strings.FieldsSeq(running) {
		parts := strings.Split(word+":", ":")
		inventory.Listed[record.Capability{Kind: record.CapabilityKind(parts[0]), ID: parts[1]}] = presences[parts[2]]
	}
	for range polls {
		s.now = s.now.Add(time.Minute)
		check(s.t, s.update(s.t.Context(), s.configFile, survey{inventory, roster}, s.now))
	}
}

func (s *surveyor) wantLost(subjects ...string) {
	s.t.Helper()
	wantPresent(s.t, s.Monitor, incident.CapabilityLost, subjects...)
}

func runningBut(word, instead string) string { return strings.Replace(allRunning, word, instead, 1) }

func TestWhatCountsAsALoss(t *testing.T) {
	noChannel, noPlugin := runningBut("channel:telegram plugin:telegram", ""), runningBut("plugin:maps", "")
	for _, tt := range []struct{ name, config, running, want string }{
		{"a channel and its own plugin", withPlugin + withAgent, noChannel, "channel telegram"},
		{"a channel's token", fullConfig, runningBut("channel:telegram", "channel:telegram:off"), "channel telegram"},
		{"a channel's plugin disabled", withChannel + withAgent + `plugins: {entries: {maps: {}}, deny: ["telegram"]}`, noChannel,
			"channel telegram"},
		{"a plugin removed", withChannel + withAgent, noPlugin, "plugin maps"},
		{"a plugin disabled", withChannel + withAgent + `plugins: {entries: {maps: {enabled: false}}}`, noPlugin, "plugin maps"},
		{"a plugin left out of a new allowlist", withChannel + withAgent + `plugins: {entries: {maps: {}}, allow: ["maps"]}`,
			runningBut("plugin:lazy", ""), "plugin lazy"},
		{"an agent", withChannel + withPlugin, runningBut("agent:work", ""), "agent work"},
		{"everything", "", "agent:main", "agent work, channel telegram, plugin maps"},

		{"nothing", fullConfig, allRunning, ""},
		{"a gateway that lists nothing yet", fullConfig, "", ""},
		{"an edit that the gateway has not applied", "", allRunning, ""},
		{"a plugin that is not needed yet", fullConfig, runningBut("plugin:maps plugin:lazy", ""), ""},
		{"a plugin that failed", withChannel + withAgent, runningBut("plugin:maps", "plugin:maps:failed"), ""},
		{"a channel whose plugin failed", fullConfig, noChannel + " channel:telegram:off plugin:telegram:failed", ""},
		{"a channel that is down", fullConfig, runningBut("channel:telegram", "channel:telegram:down"), ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := newSurveyor(t)
			s.see(1, tt.config, tt.running)
			s.wantLost()
			s.see(4, tt.config, tt.running)
			s.wantLost(strings.FieldsFunc(tt.want, func(rune) bool { return false })...)
		})
	}
}

func TestWhatNeverWorkedIsNoLoss(t *testing.T) {
	s := newSurveyor(t)
	s.see(2, withPlugin+withAgent+`channels: {telegram: {}, slack: {}}`, allRunning+" channel:slack:down plugin:slack")
	s.see(4, fullConfig, allRunning)
	s.wantLost()
}

func TestLossesOfOneEditWaitForTheCachedPlugins(t *testing.T) {
	s := newSurveyor(t)
	s.see(2, withChannel, runningBut("agent:work", ""))
	s.wantLost()
	s.see(1, withChannel, runningBut("plugin:maps plugin:lazy agent:main agent:work", "agent:main"))
	s.wantLost("agent work, plugin maps")
}

func TestALossEndsWhenItIsBackOrOld(t *testing.T) {
	s, config, running := newSurveyor(t), withChannel+withPlugin, runningBut("agent:work", "")
	s.capabilityCheck = &capabilityCheck{Monitor: s.Monitor} // a new daemon
	s.see(2, config, running)
	s.wantLost("agent work")
	s.see(1, fullConfig, allRunning)
	s.wantLost()
	s.see(2, config, running)
	s.wantLost("agent work")
	s.see(int(lossShownFor/time.Minute), config, running)
	s.wantLost()

	changed := s.Store.Changed()
	s.see(5, config, running)
	if loop.Ready(changed) {
		t.Error("polls that found nothing new wrote to the store")
	}
}

func TestALossIsToldOnlyAfterAPause(t *testing.T) {
	s, config, running := newSurveyor(t), withChannel+withPlugin, runningBut("agent:work", "")
	pause(t, s.Monitor)
	s.see(2*int(lossShownFor/time.Minute), config, running)
	s.wantLost()
	check(t, s.Store.Update(t.Context(), func(tx *store.Tx) error { return tx.SetPause(nil) }))
	s.see(2, config, running)
	s.wantLost("agent work")
}

func TestWhatARollbackTookIsNoLoss(t *testing.T) {
	for endedAgo, want := range map[time.Duration][]string{-time.Hour: nil, time.Hour: {"agent work"}} {
		s := newSurveyor(t)
		restart := record.Restart{
			Request: record.Request{ID: "r"}, State: record.RestartRolledBack, Rollback: &record.Rollback{},
			CreatedAt: time.Now().Add(-2 * time.Hour), EndedAt: time.Now().Add(-endedAgo),
		}
		check(t, s.Store.Update(t.Context(), func(tx *store.Tx) error { return tx.SaveRestart(restart) }))
		s.see(3, withChannel+withPlugin, runningBut("agent:work", ""))
		s.wantLost(want...)
	}
}

func TestAnotherGatewayHasLostNothing(t *testing.T) {
	s := newSurveyor(t)
	s.configFile = filepath.Join(t.TempDir(), "openclaw.json")
	s.see(3, "", "agent:main")
	s.wantLost()
}
