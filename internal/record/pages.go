package record

import (
	"net/url"
	"strings"
)

// The paths of the status pages that list things. Like those of single records, they are relative to the front page.
const (
	JobsPage      = "jobs"
	IncidentsPage = "incidents"
	RestartsPage  = "restarts"
	AuditsPage    = "audits"
)

// Page is the path of the job's status page.
func (k JobKey) Page() string {
	query := url.Values{}
	if k.Source == SourceGateway {
		query.Set("source", string(k.Source))
	}
	path := JobsPage + "/" + url.PathEscape(k.Name)
	if strings.Trim(k.Name, "./") == "" { // a browser or the server would take it for a folder
		path = JobsPage + "/-"
		query.Set("name", k.Name)
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// RunPage is the path of a run's status page.
func RunPage(id string) string { return "runs/" + url.PathEscape(id) }

// Page is the path of the incident's status page.
func (i Incident) Page() string { return IncidentsPage + "/" + url.PathEscape(i.ID) }

// Page is the path of the restart's status page.
func (r Restart) Page() string { return RestartsPage + "/" + url.PathEscape(r.ID) }

// AuditPage is the path of an audit's status page.
func AuditPage(id string) string { return AuditsPage + "/" + url.PathEscape(id) }
