package web

import (
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/config"
)

// policy lets a page load nothing but our own files, so that text could do no harm even as markup.
const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// guard lets through only reads, by a known name, and with the token. If none is set, it lets through the owner.
func (s *Site) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		settings := s.Settings()
		trusted := hasToken(r, settings)
		switch {
		// A scraper uses whatever name its discovery found, and its token is proof enough.
		case !knownHost(r.Host, settings, s.Host) && (!trusted || r.URL.Path != "/metrics"):
			http.Error(w, "clawsup does not answer to this host name; if it is yours, add it to hosts under [http] in config.toml", http.StatusForbidden)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "this port is read-only; use the clawsup command to change something", http.StatusMethodNotAllowed)
		case r.ContentLength != 0:
			w.Header().Set("Connection", "close")
			http.Error(w, "a request to this port takes no body", http.StatusRequestEntityTooLarge)
		case (settings.Token != "" || settings.Unusable) && !trusted && r.URL.Path != "/healthz":
			w.Header().Set("WWW-Authenticate", `Basic realm="clawsup", charset="UTF-8"`)
			http.Error(w, "give the token from [http] in config.toml, as a bearer token or as the password of any user", http.StatusUnauthorized)
		case settings.Token == "" && !isPublic(r.URL.Path):
			ownerOnly(w, r, next)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// hasToken reports whether a token is set and the request carries it. A browser can send it only as a password.
func hasToken(r *http.Request, settings config.HTTP) bool {
	_, given, _ := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = strings.TrimSpace(token)
	}
	return settings.Token != "" && subtle.ConstantTimeCompare([]byte(given), []byte(settings.Token.Reveal())) == 1
}

// knownHost reports whether a Host header means this machine. Any other name may be
// a web site's that was pointed at our address, so that its scripts can read the page.
func knownHost(header string, settings config.HTTP, machine string) bool {
	name := hostName(header)
	if name == "localhost" || slices.Contains(settings.Hosts, name) {
		return true
	}
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback() || !settings.Loopback()
	}
	machine = hostName(machine)
	short, _, _ := strings.Cut(machine, ".")
	return name != "" && !settings.Loopback() && slices.Contains([]string{hostName(settings.Listen), machine, short, short + ".local"}, name)
}

// hostName returns a host without its port, in one spelling.
func hostName(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}
