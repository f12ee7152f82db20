package doctor

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

const channel = "[[notify]]\nkind = 'webhook'\nurl = 'http://127.0.0.1:1/hook'\n"

// newWatchedRig is a rig with a running daemon and a channel, and lingering on.
func newWatchedRig(t testing.TB, system string) *rig {
	r := newRig(t, system)
	r.configure(channel)
	r.scope.Status.Daemon.Running = true
	r.write("/var/lib/systemd/linger/owner", "")
	return r
}

// shows sets what systemctl says of units, each a name and what differs from a running one.
func (r *rig) shows(units ...string) {
	var blocks []string
	for _, unit := range units {
		blocks = append(blocks, "LoadState=loaded\nActiveState=active\nUnitFileState=enabled\nId="+strings.ReplaceAll(unit, " ", "\n"))
	}
	r.answers["systemctl --user show --property=Id"] = strings.Join(blocks, "\n\n") + "\n"
}

func TestWhatSystemdHasLoaded(t *testing.T) {
	const gateway = "openclaw-gateway.service"
	r := newWatchedRig(t, "linux")
	r.install(gateway, fixture(t, "stock.service"))
	r.installed().is("info unknown")
	for state, expected := range map[string]string{
		"":                        "",
		" ActiveState=inactive":   "",
		" UnitFileState=disabled": "warning not_loaded",
		" LoadState=not-found":    "error not_loaded",
		" NeedDaemonReload=yes":   "warning loaded_differs",
		" ActiveState=failed":     "error service_failing",
		" SubState=auto-restart NRestarts=9 Result=exit-code": "error service_failing",
		" SubState=auto-restart NRestarts=9 Result=success":   "",
	} {
		r.shows(gateway + state)
		r.installed().is(want(expected)...)
	}

	r.install("a.timer", "[Timer]\nOnBootSec=5\n")
	r.install("openclaw-watchdog.service", "[Service]\nExecStart=/bin/true\n")
	r.install("second.service", fixture(t, "stock.service"))
	r.install("other-port.service", strings.Replace(fixture(t, "stock.service"), "18789", "19001", 1))
	r.install("masked.service", "")
	r.write("/etc/systemd/system/vendor.service", "[Service]\nExecStart=/gone\n")
	const off = " ActiveState=inactive UnitFileState=disabled"
	r.shows(gateway, "a.timer", "openclaw-watchdog.service"+off, "second.service"+off, "other-port.service")
	r.installed().is()
	r.shows(gateway, "a.timer"+off, "openclaw-watchdog.service"+off+" TriggeredBy=a.timer", "second.service", "other-port.service")
	r.remove("/var/lib/systemd/linger/owner")
	r.installed().is("error duplicate_gateway", "warning not_loaded", "warning rival_supervisor", "warning linger_off").
		says("disable --now second.service")
}

func TestAMachineWithNothingInstalled(t *testing.T) {
	r := newRig(t, "linux")
	r.installed().is("warning not_installed", "warning not_installed", "warning no_independent_channel")
	r.configure("[gateway]\nkind = 'none'")
	r.installed().is("info not_installed")
	r = newWatchedRig(t, "linux")
	r.configure("[gateway]\nunit = 'mine'\n" + channel)
	r.installed().is("error not_loaded")
	r.configure("[gateway]\nmanager = 'rpc'\n[[notify]]\nkind = 'gateway'")
	r.installed().is("warning no_independent_channel")
	r.scope.OwnerBot = true
	r.installed().is()
}

