package jobs

import (
	"strings"
	"testing"
)

func TestFinalResult(t *testing.T) {
	const (
		good  = `{"type":"result","subtype":"success","is_error":false,"num_turns":4,"result":"Brief written.","permission_denials":[]}`
		init  = `{"type":"system","subtype":"init"}`
		began = `{"type":"thread.started"}` + "\n" + `{"type":"turn.started"}` + "\n"
		said  = `{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}` + "\n"
		ended = `{"type":"turn.completed","usage":{"output_tokens":9}}`
	)
	with := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	for name, tt := range map[string]struct{ stdout, want string }{
		"claude":                     {good, "=Brief written."},
		"saved on Windows":           {"\ufeff" + good + "\r\n", "=Brief written."},
		"among other text":           {"[info] start\n[1] 2345\n{x}\n" + good + "\n[info] bye\n", "=Brief written."},
		"pretty":                     {strings.ReplaceAll(good, ",", ",\n  "), "=Brief written."},
		"a stream":                   {init + "\n" + `{"type":"rate_limit_event","status":"allowed"}` + "\n" + good, "=Brief written."},
		"verbose":                    {"[" + init + "," + good + "]", "=Brief written."},
		"structured":                 {with(`"Brief written."`, `"","structured_output":{"n":1}`), `={"n":1}`},
		"success that is an error":   {with(`"is_error":false`, `"is_error":true`), "error_result"},
		"out of turns":               {with(`"success"`, `"error_max_turns"`), "error_result"},
		"denied tools":               {with(`[]`, `[{"tool_name":"Write"}]`), "permission"},
		"no turns":                   {with(`:4`, `:0`), "empty_result"},
		"nothing said":               {with(`Brief written.`, ` \n`), "empty_result"},
		"a stream with no end":       {init + "\n" + `{"type":"assistant","message":{"content":[]}}`, "empty_result"},
		"a later stream with no end": {good + "\n" + init, "empty_result"},
		"cut off":                    {`{"step":1}` + "\n" + good[:40], "empty_result"},
		"cut off, then text":         {`{"step":1}` + "\n" + good[:40] + "\nbye\n", "empty_result"},
		"codex":                      {began + `{"type":"error","message":"Reconnecting... 1/5"}` + "\n" + said + ended, "=Done."},
		"codex says nothing":         {began + ended, "empty_result"},
		"codex fails":                {began + said + `{"type":"turn.failed","error":{"message":"401"}}`, "error_result"},
		"codex never ends":           {began + said, "empty_result"},
		"codex is declined":          {began + `{"type":"item.completed","item":{"type":"command_execution","status":"declined"}}` + "\n" + said + ended, "permission"},
		"a script's report":          {`{"sent":3,"error":null,"status":200,"type":7}`, `={"sent":3,"error":null,"status":200,"type":7}`},
		"a script's list":            {`[1, 2]`, "=[1,2]"},
		"a script's error":           {`{"error":"no feed"}`, "error_result"},
		"a script's ok: false":       {`{"ok":false}`, "error_result"},
		"a script's null":            {`{"result":null}`, "empty_result"},
		"empty object":               {`{ }`, "empty_result"},
		"no JSON":                    {"All done!\n", "empty_result"},
		"no output":                  {"", "empty_result"},
		"endless brackets":           {strings.Repeat("[\n", resultSize/2), "empty_result"},
	} {
		r := readResult([]byte(tt.stdout))
		got := string(r.fault.Cause)
		if got == "" {
			got = "=" + r.text
		}
		if got != tt.want {
			t.Errorf("%s: got %q (%s), want %q", name, got, r.fault.Detail, tt.want)
		}
	}
}

func FuzzResultIsAnAnswerOrAFault(f *testing.F) {
	f.Add([]byte(`[{"num_turns":1,"result":"x"}]` + "\n{\"a\":\n[x"))
	f.Fuzz(func(t *testing.T, stdout []byte) {
		if r := readResult(stdout); r.fault.Cause == "" && strings.TrimSpace(r.text) == "" {
			t.Errorf("%q is usable, but empty", stdout)
		}
	})
}
