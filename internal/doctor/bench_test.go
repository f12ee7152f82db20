package doctor

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// BenchmarkMachine checks 50 service files, and 1,000 real processes that all descend from the gateway.
func BenchmarkMachine(b *testing.B) {
	r := newWatchedRig(b, "linux")
	r.write("~/notes/tidy.md", "")
	script := r.write("~/job.sh", "#!/bin/bash\nPATH=~/.local/bin:$PATH\n"+
		strings.Repeat("if [ -f \"$1\" ]; then claude -p \"$(cat \"$1\")\" >> out; fi\n", 30))
	shapes := []string{
		fixture(b, "stock.service"), fixture(b, "own.service"), fixture(b, "nightly.service"), "[Service]\nExecStart=" + script + "\n",
	}
	var units []string
	for i := range 50 {
		units = append(units, fmt.Sprintf("unit-%d.service", i))
		r.install(units[i], shapes[i%len(shapes)])
	}
	r.shows(units...)
	for range 1000 {
		cmd := exec.CommandContext(b.Context(), "sleep", "600")
		must(b, cmd.Start())
		b.Cleanup(func() { _ = cmd.Wait() }) // the context has ended it
	}
	r.scope.Status.Gateway.PID = os.Getpid()
	for b.Loop() {
		report{b, r.checker().checkMachine(b.Context())}.says("not_a_server").omits("Code:unknown")
	}
}
