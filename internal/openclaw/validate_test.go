package openclaw_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	startable = `{gateway: {mode: "local", bind: "everywhere", auth: {token: "hunter2"}}}`
	saysValid = `echo '{"valid":true,"path":"x"}'`
)

func keys(objections []record.Objection) (keys []string) {
	for _, o := range objections {
		keys = append(keys, o.Key)
	}
	return keys
}

// withValidator gives an account an `openclaw` that runs script.
func withValidator(t *testing.T, config, script string, hints openclaw.Hints) (openclaw.Install, string) {
	t.Helper()
	return locate(t, files{stockFile: config, "bin/openclaw": "#!/bin/sh\n" + script, "bin/wrap": "#!/bin/sh\n" + script}, hints)
}

func TestValidateReadsBothReleases(t *testing.T) {
	const issue = `"issues": [{"path": "gateway.port", "message": "Invalid input: expected number, received string"}]`
	port := []record.Objection{{Key: "gateway.port", Message: "Invalid input: expected number, received string"}}
	for name, tt := range map[string]struct {
		output string
		want   []record.Objection
	}{
		"valid in 2026.9.6": {`{"valid":true,"path":"x","warnings":[{"path":"a","message":"b"}]}`, nil},
		"valid in 2026.5.7": {`{"valid":true,"path":"x"}`, nil},
		"invalid in 2026.9.6": {"{\n  \"ok\": false,\n  \"error\": {\n    \"type\": \"cli_error\"\n  },\n  \"valid\": false,\n" +
			issue + "\n}", port},
		"invalid in 2026.5.7": {"{\n  \"valid\": false,\n  \"error\": \"text\",\n" + issue + "\n}", port},
		"among other lines":   {"[plugins] loaded {2}\r\n{\"valid\":false," + issue + "}\r\nbye", port},
		"a syntax error": {`{"valid":false,"issues":[{"path":"","message":"JSON5 parse failed"}]}`,
			[]record.Objection{{Key: "<root>", Message: "JSON5 parse failed"}}},
		"no value is quoted": {
			`{"valid":false,"issues":[{"path":"gateway.bind","message":"\"everywhere\" is unknown near hunter2, got: \"private\""}]}`,
			[]record.Objection{{Key: "gateway.bind", Message: "its value is unknown near [secret]"}}},
	} {
		t.Run(name, func(t *testing.T) {
			install, _ := withValidator(t, startable, "cat <<'END'\n"+tt.output+"\nEND\n", openclaw.Hints{})
			got, err := install.Validate(t.Context(), onDisk(install))
			must(t, err)
			equal(t, "objections", got, tt.want)
		})
	}
}

func TestValidatorThatGivesNoVerdictIsAnError(t *testing.T) {
	for script, want := range map[string]string{
		`exit 0`:             "it printed nothing",
		`echo '{"ok":true}'`: `{"ok":true}`,
		`echo '{"valid":false,"error":"file not found"}'; exit 1`:                "file not found",
		`echo '-----BEGIN PRIVATE' KEY-----; yes FakeFakeFakeFakeFake | head -9`: "KEY----- [secret]",
		`echo 'Error: bad hunter2' >&2; exit 3`:                                  "(exit status 3): Error: bad [secret]",
	} {
		install, _ := withValidator(t, startable, script, openclaw.Hints{})
		_, err := install.Validate(t.Context(), onDisk(install))
		wantErrorWith(t, err, want)
	}

	install, _ := withValidator(t, startable, "sleep 600 & wait", openclaw.Hints{})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := install.Validate(ctx, onDisk(install))
	equal(t, "a validator that hangs", err, context.DeadlineExceeded)

	install, err = openclaw.Locate(openclaw.Hints{Env: []string{"HOME=" + account(t, files{stockFile: startable})}})
	must(t, err)
	_, err = install.Validate(t.Context(), onDisk(install))
	wantErrorWith(t, err, "cannot find `openclaw`")
}

func TestCandidateIsValidatedBesideTheConfigAndLeavesNothing(t *testing.T) {
	script := `printf '{"valid":false,"issues":[{"path":"%s","message":"%s: %s in %s"}]}' ` +
		`"$(cat "$OPENCLAW_CONFIG_PATH")" "$OPENCLAW_CONFIG_PATH" "$*" "$(dirname "$OPENCLAW_CONFIG_PATH")"`
	install, home := withValidator(t, startable, script, openclaw.Hints{})

	got, err := install.Validate(t.Context(), configs.WithMain(layout{install}, []byte("{new: 1}")))
	must(t, err)
	equal(t, "what the validator saw", got,
		[]record.Objection{{Key: "{new: 1}", Message: install.ConfigFile + ": config validate --json in " + home + "/.openclaw"}})
	left, err := filepath.Glob(home + "/.openclaw/*")
	must(t, err)
	equal(t, "files left", left, []string{install.ConfigFile})
}

