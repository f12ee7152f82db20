package web

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"

	"github.com/clawsup/clawsup/ancestry"
)

const rootUser = 0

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
	if uid != os.Geteuid() && uid != rootUser {
		return fmt.Errorf("this request is from uid %d", uid)
	}
	return nil
}

// ownerOnly keeps the other accounts of this machine from what a token would otherwise guard.
func ownerOnly(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if err := checkCaller(r); err != nil {
		http.Error(w, fmt.Sprintf("with no token, this page is only for the account that runs clawsup, and for root (%v). "+
			"Ask from that account, or set a token under [http] in config.toml.", err), http.StatusForbidden)
		return
	}
	next.ServeHTTP(w, r)
}
