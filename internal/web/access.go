package web

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
)

// contentSecurityPolicy lets a page load nothing but our own files, so that text could do no harm even as markup.
const contentSecurityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// guard lets through only the requests that checkAccess allows.
func (s *Site) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		if code, reason := s.checkAccess(w.Header(), r); code != http.StatusOK {
			http.Error(w, reason, code)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// checkAccess allows only reads, by a known host name, and with the token. If none is set, it allows
// the owner's account in its place. It sets the headers that a refusal needs.
func (s *Site) checkAccess(header http.Header, r *http.Request) (code int, reason string) {
	settings := s.Settings()
	trusted := hasToken(r, settings)
	known := knownHost(r.Host, settings, s.Host)
	switch {
	case !known && settings.Token == "" && isPublicHost(r.Host, settings):
		return http.StatusForbidden, "a proxy would let anybody in as its own account, " +
			"so clawsup answers at public_url only with a token; set one under [http] in config.toml"
	// A scraper uses whatever name its discovery found, and its token is proof enough.
	case !known && (!trusted || r.URL.Path != "/metrics"):
		return http.StatusForbidden, "clawsup does not answer to this host name; " +
			"if it is yours, add it to hosts under [http] in config.toml"
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		return http.StatusMethodNotAllowed, "this port is read-only; use the clawsup command to change something"
	case r.ContentLength != 0:
		header.Set("Connection", "close")
		return http.StatusRequestEntityTooLarge, "a request to this port takes no body"
	case (settings.Token != "" || settings.SecretUnreadable) && !trusted && r.URL.Path != "/healthz":
		header.Set("WWW-Authenticate", `Basic realm="clawsup", charset="UTF-8"`)
		return http.StatusUnauthorized, "give the token from [http] in config.toml, as a bearer token or as the password of any user"
	case settings.Token == "" && !isPublic(r.URL.Path):
		if err := checkCaller(r); err != nil {
			return http.StatusForbidden, fmt.Sprintf("with no token, this page is only for the account that runs clawsup, "+
				"and for root (%v). Ask from that account, or set a token under [http] in config.toml.", err)
		}
	}
	return http.StatusOK, ""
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
	if name == "localhost" || slices.Contains(settings.Hosts, name) || settings.Token != "" && isPublicHost(header, settings) {
		return true
	}
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback() || !settings.Loopback()
	}
	machine = hostName(machine)
	short, _, _ := strings.Cut(machine, ".")
	ownNames := []string{hostName(settings.Listen), machine, short, short + ".local"}
	return name != "" && !settings.Loopback() && slices.Contains(ownNames, name)
}

// isPublicHost reports whether a Host header names the host of public_url.
func isPublicHost(header string, settings config.HTTP) bool {
	public, err := url.Parse(settings.PublicURL)
	return err == nil && public.Host != "" && hostName(public.Host) == hostName(header)
}

// hostName returns a host without its port, in one spelling.
func hostName(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

// isPublic reports whether a path is served to every account when no token is set. None of these has a job's or a log's text.
func isPublic(path string) bool {
	return path == "/metrics" || path == "/healthz" || strings.HasPrefix(path, "/assets/")
}

// checkCaller returns an error unless the request comes from the daemon's own account or from root. In doubt it refuses.
func checkCaller(r *http.Request) error {
	client, err := netip.ParseAddrPort(r.RemoteAddr)
	server, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if err != nil || !isTCP {
		return errors.New("the request did not come over TCP")
	}
	uid, err := ancestry.PeerUser(r.Context(), client, server.AddrPort())
	if err != nil {
		return fmt.Errorf("cannot tell whose request this is: %w", err)
	}
	if uid != os.Geteuid() && uid != 0 {
		return fmt.Errorf("this request is from uid %d", uid)
	}
	return nil
}
