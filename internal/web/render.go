package web

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/headline"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/store"
)

//go:embed assets
var assets embed.FS

//go:embed templates
var templateFiles embed.FS

func parseTemplates() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"duration": prose.Duration, "bytes": humanize.IBytes, "comma": humanize.Comma,
		"count": func(n int, noun string) string { return english.Plural(n, noun, "") },
		"text":  prose.Printable, "asSentence": prose.Sentence, "commands": splitCommands,
		"gatewayTone": headline.OfGateway, "abilityTone": headline.OfAbility,
	}).ParseFS(templateFiles, "templates/*.html"))
}

// visit is one request for a page.
type visit struct {
	// Status has its secrets masked. It lacks the jobs and the incidents, of which a page shows few and there may be hundreds.
	Status record.Status
	// Root leads from the page to the front page. Links are relative, so that a proxy may serve them under any path.
	Root string

	ctx     context.Context
	request *http.Request
	site    *Site
	secrets []secret.Value
	// jobs and incidents are those of the status, unmasked.
	jobs      []record.JobStatus
	incidents []record.Incident
}

func (s *Site) newVisit(r *http.Request) *visit {
	status := s.Status(r.Context())
	v := &visit{ctx: r.Context(), request: r, site: s, secrets: s.Secrets(), jobs: status.Jobs, incidents: status.Incidents}
	status.Jobs, status.Incidents = nil, nil
	v.Status = masked(v, status)
	v.Root = cmp.Or(strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-1), "./")
	return v
}

// page is what a visit shows.
type page struct {
	*visit
	Title string
	// Section is the path of the list that the page belongs to.
	Section string
	// Body is given to the template of this name.
	template string
	Body     any
}

// problem is the body of a page that cannot be shown.
type problem struct{ Explanation string }

// servePage answers with the page that build makes. An error that something does not exist is a 404.
func (s *Site) servePage(section string, build func(*visit) (page, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v, code := s.newVisit(r), http.StatusOK
		p, err := build(v)
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			const why = "The address may be mistyped, or so old that clawsup no longer keeps the record."
			code, p = http.StatusNotFound, page{Title: "There is no such page", template: "problem", Body: problem{why}}
		} else if err != nil {
			why := v.mask(err.Error())
			code, p = http.StatusInternalServerError, page{Title: "This page cannot be read", template: "problem", Body: problem{why}}
		}
		p.visit, p.Section = v, section
		var html bytes.Buffer
		for _, name := range []string{"top", p.template, "bottom"} {
			if err := s.templates().ExecuteTemplate(&html, name, p); err != nil {
				http.Error(w, "cannot draw the page: "+v.mask(err.Error()), http.StatusInternalServerError)
				return
			}
		}
		respond(w, code, "text/html; charset=utf-8", html.Bytes())
	}
}

// serveUnknown forgives a slash at the end. The redirect is relative, like the links, which http.Redirect would not leave it.
func (s *Site) serveUnknown(w http.ResponseWriter, r *http.Request) {
	if bare, slash := strings.CutSuffix(r.URL.EscapedPath(), "/"); slash {
		w.Header().Set("Location", strings.TrimSuffix("../"+path.Base(bare)+"?"+r.URL.RawQuery, "?"))
		w.WriteHeader(http.StatusTemporaryRedirect)
		return
	}
	s.servePage("", func(*visit) (page, error) { return page{}, fs.ErrNotExist })(w, r)
}

// Live reports whether the page refreshes itself.
func (p page) Live() bool { return p.template != "problem" }

func (v *visit) mask(text string) string { return secret.Mask(text, v.secrets...) }

// masked returns a copy of a record that is fit to show.
func masked[T any](v *visit, stored T) T { return secret.MaskFields(stored, v.mask) }

// Ago says how long before the visit t was.
func (v *visit) Ago(t time.Time) string { return prose.Ago(t, v.Status.Time) }

// Clock spells t, with its date unless that is the visit's.
func (v *visit) Clock(t time.Time) string { return prose.Clock(t, v.Status.Time) }

// fact is one entry in a list of labels and values.
type fact struct{ Label, Value string }

type facts []fact

// add leaves out a fact that has no value.
func (f *facts) add(label, value string) {
	if value != "" {
		*f = append(*f, fact{label, prose.Printable(value)})
	}
}

// addTime leaves out the zero time.
func (f *facts) addTime(label string, t, now time.Time) {
	switch {
	case t.IsZero():
	case t.After(now):
		f.add(label, prose.Clock(t, now))
	default:
		f.add(label, prose.Time(t, now)+" ("+prose.Ago(t, now)+")")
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
