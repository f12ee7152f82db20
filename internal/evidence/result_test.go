package evidence

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

func TestFinalResult(t *testing.T) {
	const (
		good      = `{"type":"result","subtype":"success","is_error":false,"num_turns":4,"result":"Brief written.","permission_denials":[]}`
		init      = `{"type":"system","subtype":"init"}`
		began     = `{"type":"thread.started"}` + "\n" + `{"type":"turn.started"}` + "\n"
		said      = `{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}` + "\n"
		declined  = `{"type":"item.completed","item":{"type":"command_execution","status":"declined"}}` + "\n"
		noError   = `{"error":{"code":0,"message":"success"},"n":1}`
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
		"codex is declined":           {began + declined + said + ended, "permission"},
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
		"status as a sentence":        {`{"status":"Failed."}`, "error_result"},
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
		"a table of no errors":        {`{"errors":{"db":[],"api":0},"rows":3}`, `={"errors":{"db":[],"api":0},"rows":3}`},
		"a table with an error":       {`{"errors":{"db":[],"api":["x"]},"rows":3}`, "error_result"},
		"an error that is none":       {noError, "=" + noError},
		"Python's NaN":                {`{"ok": true, "mean": NaN}`, `={"ok":true,"mean":null}`},
		"in colour":                   {"\x1b[1m{\x1b[0m\"rows\":\x1b[32m1\x1b[0m}", `={"rows":1}`},
		"Lambda's error":              {`{"errorMessage":"x","errorType":"Error"}`, "error_result"},
		"a code and its message":      {`{"code":401,"message":"Unauthorized"}`, "error_result"},
		"a code that is data":         {`{"code":404,"city":"Atlanta"}`, `={"code":404,"city":"Atlanta"}`},
		"WeChat's error":              {`{"errcode":40001,"errmsg":"invalid credential"}`, "error_result"},
		"WeChat's success":            {`{"errcode":0,"errmsg":"ok"}`, `={"errcode":0,"errmsg":"ok"}`},
		"Python's level":              {`{"levelname":"ERROR","message":"x"}`, "error_result"},
		"an error for a result":       {`{"result":{"error":"x"}}`, "error_result"},
		"failed":                      {`{"failed":true}`, "error_result"},
		"an exit code":                {`{"exit_code":1}`, "error_result"},
		"a step, then no program":     {`{"step":1}` + "\n./x.sh: line 3: foo: command not found", "error_result"},
		"empty object":                {`{ }`, "empty_result"},
		"no JSON":                     {"All done!\n", "empty_result"},
		"no output":                   {"", "empty_result"},
		"endless brackets":            {strings.Repeat("[\n", ResultSize/2), "empty_result"},
	} {
		r := ReadResult([]byte(tt.stdout), "", nil)
		found := r.finding(nil)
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
		if found := ReadResult([]byte(stdout), stderr, nil).finding(nil); found.Met != usable {
			t.Errorf("%s: got %+v", stdout, found)
		}
		if found := ReadResult([]byte(stdout), "fetched 3 feeds\n", nil).finding(nil); !found.Met {
			t.Errorf("%s with no crash: got %+v", stdout, found)
		}
	}
}

func TestRefusalIsNoEvidenceOfAnotherWay(t *testing.T) {
	const refusal = "I need your approval to write the brief."
	const stdout = `{"type":"result","num_turns":2,"result":"` + refusal + `","permission_denials":[{"tool_name":"Write"}]}`
	r := ReadResult([]byte(stdout), "", nil)
	for content, want := range map[string]string{stdout: "permission", refusal + "\n": "permission", "# Brief\nAll quiet.": "ok"} {
		path := filepath.Join(t.TempDir(), "brief.md")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if found := r.Findings(Findings{Met(record.EvidenceFile, path, "wrote it")}); outcome(found) != want {
			t.Errorf("a file with %q: got %+v", content, found)
		}
	}
	if found := r.Findings(Findings{Contains("brief", "its output", true)}); outcome(found) != "permission" {
		t.Errorf("a match in its own words: got %+v", found)
	}
}

func TestFieldWithASecretNameIsNotPutIntoWords(t *testing.T) {
	if got := LastMessage(`{"status":"fail","password":"correct horse battery"}`); got != "status=fail" {
		t.Errorf("got %q", got)
	}
}

func FuzzResultIsAnAnswerOrAFault(f *testing.F) {
	f.Add([]byte(`[{"num_turns":1,"result":"x"}]` + "\n{\"a\":\n[x"))
	f.Fuzz(func(t *testing.T, stdout []byte) {
		if r := ReadResult(stdout, "", nil); r.finding(nil).Met && strings.TrimSpace(r.Text) == "" {
			t.Errorf("%q is usable, but empty", stdout)
		}
	})
}