func TestCrontabLines(t *testing.T) {
	for table, expected := range map[string]string{
		"# 0 3 * * * gone\nMAILTO=''\n0 3 * * * cd / && true >/dev/null 2>&1":     "",
		"*/5 * * * * openclaw status":                                             "error program_missing",
		"PATH = \"/home/owner/.npm-global/bin:/usr/bin\"\n@daily openclaw status": "",
		"0 3 * * 1-5 /bin/true >> ~/logs/a.log":                                   "error log_dir_missing",
		"0 3 * * * cd ~/gone && ./job":                                            "error work_dir_missing",
		"0 3 * * * /bin/true > /bin/$(date +%F)":                                  "error unreadable",
		`0 3 * * * /bin/true > /bin/$(date +\%F)`:                                 "",
		"* * * * * true || systemctl --user restart openclaw-gateway":             "warning rival_supervisor",
		"@reboot ~/.npm-global/bin/openclaw gateway start":                        "",
		"@daily /bin/true --token " + token:                                       "warning secret_inline",
		"API_TOKEN=" + token:                                                      "warning secret_inline",
	} {
		r := newWatchedRig(t, "linux")
		r.scope.Config.Gateway.Kind = config.KindNone
		r.answers["crontab -l"] = table + "\n"
		r.installed().is(want(expected)...)
	}
}

func TestConfiguredCommandsGetTheDaemonsPath(t *testing.T) {
	r := newWatchedRig(t, "linux")
	r.programs("/opt/clawsup", "/opt/tools/page")
	r.Path = "/opt/tools:/usr/bin"
	r.install("clawsup.service", "[Service]\nExecStart=/opt/clawsup daemon\nRestart=always\nEnvironment=PATH=/usr/bin:/bin\n")
	r.shows("clawsup.service")
	const entries = "[gateway]\nkind = 'none'\n[[notify]]\nkind = 'command'\ncommand = ['page']\n" +
		"[[job]]\nname = 'brief'\ncommand = 'claude -p hi'\n"
	r.configure(entries)
	r.installed().is("error program_missing", "error program_missing").
		says("PATH=/opt/tools:/usr/bin:/bin clawsup install", "Subject:brief")
	r.write(r.scope.Home.PathFile(), "/home/owner/.local/bin\n")
	r.installed().is("error program_missing").says("notify.command")
	r.configure(entries + "[[doctor.silence]]\nsubject = 'comm*'\ncodes = ['Program_Missing']")
	r.installed().is()
	r.configure(entries + "env.PATH = '/bin'\n[[doctor.silence]]\nsubject = 'command'\ncodes = ['program_missing']")
	r.installed().is("error program_missing").says(`env.PATH = "/home/owner/.local/bin:/bin"`)

	// Under `clawsup run`, a job of any manager gets the recorded PATH too.
	r.unit("ExecStart=/opt/clawsup run brief -- claude").is()
	r.unit("ExecStart=/opt/clawsup lock brief -- claude").is("error program_missing")
}

func TestLocksDisksAndTheGatewaysConfig(t *testing.T) {
	r := newRig(t, "linux")
	now, p := time.Now(), record.Process{PID: 7}
	c := r.checker()
	c.checkLocks([]ancestry.Holder{
		{Lock: "late", Process: p, Since: now.Add(-40 * time.Minute), Limit: 30 * time.Minute},
		{Lock: "endless", Process: p, Since: now.Add(-7 * time.Hour)},
		{Lock: "within", Process: p, Since: now.Add(-7 * time.Hour), Limit: 8 * time.Hour},
		{Lock: "young", Process: p, Since: now.Add(-time.Hour)},
		{Lock: "unsigned"},
	}, now)
	c.checkFreeSpace("/a", lowDisk)
	c.checkFreeSpace("/b", lowDisk-1)
	c.checkFreeSpace("/c", criticalDisk-1)
	c.Validate = func(context.Context) ([]record.Objection, error) {
		return []record.Objection{{Key: "gateway.port", Message: "expected a number"}, {Key: "/usr/bin/node", Message: "gone"}}, nil
	}
	c.checkGatewayConfig(t.Context())
	c.Validate = func(context.Context) ([]record.Objection, error) { return nil, errors.New("it hung") }
	c.checkGatewayConfig(t.Context())
	report{t, c.results()}.is("error disk_low", "error config_invalid", "warning disk_low",
		"warning lock_held_long", "warning lock_held_long", "info unknown").
		says("Subject:late", "Subject:endless", "gateway.port")
}

