package watch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
)

// The simulated package and state are folders whose one file names a release. The gateway starts only if the two agree,
// and not on a release whose name has fatalConfig. The updater gives up half way with one whose name has invalidConfig.

func (w *world) releaseFile(folder string) string {
	return filepath.Join(filepath.Dir(w.file), folder, "release")
}

// releaseOf is empty for a package that is half replaced.
func (w *world) releaseOf(folder string) string {
	data, _ := os.ReadFile(w.releaseFile(folder))
	return string(data)
}

func (w *world) setRelease(folder, release string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(w.releaseFile(folder)), 0o700), os.WriteFile(w.releaseFile(folder), []byte(release), 0o600))
}

func (w *world) releaseStarts() bool {
	release := w.releaseOf(record.KeptPackage)
	return release == w.releaseOf(record.KeptState) && !strings.Contains(release, fatalConfig)
}

func (g simGateway) InstalledVersion() string         { return g.releaseOf(record.KeptPackage) }
func (simGateway) AwaitUpdater(context.Context) error { return nil }

// Trial is in doubt while starts are slow, as on a busy machine.
func (g simGateway) Trial(ctx context.Context, set configs.Set) (result record.TrialResult, _ error) {
	if !loop.Sleep(ctx, time.Second, nil) || g.daemon.mayDie() {
		return result, errKilled
	}
	g.do(func() {
		if g.boot > time.Second {
			result.Doubt = "too slow"
		} else if (&process{config: string(set.Main.Data), cannotStart: !g.releaseStarts()}).doomed() {
			result.Complaint = "it cannot start"
		}
	})
	return result, nil
}

func (g simGateway) PlanUpdate(_ context.Context, to string) (record.Update, error) {
	plan := record.Update{From: g.InstalledVersion(), To: to}
	for _, name := range []string{record.KeptPackage, record.KeptState} {
		plan.Folders = append(plan.Folders, record.KeptFolder{Name: name, Path: filepath.Dir(g.releaseFile(name))})
	}
	return plan, nil
}

func (g simGateway) RunUpdater(ctx context.Context, to string) error {
	if err := errors.Join(g.setRelease(record.KeptPackage, ""), g.setRelease(record.KeptState, to)); err != nil {
		return err
	}
	if !loop.Sleep(ctx, 2*time.Second, nil) || g.daemon.mayDie() {
		return errKilled
	}
	if strings.Contains(to, invalidConfig) {
		return errors.New("the updater has failed")
	}
	return g.setRelease(record.KeptPackage, to)
}
