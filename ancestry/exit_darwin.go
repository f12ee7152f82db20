package ancestry

import (
	"context"
	"time"

	"golang.org/x/sys/unix"
)

// sleepUntilExit may also return early, which is how it heeds the context.
func sleepUntilExit(_ context.Context, pid int) error {
	queue, err := unix.Kqueue()
	if err != nil {
		return err
	}
	defer unix.Close(queue)
	exit := []unix.Kevent_t{{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT}}
	if _, err := unix.Kevent(queue, exit, nil, nil); err != nil {
		return err
	}
	timeout := unix.NsecToTimespec(int64(time.Second))
	_, err = unix.Kevent(queue, nil, exit, &timeout)
	return err
}
