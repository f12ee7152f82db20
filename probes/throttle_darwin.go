package probes

import "context"

func (*Throttling) reader(ctx context.Context, pids []int) func(pid int) scheduling {
	return readPS(pids, func() string {
		output, _ := Environment{}.Query(ctx, "/bin/ps", "-axo", "pid=,ppid=,pri=,nice=,comm=") // no answer is no throttle
		return output
	})
}
