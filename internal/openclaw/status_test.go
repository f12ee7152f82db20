package openclaw_test

import (
	"errors"
	"testing"

	"github.com/clawsup/clawsup/internal/openclaw"
)

func TestConfigAppliedNeedsAValidFileWithTheRunningHash(t *testing.T) {
	for answer, want := range map[string]struct {
		applied bool
		err     error
	}{
		`{"valid":true,"configRevisionHash":"a","appliedConfigHash":"a"}`:  {true, nil},
		`{"valid":true,"configRevisionHash":"b","appliedConfigHash":"a"}`:  {false, nil},
		`{"valid":false,"configRevisionHash":"a","appliedConfigHash":"a"}`: {false, nil},
		`{"valid":true}`: {false, errors.ErrUnsupported},
	} {
		client, _ := connect(t, methods{"config.get": always(ok(answer))})
		applied, err := client.ConfigApplied(t.Context())
		equal(t, answer, applied, want.applied)
		equal(t, answer, err, want.err)
	}
}

func TestLoginHasAModeOnlyWhenAllCredentialsAgree(t *testing.T) {
	for fields, want := range map[string]openclaw.Login{
		`"status":"ok","profiles":[{"type":"oauth"},{"type":"oauth"}]`:               {Status: "ok", Usable: true, Mode: "oauth"},
		`"status":"ok","profiles":[{"type":"api_key"},{"type":"oauth"}],"apiKey":{}`: {Status: "ok", Usable: true},
		`"status":"static","apiKey":{}`:                                              {Status: "static", Usable: true, Mode: "api_key"},
		`"status":"expired"`:                                                         {Status: "expired"},
	} {
		client, _ := connect(t, methods{"models.authStatus": always(ok(`{"providers":[{"provider":"Mock",` + fields + `}]}`))})
		login, err := client.Login(t.Context(), "mock")
		must(t, err)
		equal(t, fields, login, want)
	}
}
