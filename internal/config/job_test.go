package config

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

const wholeJob = `
[[job]]
name = " cafe\u0301\u00a0早报 "
command = "echo hi"
schedule = "50 6 * * SUN"
timezone = "Asia/Shanghai"
grace = "2m"
min_duration = "15s"
hold_exit_codes = [3]
ok_within = "3d"
lock = "agent"
env.API_TOKEN = "hunter22"
expect.file = "~/briefs/{date}.md"
expect.check = ["./verify.sh"]

[[job.patterns]]
match = "vpn is down"
cause = "VPN"
`

func TestJobIsReadWhole(t *testing.T) {
	t.Setenv("HOME", "/home/a")
	cfg := parse(t, wholeJob+"[[job]]\nname = 'bare'")
	job, found := cfg.Job("café 早报")
	if !found || job.Expect.File != "/home/a/briefs/{date}.md" || job.LockName() != "agent" || job.Patterns[0].Cause != "vpn" ||
		job.OKWithin.Duration != 72*time.Hour || len(cfg.Secrets) != 1 {
		t.Errorf("got %+v", job)
	}
	bare := cfg.Jobs[1]
	if bare.LockName() != "bare" || bare.Timeout.Duration != 0 || bare.GraceOrDefault() != 5*time.Minute || !bare.Slots().IsZero() {
		t.Errorf("got %+v", bare)
	}

	text, err := json.Marshal(job)
	var handed Job
	if err == nil {
		err = json.Unmarshal(text, &handed)
	}
	again, _ := json.Marshal(handed)
	next := handed.Slots().Next(time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)).Format(time.RFC3339)
	if err != nil || string(again) != string(text) || next != "2026-03-08T06:50:00+08:00" {
		t.Errorf("through JSON: %v, %s, next at %s", err, again, next)
	}
}

func TestBadJobsNameTheirLine(t *testing.T) {
	const head = "[[job]]\nname = 'a'\ncommand = 'true'\n"
	for line, want := range map[string]string{
		"schedule = '0 0 30 2 *'":                     "never comes",
		"schedule = ''":                               "5 fields",
		"timezone = 'Mars/Olympus'":                   "unknown time zone",
		"timeout = 30":                                "unit",
		"timeout = '0s'":                              "at least",
		"grace = '5'":                                 "unit",
		"min_duration = '1h'\ntimeout = '30m'":        "below the timeout",
		"hold_exit_codes = [0]":                       "1 to 125",
		"hold_exit_codes = [137]":                     "1 to 125",
		"external = true":                             "needs the schedule",
		"lock = ''":                                   "is empty",
		"expect.file = '{Date}.md'":                   "{date}",
		"expect.fiel = 'x'":                           `"file"`,
		"patterns = [{match = '(', cause = 'x'}]":     "regular expression",
		"patterns = [{match = 'x', cause = 'a b c'}]": "one word",
	} {
		refuses(t, head+line, "line 4", want)
	}
	refuses(t, head+"lock =\u00a0'agent'", "line 4", "U+00A0", "plain space")
	refuses(t, head+"lock = “agent”", "line 4", "U+201C")
	refuses(t, head+head, "line 5", "duplicate", "line 2")
	refuses(t, "[[job]]\ncommand = 'true'", "line 1", "give a name")
	refuses(t, "[[job]]\nname = 'a'\nschedule = '@daily'", "line 3", "nothing to run")
	refuses(t, "[[job]]\nname = '"+strings.Repeat("长", 201)+"'", "line 2", "200 characters")
	parse(t, "[[job]]\nname = '"+strings.Repeat("长", 200)+"'\nschedule = '@daily'\nexternal = true")
}

func BenchmarkParse200Jobs(b *testing.B) {
	var text []byte
	for i := range 200 {
		text = fmt.Appendf(text, "[[job]]\nname = 'job-%d'\ncommand = 'true'\nschedule = '%d 6 * * *'\ntimezone = 'Asia/Shanghai'\n",
			i, i%60)
	}
	for b.Loop() {
		if _, err := Parse("config.toml", text); err != nil {
			b.Fatal(err)
		}
	}
}
