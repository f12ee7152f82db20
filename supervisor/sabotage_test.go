package supervisor

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// mutation replaces the one place in a source file that has the sound text.
type mutation struct{ file, sound, broken string }

// TestSabotageIsCaught breaks each promise in a copy of the code, and wants the simulation to fail and name that promise.
// It compiles and runs a simulation for each row, so it runs only on demand.
func TestSabotageIsCaught(t *testing.T) {
	for _, tt := range []struct {
		promise          int
		name, simulation string
		mutations        []mutation
	}{
		{1, "an invalid config is let through", "internal/watch", []mutation{
			{"restart/validate.go", "case len(w.Objections) > 0:", "case len(w.Objections) > 99:"},
		}},
		{1, "the closing message is not queued", "internal/watch", []mutation{
			{"restart/outcome.go", "w.write(tx, messages...), w.updateIncident", "w.write(tx), w.updateIncident"},
		}},
		{2, "exit 0 counts as evidence", "internal/jobs", []mutation{
			{"internal/jobs/verdict.go", "case lacking:", "case false:"},
		}},
		{2, "a slot is run twice", "internal/jobs", []mutation{
			{"internal/jobs/wrapper.go", "case !added:", "case !added && false:"},
		}},
		{3, "alerts go only through the gateway", "internal/watch", []mutation{
			{"internal/incident/tracker.go", "m.Destination() == i.Track.SkipDestination", "m.Channel != record.GatewayChannel"},
		}},
		{4, "a slow start is killed", "internal/watch", []mutation{
			{"internal/watch/state.go", "o.at.Sub(m.waitingSince) <= limit", "o.at.Sub(m.waitingSince) <= limit/4"},
		}},
		{4, "a stopped gateway is started", "internal/watch", []mutation{ // either guard alone keeps the promise
			{"internal/watch/state.go", "m.outage.over, m.crashLoop, m.crashes, m.tries = true, false, nil, 0", "return start"},
			{"restart/recovery.go", "case service.Phase == record.ServiceStopped && !recovery.AfterUpdate:", "case false:"},
		}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			overlay := writeOverlay(t, tt.mutations) // always, so that a row which no longer fits the code is noticed
			if os.Getenv("CLAWSUP_TEST_SABOTAGE") == "" {
				t.Skip("set CLAWSUP_TEST_SABOTAGE=1 to run the simulation on the broken code")
			}
			test := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-run", "^TestSimulation$", ".")
			test.Dir = filepath.Join("..", tt.simulation)
			output, err := test.CombinedOutput()
			caught := strings.Count(string(output), fmt.Sprintf("promise %d:", tt.promise))
			t.Logf("promise %d was found broken %d times", tt.promise, caught)
			if err == nil || caught == 0 {
				t.Errorf("the simulation did not notice:\n%.2000s", output)
			}
		})
	}
}

// writeOverlay returns a file for `go test -overlay`, which puts mutated copies in place of the sources.
func writeOverlay(t *testing.T, mutations []mutation) string {
	replaced := map[string]string{}
	for _, m := range mutations {
		file, err := filepath.Abs(filepath.Join("..", m.file))
		check(t, err)
		source, err := os.ReadFile(file)
		check(t, err)
		if n := strings.Count(string(source), m.sound); n != 1 {
			t.Fatalf("%s has %q %d times", m.file, m.sound, n)
		}
		replaced[file] = filepath.Join(t.TempDir(), "broken.go")
		check(t, os.WriteFile(replaced[file], []byte(strings.Replace(string(source), m.sound, m.broken, 1)), 0o600))
	}
	overlay := filepath.Join(t.TempDir(), "overlay.json")
	text, err := json.Marshal(struct{ Replace map[string]string }{replaced})
	check(t, err)
	check(t, os.WriteFile(overlay, text, 0o600))
	return overlay
}
