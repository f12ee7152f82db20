package ops

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/clawsup/clawsup/internal/automation"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/gateway"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// Local does operations in this process. The daemon's loops share its fields.
type Local struct {
	Home    config.Home
	Host    string
	Started time.Time
	Store   *store.Store
	// Config is the config in force.
	Config    *loop.Observable[*config.Config]
	Gateways  *gateway.Finder
	Incidents *incident.Reporter
	Journal   *jobs.Journal
	Follower  *automation.Follower

	jobStatus *jobs.StatusReader
}

// NewLocal starts and writes nothing, and does not look for the gateway.
func NewLocal(home config.Home, cfg *config.Config, st *store.Store, log *slog.Logger) *Local {
	l := &Local{Home: home, Started: time.Now(), Store: st, Config: new(loop.Observable[*config.Config]), Journal: jobs.NewJournal(home)}
	l.Host, _ = os.Hostname() // only a label
	l.Config.Set(cfg)
	l.Gateways = gateway.NewFinder(home, l.Config)
	l.Incidents = incident.NewReporter(st, l.Tracker, l.Gateways.Mask, log)
	l.Follower = automation.NewFollower(st, l.Started)
	l.jobStatus = jobs.NewStatusReader(l.Journal)
	return l
}

// Tracker returns the incident tracker for the config in force.
func (l *Local) Tracker() incident.Tracker {
	return incident.NewTracker(notify.NewRoutes(l.Config.Get()), l.Wording())
}

// Wording returns what this clawsup's messages have in common now.
func (l *Local) Wording() incident.Wording {
	g, _ := l.Gateways.Last()
	return incident.Wording{
		Origin: l.origin(), ChatCommands: g != nil && g.Install.HasChatPlugin(), LinkBase: l.Config.Get().HTTP.LinkBase(),
	}
}

// Digest is the notify.Digester of this clawsup.
func (l *Local) Digest(ctx context.Context, st *store.Store, place string, messages []record.Message) (notify.Digest, error) {
	return l.Wording().Digest(ctx, st, place, messages, time.Now())
}

// origin names this clawsup in a message.
func (l *Local) origin() string { return l.Host + ", profile " + cmp.Or(l.Home.Profile, "default") }
