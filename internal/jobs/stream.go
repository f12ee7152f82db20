package jobs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	// drainTime is how long the output of a command that has ended is still read, if something keeps it open.
	drainTime = time.Second
	pipeSize  = 64 << 10
	// backlogSize bounds what is read for a slow reader once the command has ended. It is the most that a pipe can hold.
	backlogSize = 1 << 20
)

// stream carries one of the job's outputs to its records, and on to where it would have gone unwrapped.
// A slow reader slows the job, and one that goes away gives it SIGPIPE, but neither holds up the verdict.
type stream struct {
	inlet, outlet *os.File
	records       io.Writer
	to            io.Writer // nil for nowhere

	chunks chan []byte
	ended  chan struct{} // closed once the command has ended
	read   chan struct{} // closed once records has all
	passed chan struct{} // closed once to has all

	// open is set before read is closed: something that the job left running can still write.
	open bool
	// lost is set before passed is closed: why some output did not arrive.
	lost error
}

func newStream(records, to io.Writer) (*stream, error) {
	outlet, inlet, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("cannot capture the job's output: %w", err)
	}
	s := &stream{
		inlet: inlet, outlet: outlet, records: records, to: to,
		chunks: make(chan []byte), ended: make(chan struct{}), read: make(chan struct{}), passed: make(chan struct{}),
	}
	go s.readAll()
	go s.passOn()
	return s, nil
}

func (s *stream) readAll() {
	var backlog []byte
	buf := make([]byte, pipeSize)
	var err error
	for err == nil && len(backlog) < backlogSize {
		var n int
		n, err = s.outlet.Read(buf)
		late := errors.Is(err, os.ErrDeadlineExceeded)
		if late {
			n, err = s.readNow(buf)
		}
		_, _ = s.records.Write(buf[:n])
		if late || backlog != nil || !s.offer(buf[:n]) {
			backlog = append(backlog, buf[:n]...)
		}
	}
	s.open = err == nil || errors.Is(err, syscall.EAGAIN)
	close(s.read)
	s.chunks <- backlog
	close(s.chunks)
}

// offer waits for the reader to take a chunk, but only while the command runs.
func (s *stream) offer(chunk []byte) bool {
	select {
	case s.chunks <- bytes.Clone(chunk):
		return true
	case <-s.ended:
		return false
	}
}

// readNow takes what is in the pipe without waiting.
func (s *stream) readNow(buf []byte) (n int, err error) {
	raw, err := s.outlet.SyscallConn()
	if err != nil {
		return 0, err
	}
	var readErr error
	err = raw.Control(func(fd uintptr) { n, readErr = syscall.Read(int(fd), buf) })
	if err = errors.Join(err, readErr); err == nil && n == 0 {
		err = io.EOF
	}
	return max(n, 0), err
}

func (s *stream) passOn() {
	defer close(s.passed)
	for chunk := range s.chunks {
		if s.to == nil || len(chunk) == 0 {
			continue
		}
		switch _, err := s.to.Write(chunk); {
		case errors.Is(err, syscall.EPIPE):
			s.outlet.Close() // so that an endless job ends, as under `| head`
		case errors.Is(err, syscall.EIO) && modeOf(s.to)&fs.ModeCharDevice != 0: // its terminal has been closed
		case err != nil:
			s.lost = err
		}
	}
}

// modeOf returns the type of the file that w is, and ModeIrregular if it is none.
func modeOf(w io.Writer) fs.FileMode {
	if info := infoOf(w); info != nil {
		return info.Mode().Type()
	}
	return fs.ModeIrregular
}

func infoOf(w io.Writer) fs.FileInfo {
	file, ok := w.(*os.File)
	if !ok {
		return nil
	}
	info, _ := file.Stat()
	return info
}

// drain returns once the records have all the output of a command that has
// ended. So has a file on disk, which may be the job's evidence.
func drain(streams []*stream) {
	for _, s := range streams {
		s.inlet.Close()
		close(s.ended)
		_ = s.outlet.SetReadDeadline(time.Now().Add(drainTime))
	}
	for _, s := range streams {
		<-s.read
		var patience <-chan time.Time
		if !modeOf(s.to).IsRegular() {
			patience = time.After(drainTime)
		}
		select {
		case <-s.passed:
		case <-patience:
		}
	}
}

// loss returns why some output did not arrive, as far as that is known yet.
func (s *stream) loss() error {
	select {
	case <-s.passed:
		return s.lost
	default:
		return nil
	}
}

// handOver has a process of its own carry on the stream for what the job left
// in the background. With nobody to read it, that would die when it next printed.
func (s *stream) handOver() error {
	defer s.outlet.Close()
	if !s.open {
		return nil
	}
	relay := exec.Command("/bin/sh", "-c", "trap '' HUP INT TERM; cat; exec cat >/dev/null")
	relay.Dir, relay.Env, relay.Stdin = "/", []string{"PATH=" + systemPath}, s.outlet
	if file, ok := s.to.(*os.File); ok {
		relay.Stdout = file
	}
	relay.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := relay.Start(); err != nil {
		return fmt.Errorf("what the job left running can no longer print: %w", err)
	}
	return nil
}
