package openclaw_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
)

func revealed(install openclaw.Install) (values []string) {
	for _, value := range install.Secrets() {
		values = append(values, value.Reveal())
	}
	return values
}

func TestDialPresentsTheCredentialThatTheGatewayUses(t *testing.T) {
	const variable = "OPENCLAW_GATEWAY_TOKEN=from-env"
	env := func(pairs ...string) openclaw.Hints { return openclaw.Hints{Env: pairs} }
	for name, tt := range map[string]struct {
		auth  string
		extra files
		hints openclaw.Hints
		want  string
	}{
		"token":                   {auth: `token: "t0"`, want: `{"token":"t0"}`},
		"password":                {auth: `mode: "password", password: "p0", token: "t0"`, want: `{"password":"p0"}`},
		"a password implies it":   {auth: `password: "p0"`, want: `{"password":"p0"}`},
		"none":                    {auth: `mode: "none", token: "t0"`},
		"environment":             {hints: launched("openclaw gateway", variable), want: `{"token":"from-env"}`},
		"config over environment": {auth: `token: "t0"`, hints: launched("openclaw gateway", variable), want: `{"token":"t0"}`},
		"flag over config":        {auth: `token: "t0"`, hints: launched("openclaw gateway --token flag"), want: `{"token":"flag"}`},
		"--password-file": {extra: files{"pw": "\ufeffp1\r\n"}, hints: launched("openclaw gateway --password-file ~/pw"),
			want: `{"password":"p1"}`},
		"clawsup's own over all": {auth: `token: "t0"`, hints: openclaw.Hints{Secret: "own"}, want: `{"token":"own","password":"own"}`},
		"the service's environment": {auth: `token: "${T}"`,
			hints: openclaw.Hints{Env: []string{"T=shell"}, Launch: record.LaunchSpec{Env: []string{"T=unit"}}}, want: `{"token":"unit"}`},
		"inside a text": {auth: `token: "a-${T}-$${T}"`, hints: env("T=b"), want: `{"token":"a-b-${T}"}`},
		"a reference":   {auth: `token: {source: "env", provider: "default", id: "T"}`, hints: env("T=ref"), want: `{"token":"ref"}`},
		".env as Windows saves it": {auth: `token: "${T}"`,
			extra: files{".openclaw/.env": "\ufeffexport T=\"pa$HOME\"\r\nnot a line!\r\n"}, want: `{"token":"pa$HOME"}`},
		"environment over .env": {extra: files{".openclaw/.env": "OPENCLAW_GATEWAY_TOKEN=dot"}, hints: env(variable),
			want: `{"token":"from-env"}`},
		"the config's env": {auth: `token: "$INLINE"`, want: `{"token":"inline"}`},
		"a JSON file": {auth: `token: {source: "file", provider: "json", id: "/a~1b/token"}`,
			extra: files{"s.json": `{"a/b": {"token": "deep"}}`}, want: `{"token":"deep"}`},
		"a file of one value": {auth: `token: {source: "file", provider: "one", id: "value"}`, extra: files{"s.txt": "single\n"},
			want: `{"token":"single"}`},
		"a program is never run": {auth: `token: {source: "exec", provider: "vault", id: "x"}`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFakeGateway(t, nil)
			f := files{stockFile: `{gateway: {auth: {` + tt.auth + `}}, env: {vars: {INLINE: "inline"}},
				secrets: {providers: {json: {source: "file", path: "~/s.json"},
					one: {source: "file", path: "~/s.txt", mode: "singleValue"}}}}`}
			for name, text := range tt.extra {
				f[name] = text
			}
			tt.hints.HealthURL = w.url
			install, _ := locate(t, f, tt.hints)
			client, err := install.Dial(t.Context())
			must(t, err)
			client.Close()
			equal(t, "auth", string(w.asked("connect")[0].Auth), tt.want)
		})
	}
}

