package restart

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

// prepare boots the gateway on a config that works, and plays a script of what happens before the restart.
func (f *fixture) prepare(script string) {
	f.gateway.agent.version, f.gateway.agent.installed = "1", "1"
	f.bootOn(agentConfig(""))
	for action := range strings.SplitSeq(script, ", ") {
		switch verb, rest, _ := strings.Cut(action, " "); verb {
		case "chat":
			f.chat()
		case "live":
			f.applyLive(agentConfig(rest))
		case "edit":
			f.edit(agentConfig(rest))
		case "reboot":
			f.gateway.agent.live = false
			f.look()
		case "trouble":
			f.gateway.agent.trouble = rest
		case "pause":
			f.gateway.agent.pausedUntil = time.Now().Add(10 * time.Minute)
		case "stop":
			f.gateway.stopped = true
		case "update":
			f.gateway.agent.installed = "2"
		}
	}
}

func (f *fixture) restartWith(apply string) record.Restart {
	if apply != "" {
		apply = agentConfig(apply)
	}
	f.submit(apply)
	f.run(f.t.Context(), f.newManager())
	return f.stored()
}

func TestARestartProvesTheAgent(t *testing.T) {
	const (
		done, undone = record.RestartCompleted, record.RestartRolledBack
		token        = "the token or login of the channel telegram was refused"
		key          = "the model or its key was refused in a test turn"
		plugin       = "the plugin voice failed to load"
		noBetter     = "did no better"
	)
	for _, tt := range []struct {
		name, before, apply string
		want                record.RestartState
		wantConfig          string
		starts, turns       int
		says                string // in the details; if it is empty, there are none
	}{
		{"unchanged", "chat", "", done, "", 1, 0, ""},
		{"unchanged on a fresh install", "", "", done, "", 1, 0, ""},
		{"a live edit that has worked", "live color=b, chat", "", done, "color=b", 1, 0, ""},
		{"a turn from before a live edit proves nothing", "chat, live color=b", "", done, "color=b", 1, 1, ""},
		{"a new token, key and plugin", "chat", "token=b key=b plugin=b", done, "token=b key=b plugin=b", 1, 1, ""},
		{"a new version", "chat, update", "", done, "", 1, 1, ""},
		{"a new version while the gateway is down", "chat, update, stop", "", done, "", 1, 1, ""},
		{"the good config is applied over a bad edit", "chat, live token=badtoken", "color=a", done, "", 1, 1, ""},
		{"a channel that was down comes back", "trouble offline, chat, reboot, trouble", "", done, "", 1, 0, ""},
		{"a channel is removed", "chat", "channel=", done, "channel=", 1, 1, ""},

		{"a mistyped token", "chat", "token=badtoken", undone, "", 2, 0, token},
		{"a mistyped key", "chat", "key=badkey", undone, "", 2, 2, key},
		{"a plugin that throws", "chat", "plugin=badplugin", undone, "", 2, 0, plugin},
		{"a mistyped key on a fresh install", "", "key=badkey", undone, "", 2, 2, key},
		{"a token that was applied live", "chat, live token=badtoken, chat", "", undone, "", 2, 0, token},
		{"a key that was applied live", "chat, live key=badkey, chat", "", undone, "", 2, 2, key},
		{"and on a fresh install", "live key=badkey", "", undone, "", 2, 2, key},
		{"and then booted on", "live key=badkey, reboot", "", undone, "", 2, 2, key},
		{"and then edited again", "chat, live key=badkey, live key=badkey color=b", "", undone, "", 2, 2, key},
		{"and has paused the provider", "chat, live key=badkey, chat, pause", "", undone, "", 2, 0, "paused"},
		{"an edit while the gateway is down", "chat, stop, edit token=badtoken", "", undone, "", 2, 0, token},
		{"back to the live edit that worked", "chat, live color=b, chat, live color=c", "key=badkey", undone, "color=b", 2, 2, key},

		{"an overloaded provider", "chat, trouble overloaded", "key=b", done, "key=b", 1, 1, "did not succeed: 503"},
		{"no network", "chat", "token=offline", done, "token=offline", 1, 1, "telegram has not connected"},
		{"a new key while the provider is paused", "chat, pause", "key=b", done, "key=b", 1, 0, "paused"},
		{"a revoked key and an unrelated edit", "chat, trouble badkey", "color=b", done, "color=b", 1, 1, key},
		{"a revoked token and an unrelated edit", "chat, stop, trouble badtoken", "color=b", done, "color=b", 1, 1, token},
		{"a key known to be revoked", "chat, trouble badkey, chat", "key=b", done, "key=b", 1, 1, key + ", as before"},
		{"a token known to be revoked", "chat, trouble badtoken", "token=b", done, "token=b", 1, 1, token + ", as before"},
		{"a plugin known to throw", "chat, trouble badplugin", "plugin=b", done, "plugin=b", 1, 1, plugin + ", as before"},
		{"a new channel is refused", "live channel=, chat", "token=badtoken", done, "token=badtoken", 1, 1, token},
		{"a new version is refused", "chat, update, trouble badkey", "", done, "", 1, 1, key},
		{"a key that was revoked unseen", "chat, trouble badkey", "key=b", done, "key=b", 3, 3, noBetter},
		{"a plugin that broke unseen", "chat, stop, trouble badplugin", "color=b", done, "color=b", 3, 1, noBetter},
	} {
		withFixture(t, tt.name, func(t *testing.T, f *fixture) {
			f.prepare(tt.before)
			r := f.restartWith(tt.apply)
			if r.State != tt.want || len(r.Starts) != tt.starts || f.gateway.agent.testTurns != tt.turns {
				t.Errorf("%s after %d starts and %d turns, want %s, %d and %d",
					r.State, len(r.Starts), f.gateway.agent.testTurns, tt.want, tt.starts, tt.turns)
			}
			if got, want := readText(f.gateway.file), agentConfig(tt.wantConfig); got != want || f.gateway.config != want {
				t.Errorf("the config is %s, want %s", got, want)
			}
			if details := Details(r); !strings.Contains(strings.ToLower(details), tt.says) || (details == "") != (tt.says == "") {
				t.Errorf("the details are %q, want %q", details, tt.says)
			}
			told, err := f.store.MessagesOfNote(t.Context(), ownerNote(r, incident.Wording{}).ID)
			if err != nil || (len(told) == 0) != (tt.says == "") {
				t.Errorf("the owner was told %+v (%v)", told, err)
			}
		})
	}
}