func TestOnlyAThrottleThatNobodyChoseIsAFault(t *testing.T) {
	nodes := func(first int) []ancestry.Node {
		return []ancestry.Node{{Process: record.Process{PID: first}}, {Process: record.Process{PID: first + 1}, Depth: 1}}
	}
	for _, tt := range []struct {
		reason record.ThrottleReason
		pids   []int
		want   string
	}{
		{record.ThrottleNice, []int{10, 11}, "warning throttled"},
		{record.ThrottleBackground, []int{10, 11}, "error background_policy"},
		{record.ThrottleNice, []int{11}, "info throttled"},
		{record.ThrottleIdleIO, []int{20, 21}, "info throttled"},
		{record.ThrottleQuota, []int{20, 21}, "warning throttled"},
		{record.ThrottleBackground, []int{21}, "warning background_policy"},
	} {
		throttles := map[int][]record.Throttle{}
		for _, pid := range tt.pids {
			throttles[pid] = []record.Throttle{{Reason: tt.reason, Source: "pid 3 (tmux)"}}
		}
		c := newRig(t, "linux").checker()
		c.checkThrottled(groupThrottles([]processTree{{"", nodes(10)}, {"brief", nodes(20)}}, throttles))
		report{t, c.results()}.is(tt.want).says("pid 3 (tmux)")
	}
}

func TestMemoryMustKeepGrowing(t *testing.T) {
	for name, tt := range map[string]struct {
		hourly []uint64 // MiB
		grows  bool
	}{
		"a leak":          {[]uint64{400, 450, 500, 550, 600, 650, 700, 750}, true},
		"a slow leak":     {[]uint64{400, 400, 450, 450, 500, 500, 550, 550, 600, 600, 650, 700, 700}, true},
		"too short":       {[]uint64{400, 600, 800, 1000, 1200}, false},
		"warming up":      {[]uint64{300, 900, 900, 905, 900, 910, 905, 900, 900}, false},
		"little":          {[]uint64{400, 415, 430, 445, 460, 475, 490, 505}, false},
		"given back once": {[]uint64{400, 500, 600, 700, 450, 600, 700, 800}, false},
	} {
		var trend memoryTrend
		var growth *record.MemoryGrowth
		now := time.Now()
		for _, floor := range tt.hourly {
			for _, busy := range []uint64{500, 0, 900} {
				growth = trend.add(record.Process{PID: 1}, now, (floor+busy)<<20)
				now = now.Add(20 * time.Minute)
			}
		}
		if (growth != nil) != tt.grows {
			t.Errorf("%s: growth is %+v", name, growth)
		}
		if growth := trend.add(record.Process{PID: 2}, now, 2<<30); growth != nil {
			t.Errorf("%s: a new process has grown by %+v", name, growth)
		}
	}
}

func TestMeasureAppliesTheServicesPolicy(t *testing.T) {
	r := newRig(t, "darwin")
	r.scope.Spin = []string{"spin"}
	r.answers["spin"], r.answers["taskpolicy -b spin"] = "5000.0\n", "1000.0\n"
	r.answers["systemd-run --user --scope --quiet --collect --property=CPUQuota=50% nice -n 5 chrt -i 0 taskset -c 0-1,4 spin"] = "2500\n"
	r.job(plistEntry("ProcessType", "Background"), "/bin/true").says("200 µs here and 1000 µs", "5.00×")
	r.unit("ExecStart=/bin/true", "CPUQuota=50%", "Nice=5", "CPUSchedulingPolicy=idle", "CPUAffinity=0-1 4").says("2.00×")
	r.unit("ExecStart=/bin/true").is("info measured").says("1.00×")
	r.job("", "/bin/true").is("info unknown") // there is no answer for the light limits
}
