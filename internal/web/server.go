// Package web is the daemon's TCP port: /healthz, /metrics and the status page. Nothing in it changes anything.
package web

import (
	"context"
	"html/template"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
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
	// AuditsDir is the folder of checkpoints.
	AuditsDir string
	// Secrets returns the values that no page may show.
	Secrets func() []secret.Value

	// templates are parsed when a page is first asked for.
	templates func() *template.Template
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
	s.templates = sync.OnceValue(parseTemplates)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if err := s.Health(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		respond(w, http.StatusOK, "text/plain; charset=utf-8", []byte("ok\n"))
	})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		respond(w, http.StatusOK, metrics.ContentType, s.Metrics(r.Context()))
	})
	mux.Handle("GET /assets/{file}", http.FileServerFS(assets))
	mux.Handle("GET /assets/", http.NotFoundHandler()) // every account may ask for these, so it gets no page

	mux.Handle("GET /{$}", s.servePage("", (*visit).frontPage))
	mux.Handle("GET /jobs", s.servePage(record.JobsPage, (*visit).jobsPage))
	mux.Handle("GET /jobs/{name}", s.servePage(record.JobsPage, (*visit).jobPage))
	mux.Handle("GET /runs/{id}", s.servePage(record.JobsPage, (*visit).runPage))
	mux.Handle("GET /incidents", s.servePage(record.IncidentsPage, (*visit).incidentsPage))
	mux.Handle("GET /incidents/{id}", s.servePage(record.IncidentsPage, (*visit).incidentPage))
	mux.Handle("GET /restarts", s.servePage(record.RestartsPage, (*visit).restartsPage))
	mux.Handle("GET /restarts/{id}", s.servePage(record.RestartsPage, (*visit).restartPage))
	mux.Handle("GET /audits", s.servePage(record.AuditsPage, (*visit).auditsPage))
	mux.Handle("GET /audits/{id}", s.servePage(record.AuditsPage, (*visit).auditPage))
	mux.HandleFunc("GET /audit", s.serveLatestAudit)
	mux.HandleFunc("GET /", s.serveUnknown)
	return s.guard(mux)
}

func respond(w http.ResponseWriter, code int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(code)
	_, _ = w.Write(body) // a client that has gone needs no telling
}