func TestTheVerdictOnTheAgentSurvivesACrash(t *testing.T) {
	for _, tt := range []struct {
		before, apply string
		want          record.RestartState
		wantConfig    string
	}{
		{"chat, live key=badkey", "", record.RestartRolledBack, ""},
		{"chat", "token=badtoken", record.RestartRolledBack, ""},
		{"chat, trouble badkey", "key=b", record.RestartCompleted, "key=b"},
	} {
		for _, step := range record.StepNames() {
			for _, afterWork := range []bool{false, true} {
				if afterWork && testing.Short() {
					continue
				}
				withFixture(t, fmt.Sprint(tt.before, tt.apply, " ", step, " ", afterWork), func(t *testing.T, f *fixture) {
					f.prepare(tt.before)
					f.submit(map[bool]string{true: agentConfig(tt.apply)}[tt.apply != ""])
					f.crashIn(f.newManager(), step, afterWork)
					f.run(t.Context(), f.newManager())
					if r := f.stored(); r.State != tt.want || f.gateway.config != agentConfig(tt.wantConfig) || Details(r) == "" {
						t.Errorf("got %s: %s", f.summary(), Details(r))
					}
				})
			}
		}
	}
}

func TestAGatewayThatServedIsNotLeftDownByItsRollback(t *testing.T) {
	withFixture(t, "the good config no longer starts", func(t *testing.T, f *fixture) {
		f.prepare("chat")
		f.gateway.agent.dieOn = agentConfig("")
		r := f.restartWith("key=badkey")
		if r.State != record.RestartCompleted || f.gateway.config != agentConfig("key=badkey") || len(r.Evidence.Unproven) != 1 {
			t.Errorf("got %s: %s", f.summary(), Details(r))
		}
	})
}

