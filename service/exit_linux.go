package service

import (
	"time"

	"golang.org/x/sys/unix"
)

// awaitExit sleeps until a process that is not our child ends, or for limit.
func awaitExit(pid int, limit time.Duration) error {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(limit.Milliseconds()))
	return err
}
