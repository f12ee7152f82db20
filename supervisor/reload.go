package supervisor

import (
	"context"
	"os"
	"time"

	"github.com/clawsup/clawsup/internal/config"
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
	return part{loops: []func(context.Context) error{d.reload}}
}

// reload takes up changes to config.toml. A bad one is reported, and the old one kept.
func (d *daemon) reload(ctx context.Context) error {
	path := d.Home.ConfigFile()
	loaded := stampOf(path)
	for rest(ctx, fileTick, nil) {
		now := stampOf(path)
		if now == loaded {
			continue
		}
		loaded = now
		cfg, err := config.Load(path)
		if d.fault("take up the new config", err); err == nil {
			d.config.set(cfg)
			d.relocate(ctx)
			d.Log.Info("took up the new config")
		}
	}
	return nil
}
