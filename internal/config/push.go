package config

import (
	"net/url"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/secret"
)

// Push is the [push] table: where to send the metrics of a machine that cannot be scraped.
type Push struct {
	// URL is empty when nothing is pushed.
	URL       secret.Value `toml:"url"`
	URLFile   string       `toml:"url_file"`
	URLEnv    string       `toml:"url_env"`
	Token     secret.Value `toml:"token"`
	TokenFile string       `toml:"token_file"`
	TokenEnv  string       `toml:"token_env"`

	Interval Duration `toml:"interval"`
	// Instance is the label of that name. Empty means the host's name.
	Instance string `toml:"instance"`

	// SecretUnreadable means that this process could not read one of its secrets.
	SecretUnreadable bool `toml:"-"`
}

func (p *Push) check(c checker) {
	p.URL = secret.Value(strings.TrimSpace(p.URL.Reveal()))
	hasURL, hasToken := c.secret("url", &p.URL, p.URLFile, p.URLEnv), c.token(&p.Token, p.TokenFile, p.TokenEnv)
	p.SecretUnreadable = hasURL && p.URL == "" || hasToken && p.Token == ""
	c.url("url", p.URL.Reveal())
	c.atLeast("interval", p.Interval, time.Second)
	if !hasURL && (hasToken || c.has("interval") || c.has("instance")) {
		c.fail("url", `is missing; write where to push, such as "http://metrics.example.net:8428/api/v1/import/prometheus"`)
	}
	if u, err := url.Parse(p.URL.Reveal()); err == nil && u.User != nil && hasToken {
		c.fail("token", "is a second credential beside the user in the url; keep one")
	}
}
