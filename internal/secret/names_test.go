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
			if secret.Named(name) != want {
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
