// Package web is the daemon's TCP port: /healthz, /metrics and the status page. Nothing in it changes anything.
package web

import (
	"context"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/metrics"
)

// The limits on a client. With them, none can use up the daemon's memory or descriptors.
const (
	readTimeout    = 5 * time.Second
	writeTimeout   = 30 * time.Second
	idleTimeout    = 75 * time.Second
	maxHeaderBytes = 32 << 10
	maxConnections = 128
)

// Site is what the port serves. Its functions are called concurrently.
type Site struct {
	// Host is this machine's name.
	Host string
	// Settings returns the current [http] table.
	Settings func() config.HTTP
	// Health returns why the daemon itself is unwell.
	Health  func() error
	Metrics func(context.Context) []byte
	Status  func(context.Context) record.Status
	Store   *store.Store
	// Mask hides the secrets in a text.
	Mask func(string) string

	charts chartCache
}

// Serve answers on listener until ctx ends, and closes it.
func (s *Site) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:        s.handler(),
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(netutil.LimitListener(listener, maxConnections)); ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *Site) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if err := s.Health(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		respond(w, "text/plain; charset=utf-8", []byte("ok\n"))
	})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		respond(w, metrics.ContentType, s.Metrics(r.Context()))
	})
	mux.HandleFunc("GET /{$}", s.pageHandler())
	mux.HandleFunc("GET /audit", s.serveAudit)
	mux.Handle("GET /assets/{file}", http.FileServerFS(assets))
	return s.guard(mux)
}

func respond(w http.ResponseWriter, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(body) // a client that has gone needs no telling
}
