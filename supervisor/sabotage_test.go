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

// TestSabotageIsCaught breaks each promise in the code, and wants the simulation to say so. The files
// themselves are not touched. Without CLAWSUP_TEST_SABOTAGE it only checks that each break still fits the code.
func TestSabotageIsCaught(t *testing.T) {
	type edit struct{ file, sound, broken string }
	for _, tt := range []struct {
		promise         int
		name, simulated string
		edits           []edit
	}{
		{1, "an invalid config is let through", "supervisor", []edit{{"restart/validate.go", "case len(j.Objections) > 0:", "case len(j.Objections) > 99:"}}},
		{1, "the closing message is not queued", "supervisor", []edit{{"restart/carry.go", "j.write(tx, owed...), j.report", "j.write(tx), j.report"}}},
		{2, "exit 0 counts as evidence", "internal/jobs", []edit{{"internal/jobs/verdict.go", "case lacking:", "case false:"}}},
		{2, "a slot is run twice", "internal/jobs", []edit{{"internal/jobs/wrapper.go", "case !added:", "case !added && false:"}}},
		{3, "alerts go only through the gateway", "supervisor", []edit{{"internal/incident/tracker.go", "m.Destination() == i.Track.Avoid", "m.Channel != record.GatewayChannel"}}},
		{4, "a slow start is killed", "supervisor", []edit{{"supervisor/state.go", "l.at.Sub(w.timer) <= limit", "l.at.Sub(w.timer) <= limit/4"}}},
		{4, "a stopped gateway is started", "supervisor", []edit{ // either guard alone keeps the promise
			{"supervisor/state.go", "w.outage.over, w.looping, w.deaths, w.tries = true, false, nil, 0", "return startIt"},
			{"restart/attempt.go", "case service.Phase == record.ServiceStopped:", "case false:"},
		}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			replaced := map[string]string{}
			for _, e := range tt.edits {
				file, err := filepath.Abs(filepath.Join("..", e.file))
				check(t, err)
				source, err := os.ReadFile(file)
				check(t, err)
				if n := strings.Count(string(source), e.sound); n != 1 {
					t.Fatalf("%s has %q %d times", e.file, e.sound, n)
				}
				replaced[file] = filepath.Join(t.TempDir(), "broken.go")
				check(t, os.WriteFile(replaced[file], []byte(strings.Replace(string(source), e.sound, e.broken, 1)), 0o600))
			}
			if os.Getenv("CLAWSUP_TEST_SABOTAGE") == "" {
				return
			}
			overlay := filepath.Join(t.TempDir(), "overlay.json")
			replace, err := json.Marshal(struct{ Replace map[string]string }{replaced})
			check(t, err)
			check(t, os.WriteFile(overlay, replace, 0o600))
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-run", "^TestSimulation$", "../"+tt.simulated).CombinedOutput()
			caught := strings.Count(string(output), fmt.Sprintf("promise %d:", tt.promise))
			if t.Logf("promise %d was found broken %d times", tt.promise, caught); caught == 0 {
				t.Errorf("the simulation did not notice:\n%.2000s", output)
			}
		})
	}
}
