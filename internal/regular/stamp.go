package regular

import (
	"time"

	"golang.org/x/sys/unix"
)

// Stamp is enough of a file's metadata to tell, with ==, that it has changed. A missing file has the zero stamp.
type Stamp struct {
	Modified time.Time

	// `cp -p` and `mv` keep the time of modification, but neither of these.
	inode   uint64
	changed unix.Timespec

	size int64
}

// StampOf follows symbolic links.
func StampOf(path string) Stamp {
	var info unix.Stat_t
	if unix.Stat(path, &info) != nil {
		return Stamp{}
	}
	return Stamp{Modified: time.Unix(info.Mtim.Unix()), inode: info.Ino, changed: info.Ctim, size: info.Size}
}
