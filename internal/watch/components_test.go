package watch

import (
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

func TestAPluginsCauseChangesWithItsErrorAndNotWithItsNumbers(t *testing.T) {
	state := func(text string) string {

		return pluginFaults([]record.PluginState{{ID: "maps", Error: text}}, true)[0].Report.State

	}
	for _, tt := range []struct {
		first, second string
		same          bool
	}{
		{"Error: HTTP 401", "Error: HTTP 404", false},
		{"Error: boom", "Error: no module", false},
		{"Error: boom\n at a.js:1", "Error: boom\n at b.js:2", true},
		{"Error: pid 41234 at 2026-12-31T10:00:01.123Z", "Error: pid 5301 at 2027-01-01T04:00:00.000Z", true},
	} {
		if same := state(tt.first) == state(tt.second); same != tt.same {
			t.Errorf("%q and %q are one cause: %v, want %v", tt.first, tt.second, same, tt.same)
		}
	}
}

func TestALoginThatMayRefreshCountsOnlyOnceItHasShownThatItCannot(t *testing.T) {
	terms := []openclaw.LoginTerm{
		{Provider: "key", State: openclaw.LoginLasting},
		{Provider: "unused", State: openclaw.LoginMissing},
		{Provider: "idle", State: openclaw.LoginExpired, MayRefresh: true},
		{Provider: "warned", State: openclaw.LoginExpired, MayRefresh: true},
		{Provider: "token", State: openclaw.LoginExpiring},
	}
	var got []string
	for _, fault := range loginFaults(terms, []string{"warned", "key"}) {
		got = append(got, fault.Report.Subject+" "+fault.Report.State)
	}
	if got, want := strings.Join(got, ", "), "warned expired, token expiring"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALoginsFixSuitsItsKindAndAgent(t *testing.T) {
	for want, term := range map[string]openclaw.LoginTerm{
		"`openclaw models auth login --provider acme`":                          {Provider: "acme", Profile: "acme:me"},
		"`openclaw models auth --agent work login --provider acme`":             {Provider: "acme", Agent: "work"},
		"`openclaw models auth paste-token --provider acme --profile-id 'a b'`": {Provider: "acme", Profile: "a b", Pasted: true},
	} {
		if fix := loginFix(term); !strings.Contains(fix, want) {
			t.Errorf("%q lacks %s", fix, want)
		}
	}
}

func TestABusyDatabaseIsNeitherDamagedNorSound(t *testing.T) {
	busy, broken := databaseReading{err: openclaw.ErrRefused}, databaseReading{record.GatewayDatabase{Agent: "main"}, openclaw.ErrDamaged}
	for _, tt := range []struct {
		readings       []databaseReading
		damaged, sound bool
	}{
		{[]databaseReading{{}, {}}, false, true},
		{[]databaseReading{{}, busy}, false, false},
		{[]databaseReading{busy, broken}, true, false},
	} {
		if damage, sound := judgeDatabases(tt.readings); (damage != nil) != tt.damaged || sound != tt.sound {
			t.Errorf("%v gives the damage %v, and sound is %v", tt.readings, damage, sound)
		}
	}
}

func TestDamageToTheJobsStandsUntilTheyAreRead(t *testing.T) {
	m := newMonitor(t, "")
	for _, step := range []struct {
		result  error
		damaged bool
	}{{openclaw.ErrRefused, false}, {openclaw.ErrDamaged, true}, {openclaw.ErrUnavailable, true}, {nil, false}} {
		m.NoteJobsRead(t.Context(), time.Now(), step.result)
		damage, err := m.Store.JobsDamage(t.Context())
		check(t, err)
		if (damage != "") != step.damaged {
			t.Errorf("after %v the damage is %q", step.result, damage)
		}
	}
}
