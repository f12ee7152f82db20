package restart

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
)

// fakeUpdater installs a release by writing its name into the package, the state and the config.
// It gives up half way with the release "broken". The gateway does not start on "dies".
type fakeUpdater struct {
	// during, if set, is called half way through each run.
	during func()
}

func (g *fakeGateway) path(names ...string) string {
	return filepath.Join(filepath.Dir(g.file), filepath.Join(names...))
}

func (g *fakeGateway) InstalledVersion() string {
	return cmp.Or(readText(g.path("package", "version")), g.agent.installed)
}

func (g *fakeGateway) Trial(ctx context.Context, set configs.Set) (result record.TrialResult, _ error) {
	if string(set.Main.Data) == "slow" {
		return result, loop.Delay(ctx, time.Hour)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tried = append(g.tried, string(set.Main.Data))
	if len(g.trials) > 0 {
		result, g.trials = g.trials[0], g.trials[1:]
	}
	return result, nil
}

func (g *fakeGateway) PlanUpdate(_ context.Context, to string) (record.Update, error) {
	return record.Update{From: g.InstalledVersion(), To: to, Folders: []record.KeptFolder{
		{Name: record.KeptPackage, Path: g.path("package")}, {Name: record.KeptState, Path: g.path("state")},
	}}, nil
}

func (g *fakeGateway) AwaitUpdater(context.Context) error { return nil }

func (g *fakeGateway) RunUpdater(ctx context.Context, to string) error {
	_ = g.call("update", func() {})
	err := errors.Join(
		os.Remove(g.path("package", "version")),
		os.WriteFile(g.path("state", "db"), []byte(readText(g.path("state", "db"))+">"+to), 0o600),
		os.WriteFile(g.file, []byte(readText(g.file)+" // "+to), 0o600))
	if g.updater.during != nil {
		g.updater.during()
	}
	if err = cmp.Or(err, ctx.Err()); err != nil || to == "broken" {
		return cmp.Or(err, errors.New("npm has failed"))
	}
	return os.WriteFile(g.path("package", "version"), []byte(to), 0o600)
}
