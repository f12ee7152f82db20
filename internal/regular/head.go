package regular

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// Head returns the first n bytes of a file, or all of a shorter one. It does not wait on a pipe.
func Head(path string, n int) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	head := make([]byte, n)
	n, err = file.ReadAt(head, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return head[:n], err
}
