package openclaw_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
)

// profile is a stored login that has this long left.
func profile(kind, status string, left time.Duration) string {
	return fmt.Sprintf(`{"profileId":"acme:%s","type":%[1]q,"status":%q,"expiry":{"at":%d,"remainingMs":%d}}`,
		kind, status, 1798720027089+left.Milliseconds(), left.Milliseconds())
}

func TestLoginTermsTellWhatTheGatewayCanRefresh(t *testing.T) {
	token, renewed := profile("token", "expiring", time.Hour), `{"profileId":"acme:new","type":"token","status":"static"}`
	for _, tt := range []struct {
		name, status, profiles, extra string
		older                         bool
		want                          string
	}{
		{name: "a plain key", status: "static", want: "lasting"},
		{name: "no login", status: "missing", want: "missing"},
		{name: "a token with days left", status: "ok", profiles: profile("token", "ok", 48*time.Hour), want: "lasting"},
		{name: "a token with an hour left", status: "expiring", profiles: token, want: "expiring"},
		{name: "a token's last minute", status: "expiring", profiles: profile("token", "expiring", time.Minute), want: "expiring"},
		{name: "an expired token", status: "expired", profiles: `{"type":"token","status":"expired"}`, want: "expired"},
		{name: "a token that another replaces", status: "expiring", profiles: token + "," + renewed, want: "lasting"},
		{name: "another that is not used", status: "expiring", profiles: token + "," + renewed,
			extra: `,"profileOrder":["acme:token"]`, want: "expiring"},
		{name: "a token and a key", status: "expiring", profiles: token + `,{"type":"api_key","status":"static"}`, want: "expiring"},
		{name: "the later of two", status: "expired", profiles: `{"type":"token","status":"expired"},` + token, want: "expiring"},
		{name: "OAuth with no refresh token", status: "expiring", profiles: profile("oauth", "expiring", time.Hour), want: "expiring"},
		{name: "OAuth that is due a refresh", status: "expiring", profiles: profile("oauth", "expiring", 5*time.Minute),
			want: "expiring, may refresh"},
		{name: "OAuth while idle", status: "expired", profiles: profile("oauth", "expired", -time.Hour), want: "expired, may refresh"},
		{name: "OAuth on the older release", status: "expiring", profiles: profile("oauth", "expiring", time.Hour), older: true,
			want: "expiring, may refresh"},
		{name: "a token on the older release", status: "expiring", profiles: token, older: true, want: "expiring"},
		{name: "another program's login", status: "expired", profiles: `{"type":"oauth","status":"expired","externallyManaged":true}`,
			want: "lasting"},
	} {
		answer := fmt.Sprintf(`{"providers":[{"provider":"acme","status":%q,"profiles":[%s]%s}]}`, tt.status, tt.profiles, tt.extra)
		answers := methods{"models.authStatus": always(ok(answer))}
		if !tt.older {
			answers["audit.list"] = always(ok(`{}`))
		}
		client, _ := connect(t, answers)
		terms, err := client.LoginTerms(t.Context(), nil)
		must(t, err)
		got := string(terms[0].State)
		if terms[0].MayRefresh {
			got += ", may refresh"
		}
		equal(t, tt.name, got, tt.want)
	}
}

func TestLoginsThatTheGatewayHasNotReadAreNotAnEmptyList(t *testing.T) {
	client, _ := connect(t, methods{"models.authStatus": always(ok(`{"providers":[],"unavailable":{"message":"not yet"}}`))})
	_, err := client.LoginTerms(t.Context(), nil)
	equal(t, "the error is ErrUnavailable", errors.Is(err, openclaw.ErrUnavailable), true)
}
