package evidence

import (
	"io/fs"
	"os"
	"syscall"
	"time"
)

func statFile(path string) (fileState, error) {
	info, err := os.Stat(path)
	if err != nil {
		return fileState{}, err
	}
	raw := info.Sys().(*syscall.Stat_t)
	return fileState{
		regular: info.Mode().IsRegular(), size: info.Size(), inode: raw.Ino,
		modified: info.ModTime(), accessed: time.Unix(raw.Atimespec.Unix()), created: time.Unix(raw.Birthtimespec.Unix()),
	}, nil
}

// changedAt is when a file was last written or renamed.
func changedAt(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctimespec.Unix())
}
