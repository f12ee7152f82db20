package evidence

import (
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/config"
)

func TestKnownErrors(t *testing.T) {
	// Each line is a cause, what else the diagnosis must hold, and the text.
	const table = `auth||Invalid API key · Please run /login
auth||Failed to authenticate: OAuth session expired and could not be refreshed
auth||API Error: 401 {"type":"error","error":{"type":"authentication_error","message":"OAuth token has expired."}}
auth||OAuth token revoked
auth||This organization has been disabled
auth||Your access token could not be refreshed because your refresh token was already used.
auth||exceeded retry limit, last status: 401 Unauthorized, request id: 1
usage_limit||You've hit your session limit
usage_limit|resets=3:30am (Europe/Moscow).|You've hit your limit · resets 3:30am (Europe/Moscow)
usage_limit|resets=Apr 23 at 4pm (America/Recife).|{"result":"You’ve hit your limit · resets Apr 23 at 4pm (America/Recife)","x":1}
usage_limit|resets=1pm (America/Los_Angeles).|You're out of extra usage · resets 1pm (America/Los_Angeles)
usage_limit|resets=2025-08-19T15:00:00Z.|Claude AI usage limit reached|1755615600
usage_limit|resets=5pm (Europe/Warsaw).|Claude usage limit reached. Your limit will reset at 5pm (Europe/Warsaw).
usage_limit|resets=Mar 3rd, 2026 3:05 PM.|You've hit your usage limit. Upgrade to Pro, or try again at Mar 3rd, 2026 3:05 PM.
usage_limit|resets=2026-05-04T23:16:08Z.|{"type":"usage_limit_reached","plan_type":"plus","resets_at":1777936568}
billing||Credit balance is too low
billing||Your workspace is out of credits.
transient||API Error: Server is temporarily limiting requests (not your usage limit)
transient||API Error: Repeated 529 Overloaded errors
setup||Not inside a trusted directory and --skip-git-repo-check was not specified.
path|"node"|/usr/bin/env: ‘node’: No such file or directory
path|"node"|env: node: No such file or directory
path|"claude"|/bin/sh: 1: claude: not found
path|"claude"|./brief.sh: line 3: claude: command not found
path|"claude"|zsh:1: command not found: claude
path|"rg"|Error: spawn rg ENOENT
permission||cat: /etc/shadow: Permission denied
||Reconnecting... 1/5
||{"type":"rate_limit_event","rate_limit_info":{"status":"allowed"}}
||GET /feed: 404: not found
||cat: notes.txt: No such file or directory`
	for line := range strings.Lines(table) {
		row := strings.SplitN(line, "|", 3)
		d, known := Diagnose(nil, "starting\r\n"+row[2]+"\nbye")
		if string(d.Cause) != row[0] || known == (d.Fix == "") || strings.Contains(d.Detail, `{"`) ||
			!strings.Contains(d.Detail+" resets="+d.Resets+".", row[1]) {
			t.Errorf("%s: got %+v", line, d)
		}
	}
}

func TestTextThatIsOnlyAnError(t *testing.T) {
	own := []config.Pattern{{Match: `tunnel \d+ is closed`, Cause: "vpn_down"}}
	for text, want := range map[string]string{
		"Not logged in · Please run /login\n":                                                          "auth",
		"\x1b[31mInvalid API key · Fix external API key\x1b[0m\r\n":                                    "auth",
		"Not logged in.\nPlease run /login\n":                                                          "auth",
		"Not\u00a0logged in":                                                                           "auth",
		"Error: Not logged in":                                                                         "auth",
		"You've hit your weekly limit · resets Jan 3, 2027, 4am (UTC)":                                 "usage_limit",
		"You’re out of usage credits · resets 7am (UTC)":                                               "usage_limit",
		"Credit balance is too low":                                                                    "billing",
		"ERROR: Quota exceeded. Check your plan and billing details.":                                  "billing",
		"API Error: 500 Internal server error. This is a server-side issue":                            "transient",
		"API Error: 400 messages: too long":                                                            "error_result",
		"There's an issue with the selected model (x). It may not exist.":                              "setup",
		"/bin/sh: 1: claude: not found":                                                                "path",
		"./brief.sh: line 3: claude: command not found":                                                "path",
		"/usr/bin/env: ‘node’: No such file or directory":                                              "path",
		"cat: /etc/shadow: Permission denied":                                                          "permission",
		"Tunnel 7 is closed":                                                                           "vpn_down",
		`{"type":"result","subtype":"success","is_error":true,"num_turns":1,"result":"Not logged in"}`: "auth",
		"Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'x'\n":                 "error_result",
		"Thu Dec 31 06:25:16 UTC 2026\nNot logged in · Please run /login":                              "auth",
		"Thu Dec 31 06:25:16 AM CEST 2026 Not logged in":                                               "auth",
		"2026-12-31T06:25:16+08:00 API Error: 529 Overloaded":                                          "transient",
		"curl: (6) Could not resolve host: example.invalid":                                            "error_result",
		`{"error":"unauthorized"}`:                                                                     "error_result",
		"/app/x.js:1\nthrow e\n^\n\nError: boom\n    at x.js:1:7\n\nNode.js v24.1.0\n":                 "error_result",

		"Thu Dec 31 06:25:16 UTC 2026":                       "",
		`{"rows":3,"error":"feed 2 was slow"}`:               "",
		"All quiet.":                                         "",
		"Three users saw: Not logged in":                     "",
		`The log says "Not logged in · Please run /login".`:  "",
		"# Errors\n\nNot logged in · Please run /login\n":    "",
		"Not logged in\nThat was last night, and is mended.": "",
		"- Permission denied":                                "",
		"Permission denied errors fell to none this week.":   "",
		"Not logged in: 3":                                   "",
		`{"checked":3,"top":"Not logged in"}`:                "",
		`{"errors":["page 3 has a broken link"]}`:            "",
		strings.Repeat("cat: a: Permission denied\n", 100):   "",
	} {
		if d, isError := OnlyError([]byte(text), own); string(d.Cause) != want || isError != (want != "") {
			t.Errorf("%.80q: got %+v, want %q", text, d, want)
		}
	}
}
