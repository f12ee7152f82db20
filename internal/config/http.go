package config

import (
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/clawsup/clawsup/internal/secret"
)

// HTTP is the [http] table.
type HTTP struct {
	// Listen is the address of /metrics, /healthz and the status page. Empty turns them off.
	Listen string `toml:"listen"`
	// ListenGiven is false while Listen is the default, which another clawsup may have.
	ListenGiven bool `toml:"-"`

	Token     secret.Value `toml:"token"`
	TokenFile string       `toml:"token_file"`
	TokenEnv  string       `toml:"token_env"`
	// Hosts are further names by which the port is reached, in lower case.
	Hosts []string `toml:"hosts"`
	// PublicURL is where the owner's phone reaches the status page. It ends in a slash, unless it is empty.
	PublicURL string `toml:"public_url"`

	// SecretUnreadable means that this process could not read the token.
	SecretUnreadable bool `toml:"-"`
}

// Loopback reports whether only this machine can reach the port.
func (h HTTP) Loopback() bool {
	host, _, _ := net.SplitHostPort(h.Listen)
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}

func (h *HTTP) check(c checker) {
	h.ListenGiven = c.has("listen")
	hasToken := c.token(&h.Token, h.TokenFile, h.TokenEnv)
	h.SecretUnreadable = hasToken && h.Token == ""
	for i, name := range h.Hosts {
		if _, err := netip.ParseAddr(name); err != nil && (name == "" || strings.ContainsAny(name, ":/* ")) {
			c.fail("hosts", `has %q; write each name alone, with no scheme, port or wildcard, such as "mini.example.net"`, name)
		}
		h.Hosts[i] = strings.TrimSuffix(strings.ToLower(name), ".")
	}
	if h.PublicURL != "" {
		h.checkPublicURL(c)
	}
	if h.Listen == "" {
		return
	}
	_, port, err := net.SplitHostPort(h.Listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		c.fail("listen", `must be a host and a port, such as "127.0.0.1:9789"`)
	} else if !h.Loopback() && !hasToken {
		c.fail("listen", `can be reached from other machines, so it needs a token; `+
			`set token, token_file or token_env under [http], or listen on "127.0.0.1:%s"`, port)
	}
}

// checkPublicURL refuses whatever could carry a secret, since the address goes into every alert. So it never quotes the address.
func (h *HTTP) checkPublicURL(c checker) {
	given := strings.TrimSpace(h.PublicURL)
	h.PublicURL = ""
	address, err := url.Parse(given)
	switch {
	case err != nil, address.Hostname() == "", address.Scheme != "http" && address.Scheme != "https":
		c.fail("public_url", `must be the address of the status page, such as "https://mini.example.net"`)
	case address.User != nil, strings.ContainsAny(given, "?#"), h.Token != "" && strings.Contains(address.Path, h.Token.Reveal()):
		c.fail("public_url", `goes into every alert, so it cannot have a user, a password, the token, "?" or "#"; take that part out`)
	default:
		h.PublicURL = strings.TrimRight(address.String(), "/") + "/"
	}
}

// LinkBase is what comes before the path of a page in a link to it. It is empty when messages have no links.
func (h HTTP) LinkBase() string {
	if h.Listen == "" {
		return ""
	}
	return h.PublicURL
}