func TestSecretsAreAllFoundAndNeverPrinted(t *testing.T) {
	install := withConfig(t, `{
		gateway: {port: 1234, auth: {mode: "token", token: "s-gateway"}},
		models: {providers: {a: {apiKey: "${KEY}", baseUrl: "http://localhost", models: [{id: "m", maxTokens: 4096}]}}},
		plugins: {list: [{auth: {source: "env", id: "ODD_NAME"}}]},
		channels: {telegram: {botToken: "s-bot"}},
	}`, "KEY=s-model", "ODD_NAME=s-reference", "GITHUB_TOKEN=s-env", "EDITOR=nano")
	equal(t, "secrets", revealed(install), []string{"s-bot", "s-env", "s-gateway", "s-model", "s-reference"})

	encoded, err := json.Marshal(install.Telegram)
	must(t, err)
	printed := fmt.Sprintf("%v %+v %#v %s", install, install, install, encoded)
	for _, value := range revealed(install) {
		if strings.Contains(printed, value) {
			t.Errorf("%s is in %s", value, printed)
		}
	}
}

func TestOwner(t *testing.T) {
	for config, want := range map[string]string{
		`commands: {ownerAllowFrom: ["*", "telegram:1", "telegram:2"]}`:                            "telegram:1",
		`commands: {ownerAllowFrom: ["TG:${ME}"]}`:                                                 "telegram:77",
		`commands: {ownerAllowFrom: ["discord:5"]}`:                                                "discord:user:5",
		`commands: {ownerAllowFrom: [8123456789]}, channels: {defaults: {}, telegram: {}}`:         "telegram:8123456789",
		`commands: {ownerAllowFrom: [1]}, channels: {slack: {}, telegram: {}}`:                     ":",
		`channels: {telegram: {allowFrom: ["tg:1", 1]}}`:                                           "telegram:1",
		`channels: {slack: {dm: {allowFrom: ["U1"]}}, telegram: {enabled: false, allowFrom: [1]}}`: "slack:user:U1",
		`channels: {telegram: {accounts: {work: {allowFrom: [1]}}}}`:                               "telegram:1 as work",
		`channels: {telegram: {allowFrom: [1, 2]}}`:                                                ":",
		`channels: {telegram: {allowFrom: ["*"]}}`:                                                 ":",
		`channels: {telegram: {allowFrom: ["accessGroup:family"]}}`:                                ":",
	} {
		equal(t, config, withConfig(t, "{"+config+"}", "ME=77").Owner.Place(), want)
	}
	for _, text := range []string{"", "4242", "telegram:", "telegram:*", "my chat:1"} {
		_, err := openclaw.ParseOwner(text)
		wantErrorWith(t, err, `such as "telegram:4242"`)
	}
}

func TestTelegramBot(t *testing.T) {
	const public = " https://api.telegram.org"
	for channel, want := range map[string]string{
		`{botToken: "a", apiRoot: "http://localhost:1/"}`: "a http://localhost:1",
		`{tokenFile: "~/bot"}`:                            "from-file" + public,
		`{}`:                                              "from-env" + public,
		`{defaultAccount: "z", accounts: {b: {botToken: "b"}, z: {botToken: "z"}}}`: "z" + public,
		`{accounts: {b: {enabled: false, botToken: "b"}, c: {botToken: "c"}}}`:      "c" + public,
		`{enabled: false, botToken: "a"}`:                                           " ",
		`null`:                                                                      " ",
	} {
		f := files{stockFile: "{channels: {telegram: " + channel + "}}", "bot": "from-file\r\n"}
		install, _ := locate(t, f, openclaw.Hints{Env: []string{"TELEGRAM_BOT_TOKEN=from-env"}})
		equal(t, channel, install.Telegram.Token.Reveal()+" "+install.Telegram.APIRoot, want)
	}
}

func TestSecretsThatAreNotInForceAreKnownToo(t *testing.T) {
	install, _ := locate(t, files{
		stockFile:                `{gateway: {auth: {token: "s-unread"}} oops`,
		stockFile + ".last-good": `{gateway: {auth: {token: "s-good"}}}`,
		".openclaw/.env":         "API_KEY=s-overridden\nEDITOR=nano\n",
	}, openclaw.Hints{Env: []string{"API_KEY=s-env", "USE_TOKEN=true"}, OwnSecrets: []secret.Value{"s-clawsup"}})
	equal(t, "secrets", revealed(install), []string{"s-clawsup", "s-env", "s-good", "s-overridden"})

	good := install.WithMain([]byte(`{gateway: {auth: {token: "s-good"}}}`))
	equal(t, "the broken config has the good one's token", install.SameCredentials(good), false)
	equal(t, "the good config has its own token", good.SameCredentials(good), true)
}
