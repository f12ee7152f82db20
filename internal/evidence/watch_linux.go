package evidence

import (
	"bytes"
	"encoding/binary"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// watch has the kernel queue what happens to one file. Linux's time stamps move
// in steps of milliseconds, too coarse to tell a touch from a write and a read.
type watch struct {
	fd     int // -1 if the kernel refused
	folder int32
	name   string

	// What the events so far add up to.
	changes                int
	filled, read, consumed bool
	missed                 bool // some events
}

func startWatch(path string) *watch {
	const events = unix.IN_MODIFY | unix.IN_ACCESS | unix.IN_MOVE | unix.IN_DELETE
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return &watch{fd: -1}
	}
	folder, err := unix.InotifyAddWatch(fd, filepath.Dir(path), events)
	if err != nil {
		unix.Close(fd)
		return &watch{fd: -1}
	}
	// The kernel merges like events that follow each other. This one comes between the first change and the second.
	_, _ = unix.InotifyAddWatch(fd, path, unix.IN_MODIFY|unix.IN_ONESHOT)
	return &watch{fd: fd, folder: int32(folder), name: filepath.Base(path)}
}

// seen returns what has happened so far.
func (w *watch) seen() activity {
	if w.fd < 0 {
		return activity{}
	}
	buf := make([]byte, 64<<10)
	for n, err := unix.Read(w.fd, buf); err == nil; n, err = unix.Read(w.fd, buf) {
		for queue := buf[:n]; len(queue) > 0; {
			var e unix.InotifyEvent
			header, _ := binary.Decode(queue, binary.NativeEndian, &e)
			w.add(e, string(bytes.TrimRight(queue[header:][:e.Len], "\x00")))
			queue = queue[header:][e.Len:]
		}
	}
	// `touch -m` is one change too. Emptying a file and filling it are two.
	return activity{written: w.changes > 1, consumed: w.consumed, complete: !w.missed}
}

// add takes in one event, which is about the file of that name.
func (w *watch) add(e unix.InotifyEvent, name string) {
	switch {
	case e.Mask&unix.IN_Q_OVERFLOW != 0, e.Wd == w.folder && e.Mask&unix.IN_IGNORED != 0:
		w.missed = true
	case e.Wd != w.folder || name != w.name: // it does not bear on our file
	case e.Mask&unix.IN_MODIFY != 0:
		w.changes++
		w.filled, w.read = true, false
	case e.Mask&unix.IN_MOVED_TO != 0:
		w.filled, w.read = true, false
	case e.Mask&unix.IN_ACCESS != 0:
		w.read = true
	default:
		w.consumed = w.filled && (w.read || e.Mask&unix.IN_MOVED_FROM != 0)
		w.filled = false
	}
}

func (w *watch) close() {
	if w.fd >= 0 {
		unix.Close(w.fd)
	}
}
