package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/secret"
)

func TestOnlyLoopbackGoesWithoutAToken(t *testing.T) {
	for _, listen := range []string{"127.0.0.1:9789", "127.0.0.2:0", "[::1]:9789", "LocalHost:9789", ""} {
		parse(t, "[http]\nlisten = '"+listen+"'")
	}
	for _, listen := range []string{
		":9789", "0.0.0.0:9789", "[::]:9789", "192.0.2.7:9789", "mini.local:9789", "localhost.example.net:9789",
	} {
		refuses(t, "[http]\nlisten = '"+listen+"'", "line 2", "needs a token", "127.0.0.1:9789")
		refuses(t, "[http]\nlisten = '"+listen+"'\ntoken = ' '", "needs a token")
		cfg := parse(t, "[http]\nlisten = '"+listen+"'\ntoken = 'sesame '")
		if cfg.HTTP.SecretUnreadable || !slices.Contains(cfg.Secrets, secret.Value("sesame")) {
			t.Errorf("%s: the token is not usable, or would not be masked", listen)
		}
	}
}

func TestUnreadableSecretsMakeThePortAndThePushUnusable(t *testing.T) {
	cfg := parse(t, "[http]\ntoken_file = 'missing'\n[push]\nurl = 'http://vm/'\ntoken_file = 'missing'")
	if !cfg.HTTP.SecretUnreadable || !cfg.Push.SecretUnreadable || len(cfg.UnresolvedSecrets) != 2 {
		t.Errorf("got %+v, %+v and %v", cfg.HTTP, cfg.Push, cfg.UnresolvedSecrets)
	}
}

func TestHostsAreBareNames(t *testing.T) {
	got := parse(t, "[http]\nhosts = ['Mini.Example.NET.', 'fd7a::1']").HTTP.Hosts
	if !slices.Equal(got, []string{"mini.example.net", "fd7a::1"}) {
		t.Errorf("got %q", got)
	}
	for _, name := range []string{"https://mini", "mini:443", "*", ""} {
		refuses(t, "[http]\nhosts = ['"+name+"']", "line 2", "each name alone")
	}
}

func TestThePublicURLIsAnAddressWithNoSecret(t *testing.T) {
	for given, want := range map[string]string{
		"https://mini.example.net": "https://mini.example.net/", " HTTP://mini:9789/clawsup// ": "http://mini:9789/clawsup/",
		"http://[fd7a::1]/my page": "http://[fd7a::1]/my%20page/", "": "",
	} {
		if got := parse(t, "[http]\npublic_url = '"+given+"'").HTTP.LinkBase(); got != want {
			t.Errorf("%q gives %q, want %q", given, got, want)
		}
	}
	if got := parse(t, "[http]\nlisten = ''\npublic_url = 'https://mini'").HTTP.LinkBase(); got != "" {
		t.Errorf("a closed port is linked to at %q", got)
	}
	for _, bad := range []string{"mini.example.net", "mini:9789", "ftp://mini", "https://", "https://my mini"} {
		refuses(t, "[http]\npublic_url = '"+bad+"'", "line 2", "must be the address")
	}
	for _, bad := range []string{"me:sesame@mini", "sesame@mini", "mini/?t=sesame", "mini/#sesame", "mini/sesame"} {
		text := "[http]\ntoken = 'sesame'\npublic_url = 'https://" + bad + "'"
		refuses(t, text, "line 3", "goes into every alert")
		if _, err := Parse("config.toml", []byte(text)); strings.Contains(err.Error(), "sesame") {
			t.Errorf("the error has the token: %v", err)
		}
	}
}

func TestPushFaults(t *testing.T) {
	refuses(t, "[push]\ninterval = '10s'", "push.url", "is missing")
	refuses(t, "[push]\nurl = 'vm:8428'", "line 2", "web address")
	refuses(t, "[push]\nurl = 'http://vm/'\ninterval = '0s'", "line 3", "at least 1s")
	refuses(t, "[push]\nurl = 'http://me:pw@vm/'\ntoken = 'sesame'", "line 3", "keep one")
	refuses(t, "[push]\nurl = 'http://vm/'\ntoken = \"a\\nb\"", "line 3", "token alone")
}
