package ancestry

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawsup/clawsup/internal/record"
)

// stateZombie is SZOMB of <sys/proc.h>.
const stateZombie = 5

var bootID = sync.OnceValues(func() (string, error) { return unix.Sysctl("kern.bootsessionuuid") })

func readEntry(pid int) (entry, error) {
	boot, err := bootID()
	if err != nil {
		return entry{}, err
	}
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return entry{}, err
	}
	// The kernel stamps the start once, so a later clock step does not move it.
	start := uint64(info.Proc.P_starttime.Nano() / int64(time.Microsecond))
	return entry{
		Process: record.Process{PID: pid, BootID: boot, StartTicks: start},
		parent:  int(info.Eproc.Ppid),
		zombie:  info.Proc.P_stat == stateZombie,
	}, nil
}

func wallTime(startTicks uint64) (time.Time, error) { return time.UnixMicro(int64(startTicks)), nil }

func peerOf(fd int) (pid, uid int, err error) {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, 0, err
	}
	pid, err = unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return pid, int(cred.Uid), err
}

// SameService is always false on macOS, which has no cgroups.
func SameService(int, record.Process) bool { return false }
