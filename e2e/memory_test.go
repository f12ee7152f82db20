package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

// memoryCgroup makes a cgroup whose parent may use so many MiB, and returns the file through which a process joins it.
func memoryCgroup(t *testing.T, mib int) string {
	if runtime.GOOS != "linux" {
		t.Skip("cgroups are Linux's")
	}
	parent, limit := "/sys/fs/cgroup", "memory.max"
	if own := regexp.MustCompile(`(?m)^\d+:memory:(.*)$`).FindStringSubmatch(readFile(t, "/proc/self/cgroup")); own != nil {
		parent, limit = filepath.Join(parent, "memory", own[1]), "memory.limit_in_bytes"
	}
	dir, err := os.MkdirTemp(parent, "clawsup-test")
	inner := filepath.Join(dir, "gateway")
	if err == nil {
		must(t, os.Mkdir(inner, 0o700))
		t.Cleanup(func() {
			waitFor(t, "the cgroup to empty", func() bool { return os.Remove(inner) == nil })
			must(t, os.Remove(dir))
		})
		err = os.WriteFile(filepath.Join(dir, limit), fmt.Append(nil, mib<<20), 0o600)
	}
	if err != nil {
		skipUnlessCI(t, "cannot make a cgroup with a memory limit: %v", err)
	}
	return filepath.Join(inner, "cgroup.procs")
}

// awaitMemorySamples waits until the daemon has had the time to raise memory_high. Its other sample takes as long as three of those.
func (s *site) awaitMemorySamples() {
	s.t.Helper()
	for range 3 {
		before := s.status().Machine.SampledAt
		waitFor(s.t, "another sample", func() bool { return s.status().Machine.SampledAt.After(before) })
	}
}

func TestAGatewayNearItsCgroupsLimitIsOneAlertAndNoRestart(t *testing.T) {
	t.Parallel()
	procs := memoryCgroup(t, 400)
	s := newSite(newHome(t))
	s.open("child", fmt.Sprintf(`run = ["sh", "-c", 'echo $$ >"$0"; exec "$1" gateway run', %q, %q]`, procs, s.program))

	s.leak(200)
	s.agentRuns(ownerChat, "dd if=/dev/zero of=$HOME/cached bs=1048576 count=300 conv=fsync") // the page cache fills the rest
	s.awaitMemorySamples()
	s.hook.never(t, "memory_high")

	s.leak(160)
	if alert := s.hook.await(t, "memory_high"); !strings.Contains(alert.Text, "is left of the 400 MiB that the cgroup /") {
		t.Errorf("the alert is %q", alert.Text)
	}
	s.awaitMemorySamples()
	s.wantBoots(1)
	s.restart("free memory").exits(0)
	s.hook.await(t, "Resolved")
	expectSame(t, "the alerts", len(s.alerts()), 1)
}

func TestARestartForMemoryWaitsOutATurnAndAPause(t *testing.T) {
	s := openSite(t, "child", "[watch]\nrestart_above_memory = '150MiB'")
	s.misbehave(standin.Faults{KeepWorking: true})
	s.chat.write(ownerChat, "@@leak:200@@ @@say:all done@@")
	s.hook.await(t, "restart_above_memory is 150 MiB")
	s.awaitMemorySamples()
	expectSame(t, "the restarts during a turn", len(s.restarts()), 0)

	s.home.run("pause").exits(0)
	s.misbehave(standin.Faults{})
	s.chat.await(t, "all done")
	s.awaitMemorySamples()
	expectSame(t, "the restarts during a pause", len(s.restarts()), 0)

	s.home.run("unpause").exits(0)
	s.chat.await(t, "The gateway is back: free memory")
	s.hook.await(t, "Resolved")
	s.wantBoots(2)
	expectSame(t, "the alerts", len(s.alerts()), 1)
}

func TestAGatewayThatIsBornAboveTheSettingIsRestartedOnce(t *testing.T) {
	s := openSite(t, "commands", "[watch]\nrestart_above_memory = '1MiB'")
	s.hook.await(t, "A fresh gateway is already above that")
	s.awaitSent()
	s.crashDaemon()
	s.awaitState(record.GatewayHealthy)
	s.awaitMemorySamples()
	s.wantBoots(2)
	s.hook.once(t, "A fresh gateway is already above that")

	s.configure("commands", "[watch]\nrestart_above_memory = '1GiB'")
	s.hook.await(t, "Resolved")
}
