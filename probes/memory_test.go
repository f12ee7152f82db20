package probes

import (
	"os"
	"slices"
	"testing"
	"testing/fstest"
)

func TestMemoryLimitsOnLinux(t *testing.T) {
	machine := MemoryLimit{Bytes: 8000 << 10, Free: 5000 << 10}
	const unit, slice = "sys/fs/cgroup/app.slice/a.service/memory.", "sys/fs/cgroup/app.slice/memory."
	for name, tt := range map[string]struct {
		files kernel
		want  []MemoryLimit
	}{
		"no limit": {kernel{unit + "max": "max", unit + "high": "max", unit + "current": "900"}, nil},
		"the lower of max and high": {
			kernel{unit + "max": "1000", unit + "high": "800", unit + "current": "700"}, []MemoryLimit{{"/app.slice/a.service", 800, 100}},
		},
		"above high": {kernel{unit + "high": "800", unit + "current": "900"}, []MemoryLimit{{"/app.slice/a.service", 800, 0}}},
		"an ancestor's": {
			kernel{unit + "max": "max", slice + "max": "2000", slice + "current": "1500"}, []MemoryLimit{{"/app.slice", 2000, 500}},
		},
		"caches are free, and shared memory is not": {
			kernel{
				unit + "max": "1000", unit + "current": "1000",
				unit + "stat": "file 700\nshmem 100\ninactive_file 400\nactive_file 200\nslab_reclaimable 50",
			},
			[]MemoryLimit{{"/app.slice/a.service", 1000, 650}},
		},
		"version 1": {
			kernel{
				"proc/7/cgroup": "4:memory:/box\n1:cpu:/\n0::/",
				"sys/fs/cgroup/memory/memory.limit_in_bytes":     "9223372036854771712",
				"sys/fs/cgroup/memory/box/memory.limit_in_bytes": "1000",
				"sys/fs/cgroup/memory/box/memory.usage_in_bytes": "990",
				"sys/fs/cgroup/memory/box/memory.stat":           "inactive_file 1\ntotal_inactive_file 300\ntotal_active_file 90",
			},
			[]MemoryLimit{{"/box", 1000, 400}},
		},
	} {
		files := fstest.MapFS{
			"proc/meminfo":  {Data: []byte("MemTotal:   8000 kB\nMemFree:   10 kB\nMemAvailable:   5000 kB\n")},
			"proc/7/cgroup": {Data: []byte("0::/app.slice/a.service\n")},
		}
		for name, text := range tt.files {
			files[name] = &fstest.MapFile{Data: []byte(text + "\n")}
		}
		if got, want := linuxMemoryLimits(files, 7), append([]MemoryLimit{machine}, tt.want...); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
	if got := linuxMemoryLimits(fstest.MapFS{}, 7); got != nil {
		t.Errorf("with nothing to read: %v", got)
	}
}

func TestThisMachinesMemoryIsRead(t *testing.T) {
	limits := MemoryLimits(os.Getpid())
	if len(limits) == 0 || limits[0].Cgroup != "" || limits[0].Free == 0 || limits[0].Free > limits[0].Bytes {
		t.Errorf("got %+v", limits)
	}
}
