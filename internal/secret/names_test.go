package secret_test

import (
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/secret"
)

func TestNamed(t *testing.T) {
	for want, names := range map[bool]string{
		true: `OPENCLAW_GATEWAY_TOKEN apiKey DB_PASSWORD SLACK_WEBHOOK_URL PGPASSWORD MYSQL_PWD GH_PAT API_KEY_2 OPENAI_API_KEYS
			STRIPE_KEY --api-key --pass encryptKey Authorization`,
		false: "PATH PWD OLDPWD maxTokens TOKEN_FILE sessionKey --session-key SORT_KEY PUBLIC_KEY BYPASS COMPAT key --auth --no-password",
	} {
		for name := range strings.FieldsSeq(names) {
			if secret.IsSecretName(name) != want {
				t.Errorf("Named(%q) is not %v", name, want)
			}
		}
	}
}

func TestInEnvironment(t *testing.T) {
	known := secret.InEnvironment([]string{
		"DB_PASSWORD=swordfish", "TOKEN_PROD=" + fake(20), "DATABASE_URL=postgres://me:p%40ssword@db/x",
		"AWS_SECRET_ACCESS_KEY=/Fake+Fake",
		"USE_TOKEN=true", "SSH_KEY=/home/me/id", "PWD=/work", "TOKEN_TYPE=bearer", "SORT_KEY=date", "EMPTY_TOKEN=", "HOME",
	})
	const readable = "true /home/me/id /work bearer date"
	got := secret.Mask("swordfish "+fake(20)+" p@ssword /Fake+Fake "+readable, known...)
	if want := strings.Repeat("[secret] ", 4) + readable; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestInCommand(t *testing.T) {
	known := secret.InCommand([]string{"env", "API_KEY=open sesame", "serve", "--password", "sword fish", "--token", "--port", "8080"})
	if got, want := secret.Mask("open sesame, sword fish, --port 8080", known...), "[secret], [secret], --port 8080"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestInEnvironmentReadsRunTogetherNamesAndLogins(t *testing.T) {
	for pair, printed := range map[string]string{
		"DBPASS=swordfish": "swordfish", "SMTPPASS=swordfish": "swordfish", "PASS=hunter2": "hunter2", "dbpwd=hunter2": "hunter2",
		"BASIC_AUTH=bob:swordfish": "swordfish", "BASIC_AUTH=swordfish": "swordfish", "PROXY_AUTH=bob:swordfish": "bob:swordfish",
		"REDIS_AUTH=hunter2": "hunter2", "DB_DSN=bob:swordfish@tcp(db)/app": "swordfish",
		"SENTRY_DSN=https://abc@example.net/1": "https://abc@example.net/1", "SENTRY_DSN=https://" + fake(32) + "@example.net/1": fake(32),
	} {
		if got := secret.Mask(printed, secret.InEnvironment([]string{pair})...); got != "[secret]" {
			t.Errorf("with %s, %q is left", pair, got)
		}
	}
	for pair := range strings.FieldsSeq(`BYPASS=cache1 COMPASS=north1 SSH_AUTH_SOCK=/tmp/a1 SSH_ASKPASS=ksshaskpass AUTH=none AUTH=oauth2
		BASIC_AUTH=false --auth=trusted-proxy USE_AUTH=https://example.net/v1 OLDPWD=work12 DB_DSN=sqlite3:a.db`) {
		if len(secret.InEnvironment([]string{pair})) > 0 {
			t.Errorf("%s is taken for a secret", pair)
		}
	}
}

func TestInCommandReadsScripts(t *testing.T) {
	for _, argv := range [][]string{
		{"env", "API_TOKEN=Zq9prefix1", "sh", "-c", "./job now"},
		{"sh", "-c", "API_TOKEN=Zq9prefix1 ./job"},
		{"sh", "-c", "API_TOKEN=Zq9prefix1;./job"},
		{"bash", "-lc", `cd /a && export A=1 API_TOKEN="Zq9prefix1"; ./job now`},
		{"sh", "-c", `ssh host "./job --token 'Zq9prefix1' now"`},
		{"env", "API_TOKEN=Zq9prefix1", "API_KEY=open sesame", "./job"},
	} {
		const readable = " ./job cannot open now"
		if got := secret.Mask("Zq9prefix1"+readable, secret.InCommand(argv)...); got != "[secret]"+readable {
			t.Errorf("with %q, got %q", argv, got)
		}
	}
	if known := secret.InCommand([]string{"sh", "-c", `API_TOKEN=$TOKEN DB_PASS="$(cat /a)" MODE=fast1 ./job`}); len(known) > 0 {
		t.Errorf("found %d secrets in a script that has none", len(known))
	}
}