func TestARecoveryCallsNoModelAndBlamesNoToken(t *testing.T) {
	withFixture(t, "after a bad edit", func(t *testing.T, f *fixture) {
		f.prepare("chat, live token=badtoken key=badkey")
		m := f.newManager()
		m.release(nil)
		check(t, m.Recover(t.Context(), f.gateway, f.gateway.observation(), "a test", record.Recovery{}))
		check(t, (<-m.recoveries).execute(t.Context()))
		if f.stored().State != record.RestartCompleted || f.gateway.agent.testTurns != 0 || f.gateway.agent.bot != agentConfig("") {
			t.Errorf("got %s after %d turns, with the bot of %s", f.summary(), f.gateway.agent.testTurns, f.gateway.agent.bot)
		}
		if r := f.restartWith(""); r.State != record.RestartRolledBack {
			t.Errorf("the next restart took the edit for tested: %s", f.summary())
		}
	})
}

func TestWhichKeysChangedSinceTheAgentWorked(t *testing.T) {
	const key = "models.providers.m.apiKey"
	for script, want := range map[string][]string{
		"":                                  nil,
		"chat, live color=b, chat":          nil,
		"live key=badkey":                   {key},
		"chat, live key=badkey, chat":       {key},
		"live key=badkey, reboot, chat":     {key},
		"chat, live token=badtoken, chat":   {"channels.telegram.botToken"},
		"chat, live plugin=badplugin, chat": {"plugins.x"},
		"chat, live color=b, chat, live color=b key=badkey, chat, live color=c key=badkey": {key, "ui"},
	} {
		withFixture(t, script, func(t *testing.T, f *fixture) {
			f.prepare(script)
			hint := ""
			if want != nil {
				hint = FormatChanges([]record.ConfigChange{{File: f.gateway.file, Keys: want}})
				hint += "\n`clawsup undo` puts back the last config that worked."
			}
			if got := f.newManager().EditHint(t.Context(), f.gateway); got != hint {
				t.Errorf("got %q, want %q", got, hint)
			}
		})
	}
}

func TestOnlyTheDefaultWaitIsEndedByEvidence(t *testing.T) {
	for _, tt := range []struct {
		name, toml, before, apply string
		wantWait                  bool
	}{
		{"unchanged", "", "chat", "", false},
		{"the owner's own time", "[gateway]\nsettle = '3s'", "chat", "", true},
		{"a new config", "", "chat", "color=b", true},
		{"a plugin has failed", "", "chat, trouble badplugin", "", true},
	} {
		withFixture(t, tt.name, func(t *testing.T, f *fixture) {
			f.cfg = parseConfig(t, tt.toml)
			f.prepare(tt.before)
			r := f.restartWith(tt.apply)
			ready := f.gateway.goneAt.Add(time.Second)
			if waited := r.Step().StartedAt.Sub(ready); waited >= 3*time.Second != tt.wantWait || !r.Evidence.Channels[0].Connected {
				t.Errorf("it went on %v after the gateway was ready, with %+v", waited, r.Evidence)
			}
		})
	}
}

func TestWhatRunsIsNotValidatedAgain(t *testing.T) {
	for _, tt := range []struct {
		name, before, program, apply string
		want                         int
	}{
		{"it was booted on", "", "a", "", 0},
		{"it was applied live", "live color=b", "a", "", 0},
		{"only a secret was applied live", "live key=b", "a", "", 1},
		{"an edit that is not applied", "edit color=b", "a", "", 1},
		{"a candidate", "", "a", "color=b", 1},
		{"another program", "", "b", "", 1},
		{"a program that cannot be seen", "", "", "", 1},
	} {
		withFixture(t, tt.name, func(t *testing.T, f *fixture) {
			f.gateway.agent.program, f.gateway.agent.hidesKey = "a", true
			f.prepare(tt.before)
			m := f.newManager()
			m.MarkGoodIfRunning(t.Context(), f.gateway, f.gateway.observation(), false)
			f.gateway.agent.program = tt.program
			m.MarkGoodIfRunning(t.Context(), f.gateway, f.gateway.observation(), false)
			f.submit(map[bool]string{true: agentConfig(tt.apply)}[tt.apply != ""])
			f.run(t.Context(), m)
			if got := f.gateway.agent.validations; got != tt.want || f.stored().State != record.RestartCompleted {
				t.Errorf("%s after %d validations, want %d", f.stored().State, got, tt.want)
			}
		})
	}
}