func TestTheValidatorSeesIncludesAndVariablesThatAreNotOnDisk(t *testing.T) {
	script := `printf '{"valid":false,"issues":[{"path":"%s","message":"%s"}]}' "$(tr -d '"' <"$OPENCLAW_CONFIG_PATH")" "$WORD"`
	install, home := withValidator(t, `{ui: {$include: "ui.json"}}`, script, openclaw.Hints{})
	write(t, home, files{".openclaw/ui.json": "{a: 1}", ".openclaw/.env": "WORD=old"})
	earlier := onDisk(install)
	write(t, home, files{".openclaw/ui.json": "{a: 2}", ".openclaw/.env": "WORD=new"})
	got, err := install.Validate(t.Context(), earlier)
	must(t, err)
	equal(t, "what the validator saw", got, []record.Objection{{Key: "{ui:{a:1}}", Message: "old"}})
}

// Each config passes OpenClaw's own validator.
func TestValidateObjectsOnlyToWhatCannotStart(t *testing.T) {
	const unset = `mode: "local", auth: {token: {source: "env", provider: "default", id: "T"}}`
	for _, tt := range []struct{ gateway, rest, line, env, lastGood, want string }{
		{gateway: ``, want: "gateway.mode"},
		{gateway: `mode: "remote"`, want: "gateway.mode"},
		{gateway: ``, line: "openclaw gateway --allow-unconfigured"},
		{gateway: `mode: "local"`},
		{gateway: `mode: "${T}"`, env: "T=local"},

		{gateway: `mode: "local", auth: {mode: "password"}`, want: "gateway.auth.password"},
		{gateway: `mode: "local", auth: {mode: "password", password: "p"}`},
		{gateway: `mode: "local", auth: {mode: "password"}`, env: "OPENCLAW_GATEWAY_PASSWORD=p"},
		{gateway: `mode: "local", auth: {mode: "password"}`, line: "openclaw gateway --password p"},
		{gateway: `mode: "local", auth: {mode: "password", password: {source: "exec", provider: "v", id: "x"}}`},

		{gateway: `mode: "local", bind: "lan", auth: {mode: "none"}`, want: "gateway.auth.mode"},
		{gateway: `mode: "local", auth: {mode: "none"}`, line: "openclaw gateway --bind lan", want: "gateway.auth.mode"},
		{gateway: `mode: "local", bind: "lan"`, want: "gateway.auth.token"},
		{gateway: `mode: "local", bind: "lan", auth: {token: "t"}`},
		{gateway: `mode: "local", bind: "lan", auth: {mode: "trusted-proxy"}`},
		{gateway: `mode: "local", bind: "lan", auth: {mode: "none"}`, line: "openclaw gateway --bind loopback"},
		{gateway: `mode: "local", auth: {mode: "none"}`},

		{gateway: unset, want: "gateway.auth.token"},
		{gateway: `mode: "local", auth: {token: "${T}"}`, want: "gateway.auth.token"},
		{gateway: unset, env: "T=t"},
		{gateway: unset, rest: `env: {T: "t"}`},
		{gateway: unset, rest: `env: {shellEnv: {enabled: true}}`},
		{gateway: unset, line: "wrap openclaw gateway"}, // a wrapper may set it

		{gateway: ``, line: "wrap", want: "gateway.mode"},
		{gateway: ``, line: "wrap", lastGood: startable, want: "gateway.mode"},
		{gateway: ``, line: "wrap", lastGood: `{gateway: {port: 1}}`}, // so the wrapper must allow it
		{gateway: ``, line: "openclaw gateway", lastGood: `{gateway: {port: 1}}`, want: "gateway.mode"},
		{gateway: ``, rest: `$include: "unreadable.json"`},
	} {
		hints := launched(tt.line)
		hints.Env = strings.Fields(tt.env)
		install, _ := withValidator(t, "{gateway: {"+tt.gateway+"}, "+tt.rest+"}", saysValid, hints)
		if tt.lastGood != "" {
			must(t, os.WriteFile(install.LastGoodFile, []byte(tt.lastGood), 0o600))
		}
		got, err := install.Validate(t.Context(), onDisk(install))
		must(t, err)
		equal(t, strings.Join([]string{tt.gateway, tt.rest, tt.line, tt.env}, " | "), strings.Join(keys(got), " "), tt.want)
	}
}
