package secret_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/secret"
)

func TestValueNeverPrints(t *testing.T) {
	holder := struct{ Token secret.Value }{"hunter22"}
	encoded, err := json.Marshal(holder)
	if err != nil {
		t.Fatal(err)
	}
	if text := fmt.Sprintf("%v %+v %#v %q %s", holder, holder, holder, holder.Token, encoded); strings.Contains(text, "hunter22") {
		t.Errorf("leaked: %s", text)
	}
}

func TestMask(t *testing.T) {
	for text, want := range map[string]string{
		"auth hunter22 failed":                   "auth [secret] failed",
		"Authorization: Bearer abcdef123456":     "Authorization: Bearer [secret]",
		`{"botToken": "1:a b"}`:                  `{"botToken": [secret]}`,
		"run --api-key abc --port 1":             "run --api-key [secret] --port 1",
		"OPENAI_API_KEY=abc next":                "OPENAI_API_KEY=[secret] next",
		"https://api.telegram.org/bot11:ab/send": "https://api.telegram.org/bot[secret]/send",
		"https://me:pw@host/":                    "https://me:[secret]host/",
		"hooks.enabled requires hooks.token":     "hooks.enabled requires hooks.token",
		"gateway.auth.token: must be a string":   "gateway.auth.token: must be a string",
		"max_tokens=4096 k":                      "max_tokens=4096 k",
	} {
		if got := secret.Mask(text, "hunter22", "k"); got != want {
			t.Errorf("Mask(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestNamed(t *testing.T) {
	for key, want := range map[string]bool{
		"OPENCLAW_GATEWAY_TOKEN": true, "apiKey": true, "DB_PASSWORD": true, "SLACK_WEBHOOK_URL": true,
		"PATH": false, "maxTokens": false, "TOKEN_FILE": false, "sessionKey": false,
	} {
		if got := secret.Named(key); got != want {
			t.Errorf("Named(%q) = %v", key, got)
		}
	}
}