func TestARestartLetsAnImminentCronSlotRun(t *testing.T) {
	const s = time.Second
	for _, tt := range []struct {
		name        string
		job         openclaw.CronJob
		due         time.Duration
		least, most time.Duration
	}{
		{"seconds away", openclaw.CronJob{Enabled: true, Interval: time.Hour}, 10 * s, 11 * s, 12 * s},
		{"a short run", openclaw.CronJob{Enabled: true, Interval: time.Hour, Timeout: 4 * s}, 10 * s, 15 * s, 16 * s},
		{"a long run is left to the drain", openclaw.CronJob{Enabled: true, Timeout: time.Hour}, 10 * s, 31 * s, 32 * s},
		{"it has just begun", openclaw.CronJob{Enabled: true, Interval: time.Hour, Timeout: 4 * s}, -2 * s, 3 * s, 4 * s},
		{"it has long been running", openclaw.CronJob{Enabled: true, Timeout: time.Hour}, -time.Minute, 0, s},
		{"always seconds away", openclaw.CronJob{Enabled: true, Interval: 5 * s}, 3 * s, 4 * s, 5 * s},
		{"it never begins", openclaw.CronJob{Enabled: true, Name: "stuck"}, 10 * s, 15 * s, 16 * s},
		{"minutes away", openclaw.CronJob{Enabled: true}, 2 * time.Minute, 0, s},
		{"long overdue", openclaw.CronJob{Enabled: true, Name: "stuck"}, -time.Hour, 0, s},
		{"disabled", openclaw.CronJob{}, 10 * s, 0, s},
		{"the heartbeat", openclaw.CronJob{Enabled: true, BuiltIn: true}, 10 * s, 0, s},
	} {
		withFixture(t, tt.name, func(t *testing.T, f *fixture) {
			tt.job.NextAt = time.Now().Add(tt.due)
			f.gateway.agent.jobs = []openclaw.CronJob{tt.job}
			r := f.restartWith("")
			if waited := r.Starts[0].At.Sub(r.CreatedAt); waited < tt.least || waited > tt.most {
				t.Errorf("it waited %v, want %v to %v", waited, tt.least, tt.most)
			}
		})
	}
}

func TestWhichKeysCanBreakATurn(t *testing.T) {
	for key, want := range map[string]bool{
		"agents.defaults.model.primary": true, "agents.defaults.model": true, "agents.entries.work.model": true, "agents.list": true,
		"models.providers.openai.apiKey": true, "auth.order.openai": true, "env.OPENAI_API_KEY": true,
		"agents.defaults.heartbeat.model": false, "agents.defaults.timeoutSeconds": false, "models.catalogRefresh.enabled": false,
		"gateway.auth.token": false, "channels.telegram.botToken": false, "messages.ackReactionScope": false,
	} {
		if got := changes(record.Before{ChangedKeys: []string{key}}, modelKey().MatchString); got != want {
			t.Errorf("%s: got %v", key, got)
		}
	}
}

func TestTheAgentWhoseModelChangedIsTested(t *testing.T) {
	for keys, want := range map[string]string{
		"ui agents.entries.work.model.primary":            "work",
		"agents.defaults.model agents.entries.work.model": "",
		"agents.entries.work.name":                        "",
	} {
		if got := changedAgent(strings.Fields(keys)); got != want {
			t.Errorf("%s: got %q, want %q", keys, got, want)
		}
	}
}
