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

// stream carries one of the job's outputs to the log and the tails, and on to where it would have gone unwrapped.
// A slow reader slows the job, and one that goes away gives it SIGPIPE, but neither holds up the verdict.
type stream struct {
	writeEnd, readEnd *os.File
	capture           io.Writer
	dest              io.Writer // nil for nowhere

	chunks    chan []byte
	ended     chan struct{} // closed once the command has ended
	captured  chan struct{} // closed once capture has all the output
	forwarded chan struct{} // closed once dest has all the output

	// open is set before captured is closed: something that the job left running can still write.
	open bool
	// lost is set before forwarded is closed: why some output did not arrive.
	lost error
}

func newStream(capture, dest io.Writer) (*stream, error) {
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("cannot capture the job's output: %w", err)
	}
	s := &stream{
		writeEnd: writeEnd, readEnd: readEnd, capture: capture, dest: dest,
		chunks: make(chan []byte), ended: make(chan struct{}), captured: make(chan struct{}), forwarded: make(chan struct{}),
	}
	go s.readAll()
	go s.forward()
	return s, nil
}

func (s *stream) readAll() {
	var backlog []byte
	buf := make([]byte, pipeSize)
	var err error
	for err == nil && len(backlog) < backlogSize {
		var n int
		n, err = s.readEnd.Read(buf)
		late := errors.Is(err, os.ErrDeadlineExceeded)
		if late {
			n, err = s.readNow(buf)
		}
		_, _ = s.capture.Write(buf[:n])
		if late || backlog != nil || !s.offer(buf[:n]) {
			backlog = append(backlog, buf[:n]...)
		}
	}
	s.open = err == nil || errors.Is(err, syscall.EAGAIN)
	close(s.captured)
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
	raw, err := s.readEnd.SyscallConn()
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

func (s *stream) forward() {
	defer close(s.forwarded)
	for chunk := range s.chunks {
		if s.dest == nil || len(chunk) == 0 {
			continue
		}
		switch _, err := s.dest.Write(chunk); {
		case errors.Is(err, syscall.EPIPE):
			s.readEnd.Close() // so that an endless job ends, as under `| head`
		case errors.Is(err, syscall.EIO) && modeOf(s.dest)&fs.ModeCharDevice != 0: // its terminal has been closed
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

// drain returns once all the output of a command that has ended is captured.
// If it goes to a file on disk, which may be the job's evidence, it is written there too.
func drain(streams []*stream) {
	for _, s := range streams {
		s.writeEnd.Close()
		close(s.ended)
		_ = s.readEnd.SetReadDeadline(time.Now().Add(drainTime))
	}
	for _, s := range streams {
		<-s.captured
		var timeout <-chan time.Time
		if !modeOf(s.dest).IsRegular() {
			timeout = time.After(drainTime)
		}
		select {
		case <-s.forwarded:
		case <-timeout:
		}
	}
}

// detach has a process of its own carry on the stream for what the job left
// in the background. With nobody to read it, that would die when it next printed.
func (s *stream) detach() error {
	defer s.readEnd.Close()
	if !s.open {
		return nil
	}
	relay := exec.Command("/bin/sh", "-c", "trap '' HUP INT TERM; cat; exec cat >/dev/null")
	relay.Dir, relay.Env, relay.Stdin = "/", []string{"PATH=" + systemPath}, s.readEnd
	if file, ok := s.dest.(*os.File); ok {
		relay.Stdout = file
	}
	relay.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := relay.Start(); err != nil {
		return fmt.Errorf("what the job left running can no longer print: %w", err)
	}
	return nil
}
