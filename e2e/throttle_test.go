package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

// cpuQuota makes a cgroup that gets a twentieth of a CPU, and returns the file through which a process joins it.
func cpuQuota(t *testing.T) string {
	parent, limit, value := "/sys/fs/cgroup", "cpu.max", "5000 100000"
	if own := regexp.MustCompile(`(?m)^\d+:(cpu|cpu,cpuacct):(.*)$`).FindStringSubmatch(readFile(t, "/proc/self/cgroup")); own != nil {
		parent, limit, value = filepath.Join(parent, own[1], own[2]), "cpu.cfs_quota_us", "5000"
	}
	dir, err := os.MkdirTemp(parent, "clawsup-test")
	if err == nil {
		t.Cleanup(func() { waitFor(t, "the cgroup to empty", func() bool { return os.Remove(dir) == nil }) })
		err = os.WriteFile(filepath.Join(dir, limit), []byte(value), 0o600)
	}
	if err != nil {
		skipUnlessCI(t, "cannot make a cgroup with a CPU quota: %v", err)
	}
	return filepath.Join(dir, "cgroup.procs")
}

// throttles lists what doctor finds throttled, as the severity, the subject and the reason.
func (h *home) throttles() (lines []string) {
	h.t.Helper()
	for _, f := range decode[[]record.Finding](h.run("doctor", "--json")) {
		if f.Code == "throttled" {
			lines = append(lines, fmt.Sprint(f.Severity, " ", f.Subject, " ", f.Key))
		}
	}
	return lines
}

func TestRealThrottlesAreReportedAndPlainProcessesAreNot(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("these throttles are Linux's")
	}
	t.Parallel()
	h := newHome(t)
	h.configure(jobsOnly)
	const token = "never-print-this-token"
	wait := []string{"sh", "-c", `touch "$CLAWSUP_HOME/up-$0"; sleep 600; :`}
	h.env = append(h.env, "CLAWSUP_HOME="+h.dir)
	for name, prefix := range map[string][]string{
		"plain":  nil,
		"niced":  {needProgram(t, "nice"), "-n", "7"},
		"idle":   {needProgram(t, "chrt"), "-i", "0"},
		"disk":   {needProgram(t, "ionice"), "-c3"},
		"capped": {"sh", "-c", `echo $$ >"$0"; (while :; do :; done) & exec "$@"`, cpuQuota(t)},
	} {
		args := slices.Concat([]string{"run", name, "--"}, prefix, wait, []string{name, "--api-token", token})
		h.start(h.path(name+".out"), h.bin, args...)
		waitFor(t, name+" to start", func() bool { return !isMissing(filepath.Join(h.dir, "up-"+name)) })
	}
	waitFor(t, "the quota to bite", func() bool { return slices.Contains(h.throttles(), "warning capped cpu_quota") })
	expectSame(t, "the throttles", h.throttles(),
		[]string{"warning capped cpu_quota", "info disk idle_io", "info idle idle_cpu", "info niced nice"})
	h.run("doctor").exits(0).says("a CPU quota of 5%", "comes from cgroup /", "nice 7, which comes from pid")

	drawn := h.run("tree").exits(0).says("niced: ", "nice 7", "holds niced", "inherits niced", "└─ sleep 600", "--api-token")
	listed := h.run("tree", "--json").exits(0)
	if strings.Contains(drawn.stdout+listed.stdout, token) {
		t.Errorf("a secret is shown: %v", listed)
	}
	trees := decode[[]record.ProcessNode](listed)
	plain := trees[slices.IndexFunc(trees, func(b record.ProcessNode) bool { return b.Root == "plain" })]
	child := plain.Children[0]
	if len(trees) != 5 || plain.Memory == 0 || plain.StartedAt.IsZero() ||
		len(child.Throttles) > 0 || !slices.Equal(child.LocksInherited, []string{"plain"}) {
		t.Errorf("the trees are %+v", trees)
	}
}

func TestAThrottledGatewayIsOneIncident(t *testing.T) {
	t.Parallel()
	h, hook := newHome(t), newWebhook(t)
	g := newStandin(h)
	const quick = `probe_interval = "10ms"`
	h.configure(g.toml("child", quick, fmt.Sprintf(`run = ["nice", "-n", "3", %q, "gateway", "run"]`, g.program)), hook.toml("ops"))
	daemon := h.startDaemon()
	alert := hook.await(t, "throttled, gateway")
	if want := fmt.Sprintf("nice 3, which comes from pid %d", g.pid()); !strings.Contains(alert.Text, want) {
		t.Errorf("want %q in %q", want, alert.Text)
	}
	expectSame(t, "the throttles", h.throttles(), []string{"warning gateway nice"})
	if want := `clawsup_process_throttled{reason="nice"} 1`; !strings.Contains(h.get("/metrics"), want) {
		t.Errorf("the metrics lack %s", want)
	}
	machine := decode[record.Status](h.run("status", "--json").exits(0)).Machine
	if machine.ThrottledProcesses(record.ThrottleNice) != 1 || machine.GatewayMemory == 0 {
		t.Errorf("the sample is %+v", machine)
	}

	daemon.stop()
	h.configure(g.toml("child", quick), hook.toml("ops"))
	h.startDaemon()
	hook.await(t, "Resolved")
	if messages := hook.containing("throttled"); len(messages) != 2 || len(h.throttles()) > 0 {
		t.Errorf("want one alert and one recovery, and got %+v", messages)
	}
}
