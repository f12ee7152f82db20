package standin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

func (g *generation) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	now, faults, failing := g.phase, g.faults(), g.failingChecks()
	g.mu.Unlock()
	uptime := time.Since(g.booted).Milliseconds()

	switch {
	case r.Header.Get("Upgrade") != "" && now == draining:
		http.Error(w, "gateway draining", http.StatusServiceUnavailable)
	case r.Header.Get("Upgrade") != "":
		g.serveSocket(w, r)
	case r.URL.Path == "/healthz":
		writeProbe(w, true, object{"ok": true, "status": "live"})
	case r.URL.Path == "/startupz":
		body := object{"ok": now == started, "status": now, "version": g.version, "uptimeMs": uptime}
		if now == starting {
			body["pendingReason"] = "startup-sidecars"
		}
		writeProbe(w, now == started, body)
	case r.URL.Path == "/readyz":
		body := object{"ready": len(failing) == 0, "failing": failing, "uptimeMs": uptime}
		if now == started && faults.ChannelSuppressed {
			body["suppressed"] = []string{channel}
		}
		writeProbe(w, len(failing) == 0, body)
	case strings.Contains(r.Header.Get("Accept"), "application/json"):
		http.NotFound(w, r)
	default:
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprintln(w, "<!doctype html><title>OpenClaw Control</title>")
	}
}

func (g *generation) failingChecks() []string {
	switch {
	case g.phase == starting:
		return []string{"startup-sidecars"}
	case g.phase == draining:
		return []string{"gateway-draining"}
	case g.faults().ChannelFailing, g.account()["lifecycle"] == "blocked":
		return []string{channel}
	}
	return []string{}
}

func writeProbe(w http.ResponseWriter, ok bool, body object) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	if !ok {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(w).Encode(body) // the prober may have given up
}
