package config

import (
	"fmt"
	"strings"
	"testing"
)

const jobWithChannel = "[[notify]]\nname = 'family'\nkind = 'ntfy'\nurl = 'https://ntfy.example/a'\n[[job]]\nname = 'brief'\n"

func TestEachBadValueOfAJobNamesItsLine(t *testing.T) {
	for keys, want := range map[string]string{
		"notify = ['famly']":                   `the nearest name is "family"`,
		"notify = 'family'":                    "must be an array",
		"notify = []":                          "is empty",
		"notify = ['telegram:4343']":           `write to = "telegram:4343"`,
		"to = '4343'":                          "a channel and an id",
		"to = 'telegram:'":                     "a channel and an id",
		"to = ''":                              "a channel and an id",
		"to = 4343":                            "text in quotes",
		"to = 'telegram:1'\nannounce = false":  "announce is false",
		"message = ' '":                        "is empty",
		"message = 'On {Date}'":                "unknown placeholder {Date}",
		"message = '{file}'":                   "set expect.file",
		"retries = -1":                         "from 0 to 20",
		"retries = 1000":                       "from 0 to 20",
		"retries = '2'":                        "whole number",
		"retry_delay = 5\nretries = 1":         "with its unit",
		"retry_delay = '0s'\nretries = 1":      "at least",
		"retry_delay = '2d'\nretries = 1":      "at most 24h",
		"retry_delay = '5m'":                   "has no retries",
		"retry_on = ['exitcode']\nretries = 1": `the nearest one is "exit_code"`,
		"expect.file = '**/a.md'":              "does not cross folders",
		"expect.grows = '*.log'":               "must be one file",
		"enabled = 'no'":                       "true or false",
		"expect.file = 'a[.md'":                "not finished",
		"expect.file = '*/[a-.md'":             "not finished",
	} {
		key, _, _ := strings.Cut(keys, " ")
		refuses(t, jobWithChannel+keys, "line 7", key, want)
	}
	refuses(t, "[gateway]\nkind = 'none'\n[[job]]\nname = 'a'\nto = 'telegram:1'", "line 5", "needs an OpenClaw gateway")
}

func TestRecipientsAndAMessageImplyAnnounce(t *testing.T) {
	for _, keys := range []string{"notify = [' Family']", "to = 'Telegram: 4343'", `message = 'JSON stays: {"a": 1} {}'`} {
		if job := parse(t, jobWithChannel+keys).Jobs[0]; !job.Announce || job.Parked {
			t.Errorf("%s gives %+v", keys, job)
		}
	}
}

func TestAChannelThatAJobNamesGetsNoAlertsUnlessItMust(t *testing.T) {
	channel := func(name, keys string) string {
		return fmt.Sprintf("[[notify]]\nname = %q\nkind = 'ntfy'\nurl = 'https://ntfy.example/a'\n%s\n", name, keys)
	}
	for channels, want := range map[string]bool{
		channel("family", "") + channel("phone", ""):              true,
		channel("family", "alerts = true") + channel("phone", ""): false,
		channel("family", ""):                                     false, // no other is left
		channel("family", "alerts = false"):                       true,
	} {
		if got := parse(t, channels+"[[job]]\nname = 'a'\nnotify = ['family']").Notify[0].JobsOnly; got != want {
			t.Errorf("only for jobs is %t with\n%s", got, channels)
		}
	}
}
