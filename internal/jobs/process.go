package jobs

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
)

const (
	// stopGrace is the time between SIGTERM and SIGKILL.
	stopGrace = 5 * time.Second
	// drainTime is how long something that the job left running may keep its output open.
	drainTime = time.Second
	// resultSize bounds a final JSON result, and errorsSize the text searched for known errors.
	resultSize = 4 << 20
	errorsSize = 16 << 10
	pipeSize   = 64 << 10
)

var errNoDir = errors.New("cannot enter the job's folder")

// execute runs the job's command to its end, and returns what happened and the end of its stdout.
func (w *Wrapper) execute(job config.Job, env []string, lock *ancestry.Lock, log io.Writer) (facts, []byte) {
	stdout, stderr := &tail{limit: errorsSize}, &tail{limit: errorsSize}
	if job.Expect.JSON {
		stdout.limit = resultSize
	}
	cmd, err := command(job, env)
	if err != nil {
		return facts{startErr: err}, nil
	}
	out, err := newStream(log, stdout, w.Stdout)
	if err != nil {
		return facts{startErr: err}, nil
	}
	errOut, err := newStream(log, stderr, w.Stderr)
	if err != nil {
		drain(out)
		return facts{startErr: err}, nil
	}
	cmd.Stdout, cmd.Stderr = out.inlet, errOut.inlet
	f := w.attend(cmd, lock, job.TimeLimit())
	drain(out, errOut)
	said := stdout.bytes()
	f.output = string(said[max(0, len(said)-errorsSize):]) + "\n" + string(stderr.bytes())
	return f, said
}

// attend starts cmd and waits for it to end. At the limit, or when the wrapper is told to stop, it ends the whole tree.
func (w *Wrapper) attend(cmd *exec.Cmd, lock *ancestry.Lock, limit time.Duration) (f facts) {
	start := time.Now()
	family, err := ancestry.StartFamily(cmd, lock, true)
	if err != nil {
		return facts{startErr: explainStart(cmd.Path, err)}
	}
	timeout := time.NewTimer(limit)
	defer timeout.Stop()
	select {
	case <-family.Exited():
	case <-timeout.C:
		f.timedOut = true
	case signal := <-w.Stop:
		f.stopped, _ = signal.(syscall.Signal)
	}
	if f.timedOut || f.stopped != 0 {
		if err := family.End(stopGrace); err != nil {
			w.Warn(fmt.Errorf("cannot end the job: %w", err))
		}
	}
	f.took = time.Since(start)
	if f.exitCode, err = family.Close(); err != nil {
		f.exitCode = -1
		w.Warn(err)
	}
	return f
}

func command(job config.Job, env []string) (*exec.Cmd, error) {
	dir := job.Dir
	if _, err := os.Stat(dir + "/."); err != nil {
		return nil, fmt.Errorf("%w %s: %w", errNoDir, dir, errors.Unwrap(err))
	}
	program, err := lookPath(job.Command[0], dir, env)
	if err != nil {
		return nil, err
	}
	return &exec.Cmd{Path: program, Args: job.Command, Dir: dir, Env: env}, nil
}

// explainStart names a script's interpreter when that, and not the script, is what the kernel missed.
func explainStart(program string, err error) error {
	if file, openErr := os.Open(program); openErr == nil {
		defer file.Close()
		line, _ := bufio.NewReader(io.LimitReader(file, 256)).ReadString('\n')
		if interpreter, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "#!"); ok && errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot find %q, the interpreter of %s: %w", interpreter, program, fs.ErrNotExist)
		}
	}
	return err
}

// stream carries one of the job's outputs to several writers. One that fails,
// such as a closed pipe, holds up neither the job nor the others.
type stream struct {
	inlet, outlet *os.File
	copying       sync.WaitGroup
}

func newStream(to ...io.Writer) (*stream, error) {
	outlet, inlet, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("cannot capture the job's output: %w", err)
	}
	s := &stream{inlet: inlet, outlet: outlet}
	s.copying.Go(func() {
		defer outlet.Close()
		buf := make([]byte, pipeSize)
		for err := error(nil); err == nil; {
			var n int
			if n, err = outlet.Read(buf); errors.Is(err, os.ErrDeadlineExceeded) {
				n = s.readRest(buf)
			}
			for _, w := range to {
				_, _ = w.Write(buf[:n])
			}
		}
	})
	return s, nil
}

// readRest takes what is in the pipe without waiting, so that a slow reader of our own output loses none of it.
func (s *stream) readRest(buf []byte) (n int) {
	if raw, err := s.outlet.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buf) })
	}
	return max(n, 0)
}

// drain returns once the output of a job that has ended is all passed on.
func drain(streams ...*stream) {
	for _, s := range streams {
		s.inlet.Close()
		_ = s.outlet.SetReadDeadline(time.Now().Add(drainTime))
	}
	for _, s := range streams {
		s.copying.Wait()
	}
}
