package evidence

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func statFile(path string) (fileState, error) {
	info, err := os.Stat(path)
	if err != nil {
		return fileState{}, err
	}
	raw := info.Sys().(*syscall.Stat_t)
	state := fileState{
		regular: info.Mode().IsRegular(), size: info.Size(), inode: raw.Ino,
		modified: info.ModTime(), accessed: time.Unix(raw.Atim.Unix()),
	}
	var more unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME, &more) == nil && more.Mask&unix.STATX_BTIME != 0 {
		state.created = time.Unix(more.Btime.Sec, int64(more.Btime.Nsec))
	}
	return state, nil
}

// changedAt is when a file was last written or renamed.
func changedAt(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
