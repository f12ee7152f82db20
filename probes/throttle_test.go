package probes

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"

	"github.com/clawsup/clawsup/internal/record"
)

// kernel is recorded /proc and /sys.
type kernel map[string]string

func (k kernel) process(pid, parent int, name string, nice int, cpus, cgroup string) {
	dir := fmt.Sprint("proc/", pid)
	const stat = "%d (%s) S %d 1 1 0 -1 4194560 9 0 0 0 5 3 0 0 20 %d 7 0 900 1000 200 0 0 0 0 0 0 0 0 0 0 0 0 0 17 1 0 0 0 0 0\n"
	k[dir+"/stat"] = fmt.Sprintf(stat, pid, name, parent, nice)
	k[dir+"/status"] = "Name:\t" + name + "\nCpus_allowed:\tff\nCpus_allowed_list:\t" + cpus + "\n"
	k[dir+"/cgroup"] = cgroup + "\n"
}

func (k kernel) sample(t *Throttling, pid int) string {
	files := fstest.MapFS{}
	for name, text := range k {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return describeThrottles(traceThrottles([]int{pid}, newProcfs(files, func(int) bool { return false }, t).read)[pid])
}

func describeThrottles(throttles []record.Throttle) string {
	var words []string
	for _, t := range throttles {
		words = append(words, strings.TrimSpace(string(t.Reason)+" "+t.Value)+" from "+t.Source)
	}
	return strings.Join(words, "; ")
}

func expectThrottles(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAThrottleIsTracedToItsSource(t *testing.T) {
	k := kernel{}
	k.process(1, 0, "systemd", 0, "0-7", "0::/init.scope")
	k.process(10, 1, "sh", 5, "0-7", "0::/app.slice/a.service")
	k.process(11, 10, "a) S 1 (b", 19, "0-7", "0::/app.slice/a.service")
	k.process(20, 1, "bash", -5, "0-7", "0::/app.slice/b.service")
	k.process(21, 20, "make", 1, "0-7", "0::/app.slice/b.service")
	for pid, want := range map[int]string{
		11: "nice 19 from a.service, pid 10 (sh)", 20: "", 21: "nice 1 from pid 21 (make)", 99: "",
	} {
		expectThrottles(t, k.sample(&Throttling{}, pid), want)
	}
}

func TestEfficiencyCores(t *testing.T) {
	capacities := func(each ...int) kernel {
		k := kernel{"sys/devices/system/cpu/online": "0-3\n"}
		for cpu, capacity := range each {
			k[fmt.Sprintf("sys/devices/system/cpu/cpu%d/cpu_capacity", cpu)] = fmt.Sprintln(capacity)
		}
		return k
	}
	hybrid := kernel{"sys/devices/cpu_core/cpus": "0-11\n", "sys/devices/cpu_atom/cpus": "12-19\n"}
	for _, tt := range []struct {
		kernel   kernel
		allowed  string
		confined bool
	}{
		{hybrid, "12-15,18", true},
		{hybrid, "11-19", false},
		{hybrid, "0", false},
		{kernel{"sys/devices/cpu_atom/cpus": "0-3\n"}, "0-3", false},
		{capacities(446, 446, 1024, 1024), "0-1", true},
		{capacities(446, 446, 1024, 1024), "0-3", false},
		{capacities(1002, 1002, 1024, 1024), "0-1", false},
		{capacities(), "0", false},
	} {
		tt.kernel.process(5, 0, "node", 0, tt.allowed, "0::/")
		want := map[bool]string{true: "efficiency_cores " + tt.allowed + " from pid 5 (node)"}[tt.confined]
		expectThrottles(t, tt.kernel.sample(&Throttling{}, 5), want)
	}
}

func TestAQuotaCountsOnlyWhileItThrottles(t *testing.T) {
	for cgroup, k := range map[string]kernel{
		"0::/slow.slice/a.service": {
			"sys/fs/cgroup/slow.slice/cpu.max":           "20000 100000\n",
			"sys/fs/cgroup/slow.slice/a.service/cpu.max": "max 100000\n",
		},
		"4:cpu,cpuacct:/slow.slice/a.service\n3:cpuset:/\n0::/other": {
			"sys/fs/cgroup/cpu,cpuacct/slow.slice/cpu.cfs_quota_us":            "20000\n",
			"sys/fs/cgroup/cpu,cpuacct/slow.slice/cpu.cfs_period_us":           "100000\n",
			"sys/fs/cgroup/cpu,cpuacct/slow.slice/a.service/cpu.cfs_quota_us":  "-1\n",
			"sys/fs/cgroup/cpu,cpuacct/slow.slice/a.service/cpu.cfs_period_us": "100000\n",
		},
	} {
		k.process(5, 0, "node", 0, "0", cgroup)
		var probe Throttling
		for _, step := range []struct {
			periods, throttled int
			throttles          bool
		}{{2, 2, false}, {1000, 20, false}, {1030, 50, true}, {1330, 51, false}, {10, 9, true}} {
			stat := fmt.Sprintf("usage_usec 1\nnr_periods %d\nnr_throttled %d\n", step.periods, step.throttled)
			k[parseMembership(cgroup, "cpu").mount+"/slow.slice/cpu.stat"] = stat
			expectThrottles(t, k.sample(&probe, 5), map[bool]string{true: "cpu_quota 20% from cgroup /slow.slice"}[step.throttles])
		}
	}
}

func TestTheBackgroundPolicyMustShowTwice(t *testing.T) {
	const listing = `    1     0  37  0 /sbin/launchd
  500     1   4  0 /opt/homebrew/opt/node/bin/node
  501   500   4  0 /Applications/Google Chrome.app/Contents/MacOS/Google Chrome
  600     1  20  0 /usr/local/bin/node
  700     1  31  0 -zsh
  701   700   %d  0 claude
  702   700  21 10 make
`
	synctest.Test(t, func(t *testing.T) {
		priority := 4
		pids := []int{501, 600, 701, 702}
		found := traceThrottles(pids, readPS(pids, func() string {
			defer func() { priority = 31 }()
			return fmt.Sprintf(listing, priority)
		}))
		for pid, want := range map[int]string{
			501: "background_policy from the launchd job, pid 500 (node)", 600: "", 701: "", 702: "nice 10 from pid 702 (make)",
		} {
			expectThrottles(t, describeThrottles(found[pid]), want)
		}
		expectThrottles(t, describeThrottles(traceThrottles(pids, readPS(pids, func() string { return "ps: illegal option" }))[501]), "")
	})
}
