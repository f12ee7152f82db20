package supervisor

import (
	"context"
	"os"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
)

// fileTick is how often a config file is looked at.
const fileTick = time.Second

// stamp is enough of a file's metadata to tell that it has changed. A missing file has the zero stamp.
type stamp struct {
	size     int64
	modified time.Time
	mode     os.FileMode
}

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{info.Size(), info.ModTime(), info.Mode()}
}

func (d *daemon) reloadPart() part {
	loaded := stampOf(d.Home.ConfigFile())
	return part{loops: []func(context.Context) error{func(ctx context.Context) error { return d.reload(ctx, loaded) }}}
}

// reload takes up changes to config.toml. A bad one is reported, and the old one kept.
func (d *daemon) reload(ctx context.Context, loaded stamp) error {
	// saving outlasts an editor's save, in which the file is empty or missing, and so valid.
	const saving = 100 * time.Millisecond
	path := d.Home.ConfigFile()
	d.reportConfig(ctx, nil) // the daemon has started on it
	for rest(ctx, fileTick, nil) {
		now := stampOf(path)
		if now == loaded || !rest(ctx, saving, nil) || stampOf(path) != now {
			continue
		}
		loaded = now
		cfg, err := config.Load(path)
		if d.fault("take up the new config", err); err == nil {
			d.config.set(cfg)
			d.refreshGateway(ctx)
			d.Log.Info("took up the new config")
		}
		d.reportConfig(ctx, err)
	}
	return nil
}

func (d *daemon) reportConfig(ctx context.Context, invalid error) {
	report := incident.Report{Subject: "config.toml", Action: "took up the config"}
	if invalid != nil {
		report.Detail, report.Action = invalid.Error(), "keeps the config that it has, but could not start on this one"
	}
	d.report(ctx, incident.ClawsupConfigInvalid, invalid != nil, report)
}
