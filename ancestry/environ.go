package ancestry

import (
	"slices"

	"github.com/shirou/gopsutil/v3/process"
)

// Environ returns the environment that a process was started with. It can hold
// secrets. It is nil when we may not read it, and always on macOS.
func Environ(pid int) []string {
	env, err := (&process.Process{Pid: int32(pid)}).Environ()
	if env = slices.DeleteFunc(env, func(entry string) bool { return entry == "" }); err != nil || len(env) == 0 {
		return nil
	}
	return env
}
