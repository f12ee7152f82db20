package web

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/clawsup/clawsup/internal/headline"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

//go:embed assets
var assets embed.FS

//go:embed page.html
var pageSource string

// pageHandler serves the status page. The template is parsed when it is first asked for.
func (s *Site) pageHandler() http.HandlerFunc {
	page := sync.OnceValue(func() *template.Template {
		return template.Must(template.New("page").Funcs(template.FuncMap{
			"ago": prose.Ago, "when": prose.Clock, "duration": prose.Duration, "bytes": humanize.IBytes,
			"text": prose.Printable, "commands": splitCommands, "stateWords": headline.WithSpaces[record.RestartState],
			"gatewayTone": headline.OfGateway, "abilityTone": headline.OfAbility,
			"incidentTone": incidentTone, "restartTone": headline.OfRestart,
		}).Parse(pageSource))
	})
	return func(w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		if err := page().Execute(&body, s.buildView(r.Context())); err != nil {
			http.Error(w, "cannot draw the page: "+s.Mask(err.Error()), http.StatusInternalServerError)
			return
		}
		respond(w, "text/html; charset=utf-8", body.Bytes())
	}
}

// serveAudit serves the latest audit as plain text, in which nothing can become markup.
func (s *Site) serveAudit(w http.ResponseWriter, r *http.Request) {
	report, err := os.ReadFile(s.Status(r.Context()).Audit.Last.Markdown)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		http.Error(w, "there is no audit; `clawsup audit` writes one", http.StatusNotFound)
	case err != nil:
		http.Error(w, "cannot read the audit: "+err.Error(), http.StatusInternalServerError)
	default:
		respond(w, "text/plain; charset=utf-8", report)
	}
}

// phrase is a piece of a sentence.
type phrase struct {
	Text    string
	Command bool
}

// splitCommands splits a sentence at its `commands`. One with an odd backquote is left whole.
func splitCommands(sentence string) []phrase {
	pieces := strings.Split(prose.Printable(sentence), "`")
	if len(pieces)%2 == 0 {
		return []phrase{{Text: strings.Join(pieces, "`")}}
	}
	phrases := make([]phrase, len(pieces))
	for i, piece := range pieces {
		phrases[i] = phrase{piece, i%2 == 1}
	}
	return phrases
}
