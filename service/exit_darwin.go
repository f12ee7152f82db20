package service

import (
	"time"

	"golang.org/x/sys/unix"
)

// awaitExit sleeps until a process that is not our child ends, or for limit.
func awaitExit(pid int, limit time.Duration) error {
	queue, err := unix.Kqueue()
	if err != nil {
		return err
	}
	defer unix.Close(queue)
	exit := []unix.Kevent_t{{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT}}
	if _, err := unix.Kevent(queue, exit, nil, nil); err != nil {
		return err
	}
	timeout := unix.NsecToTimespec(int64(limit))
	_, err = unix.Kevent(queue, nil, exit, &timeout)
	return err
}
