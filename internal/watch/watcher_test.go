package watch

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// servingGateway always answers. Its manager names a process, which is still there to be identified or is not.
type servingGateway struct {
	simGateway
	main        record.Process
	inspections int
}

func (*servingGateway) Probe(context.Context) record.Health {
	return record.Health{Answer: record.AnswerReady}
}

func (g *servingGateway) Inspect(_ context.Context, health record.Health) record.Observation {
	g.inspections++
	return record.Observation{Health: health, Service: record.Service{Phase: record.ServiceRunning, PID: 100}}
}

func (g *servingGateway) Identify(record.Observation) (record.Process, time.Duration) {
	return g.main, 0
}

func TestAnInspectionIsCarriedOverOnlyIfItFoundTheProcess(t *testing.T) {
	cfg, err := config.Parse("config.toml", []byte(simConfig))
	check(t, err)
	options := Options{Config: new(loop.Observable[*config.Config]), LogError: func(_ string, err error) { check(t, err) }}
	options.Config.Set(cfg)
	options.Store, err = store.Open(t.Context(), filepath.Join(t.TempDir(), "clawsup.db"))
	check(t, err)
	t.Cleanup(func() { check(t, options.Store.Close()) })

	for main, want := range map[record.Process]int{{PID: 100}: 1, {}: 3} {
		w := &watcher{Options: options}
		g := &servingGateway{simGateway: simGateway{world: &world{}}, main: main}
		for range 3 {
			w.last = w.observe(t.Context(), g, time.Now(), false)
		}
		if g.inspections != want {
			t.Errorf("with the process %+v: %d inspections, want %d", main, g.inspections, want)
		}
	}
}
