package evidence

import (
	"strings"
	"testing"
)

func TestFinalResult(t *testing.T) {
	const (
		good      = `{"type":"result","subtype":"success","is_error":false,"num_turns":4,"result":"Brief written.","permission_denials":[]}`
		init      = `{"type":"system","subtype":"init"}`
		began     = `{"type":"thread.started"}` + "\n" + `{"type":"turn.started"}` + "\n"
		said      = `{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}` + "\n"
		traceback = "Traceback (most recent call last):\n  File \"a.py\", line 1\n    [x] = y\nmain.FeedGone: 404\n"
		ended     = `{"type":"turn.completed","usage":{"output_tokens":9}}`
	)
	with := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	for name, tt := range map[string]struct{ stdout, want string }{
		"claude":                      {good, "=Brief written."},
		"saved on Windows":            {"\ufeff" + good + "\r\n", "=Brief written."},
		"among other text":            {"[info] start\n[1] 2345\n{x}\n" + good + "\n[info] bye\n", "=Brief written."},
		"pretty":                      {strings.ReplaceAll(good, ",", ",\n  "), "=Brief written."},
		"a stream":                    {init + "\n" + `{"type":"rate_limit_event","status":"allowed"}` + "\n" + good, "=Brief written."},
		"verbose":                     {"[" + init + "," + good + "]", "=Brief written."},
		"structured":                  {with(`"Brief written."`, `"","structured_output":{"n":1}`), `={"n":1}`},
		"success that is an error":    {with(`"is_error":false`, `"is_error":true`), "error_result"},
		"out of turns":                {with(`"success"`, `"error_max_turns"`), "error_result"},
		"denied tools":                {with(`[]`, `[{"tool_name":"Write"}]`), "permission"},
		"no turns":                    {with(`:4`, `:0`), "empty_result"},
		"nothing said":                {with(`Brief written.`, ` \n`), "empty_result"},
		"a stream with no end":        {init + "\n" + `{"type":"assistant","message":{"content":[]}}`, "empty_result"},
		"a later stream with no end":  {good + "\n" + init, "empty_result"},
		"cut off":                     {`{"step":1}` + "\n" + good[:40], "empty_result"},
		"cut off, then text":          {`{"step":1}` + "\n" + good[:40] + "\nbye\n", "empty_result"},
		"codex":                       {began + `{"type":"error","message":"Reconnecting... 1/5"}` + "\n" + said + ended, "=Done."},
		"codex says nothing":          {began + ended, "empty_result"},
		"codex fails":                 {began + said + `{"type":"turn.failed","error":{"message":"401"}}`, "error_result"},
		"codex never ends":            {began + said, "empty_result"},
		"codex is declined":           {began + `{"type":"item.completed","item":{"type":"command_execution","status":"declined"}}` + "\n" + said + ended, "permission"},
		"a script's report":           {`{"sent":3,"error":null,"status":200,"type":7}`, `={"sent":3,"error":null,"status":200,"type":7}`},
		"a script's list":             {`[1, 2]`, "=[1,2]"},
		"a script's error":            {`{"error":"no feed"}`, "error_result"},
		"a script's ok: false":        {`{"ok":false}`, "error_result"},
		"a script's null":             {`{"result":null}`, "empty_result"},
		"started, then a traceback":   {`{"status":"started"}` + "\n" + traceback, "error_result"},
		"a count, then a panic":       {`{"rows":1}` + "\npanic: index out of range\n\ngoroutine 1 [running]:\n", "error_result"},
		"only started":                {`{"status":"started"}`, "empty_result"},
		"started, then done":          {`{"status":"started"}` + "\n" + traceback + `{"status":"done"}`, `={"status":"done"}`},
		"a list of errors":            {`{"errors":["x"]}`, "error_result"},
		"an empty list of errors":     {`{"errors":[],"rows":1}`, `={"errors":[],"rows":1}`},
		"a count of errors":           {`{"errors":2}`, "error_result"},
		"a good report counts errors": {`{"ok":true,"errors":2}`, `={"ok":true,"errors":2}`},
		"an error in a list":          {`[{"id":1},{"error":"x"}]`, "error_result"},
		"a list of failures":          {`[{"status":"failed"}]`, "error_result"},
		"a list that reports a 404":   {`[{"status":200},{"status":404}]`, `=[{"status":200},{"status":404}]`},
		"status fail":                 {`{"Status":"FAIL"}`, "error_result"},
		"status 500":                  {`{"status":500}`, "error_result"},
		"status code as text":         {`{"statusCode":"503"}`, "error_result"},
		"level error":                 {`{"level":"error"}`, "error_result"},
		"an error, then a result":     {`{"level":"error"}` + "\n" + `{"level":"info"}`, `={"level":"info"}`},
		"rows, and no result":         {`{"ok":true,"result":null,"rows":12}`, `={"ok":true,"result":null,"rows":12}`},
		"ok, and no text":             {`{"ok":true,"result":""}`, "empty_result"},
		"indented, after a log line":  {"fetching\n  {\n    \"rows\": 12\n  }\n", `={"rows":12}`},
		"lines that end in CR":        {"10%\r100%\r" + `{"rows":12}` + "\r", `={"rows":12}`},
		"the end of something larger": {`  {"id":1},` + "\n" + `  {"id":2}` + "\n]\n", "empty_result"},
		"an error for an answer":      {with(`Brief written.`, `Not logged in · Please run /login`), "auth"},
		"empty object":                {`{ }`, "empty_result"},
		"no JSON":                     {"All done!\n", "empty_result"},
		"no output":                   {"", "empty_result"},
		"endless brackets":            {strings.Repeat("[\n", ResultSize/2), "empty_result"},
	} {
		r := ReadResult([]byte(tt.stdout), "", nil)
		found := r.Finding(nil)
		got := string(found.Fault.Cause)
		if found.Met {
			got = "=" + r.Text
		}
		if got != tt.want || strings.Contains(found.Detail, `{"`) {
			t.Errorf("%s: got %q (%s), want %q", name, got, found.Detail, tt.want)
		}
	}
}

func TestCrashOnStderrCountsAgainstAProgressLineOnly(t *testing.T) {
	const stderr = "Traceback (most recent call last):\n  File \"a.py\", line 1\nTimeoutError: feed\n"
	for stdout, usable := range map[string]bool{
		`{"status":"running"}`: false,
		`{"step":2}`:           false,
		`{"status":"ok"}`:      true,
		`{"rows":12}`:          true,
	} {
		if found := ReadResult([]byte(stdout), stderr, nil).Finding(nil); found.Met != usable {
			t.Errorf("%s: got %+v", stdout, found)
		}
		if found := ReadResult([]byte(stdout), "fetched 3 feeds\n", nil).Finding(nil); !found.Met {
			t.Errorf("%s with no crash: got %+v", stdout, found)
		}
	}
}

func TestFieldWithASecretNameIsNotPutIntoWords(t *testing.T) {
	if got := LastWords(`{"status":"fail","password":"correct horse battery"}`); got != "status=fail" {
		t.Errorf("got %q", got)
	}
}

func FuzzResultIsAnAnswerOrAFault(f *testing.F) {
	f.Add([]byte(`[{"num_turns":1,"result":"x"}]` + "\n{\"a\":\n[x"))
	f.Fuzz(func(t *testing.T, stdout []byte) {
		if r := ReadResult(stdout, "", nil); r.Finding(nil).Met && strings.TrimSpace(r.Text) == "" {
			t.Errorf("%q is usable, but empty", stdout)
		}
	})
}
