package probes

import (
	"context"
	"os"

	"golang.org/x/sys/unix"
)

func (t *Throttling) reader(context.Context, []int) func(pid int) scheduling {
	return newProcfs(os.DirFS("/"), hasIdleIO, t).read
}

func hasIdleIO(pid int) bool {
	const whoProcess, classShift, classIdle = 1, 13, 3
	priority, _, errno := unix.Syscall(unix.SYS_IOPRIO_GET, whoProcess, uintptr(pid), 0)
	return errno == 0 && priority>>classShift == classIdle
}
