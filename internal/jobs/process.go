package jobs

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/subprocess"
)

const (
	// stopGrace is the time between SIGTERM and SIGKILL, at a timeout.
	stopGrace = 5 * time.Second
	// cleanupGrace is the same for what is left of a job that was told to stop, once its command has ended.
	cleanupGrace = time.Minute
)

var errNoDir = errors.New("cannot enter the job's folder")

// process is a command that has been started, with all that it starts.
type process struct {
	*ancestry.Family
	// atTerminal says that it shares our process group, as it must to be able to read the terminal.
	atTerminal bool
}

// AtTerminal reports whether this process has a controlling terminal.
func AtTerminal() bool {
	tty, err := os.Open("/dev/tty")
	if err == nil {
		tty.Close()
	}
	return err == nil
}

// start starts cmd under lock.
func start(cmd *exec.Cmd, lock *ancestry.Lock) (process, error) {
	p := process{atTerminal: AtTerminal()}
	self, _ := os.Executable() // without it, a killed wrapper still takes its command's process group along
	options := ancestry.FamilyOptions{Lock: lock, OwnGroup: !p.atTerminal, Killer: self}
	var err error
	p.Family, err = ancestry.StartFamily(cmd, options)
	if errors.Is(err, syscall.ENOEXEC) { // a script with no #! line, which cron's shell would run
		script := &exec.Cmd{Path: "/bin/sh", Args: slices.Concat([]string{"sh", cmd.Path}, cmd.Args[1:]), Dir: cmd.Dir, Env: cmd.Env}
		script.Stdin, script.Stdout, script.Stderr = cmd.Stdin, cmd.Stdout, cmd.Stderr
		p.Family, err = ancestry.StartFamily(script, options)
	}
	return p, explainStart(cmd.Path, err)
}

// gotFromTerminal reports whether the command got the signal when we did, from the terminal's keys.
func (p process) gotFromTerminal(signal syscall.Signal) bool {
	return p.atTerminal && (signal == syscall.SIGINT || signal == syscall.SIGQUIT)
}

// supervise starts cmd and waits for it to end. It kills only at the job's timeout: a signal to stop is passed on, for the job to obey.
func (w *Wrapper) supervise(cmd *exec.Cmd, lock *ancestry.Lock, timeout, overrun time.Duration) (f facts) {
	began := time.Now()
	job, err := start(cmd, lock)
	if err != nil {
		return facts{startErr: err}
	}
	var timedOut, overran <-chan time.Time
	if timeout > 0 {
		timedOut = time.After(timeout)
	} else {
		overran = time.After(overrun + time.Second)
	}
	for waiting := true; waiting; {
		select {
		case <-job.Exited():
			waiting = false
		case <-timedOut:
			f.timedOut, waiting = true, false
		case <-overran:
			w.OnOverrun()
		case signal := <-w.Stop:
			f.stopped, _ = signal.(syscall.Signal)
			if !job.gotFromTerminal(f.stopped) {
				job.SignalAll(f.stopped)
			}
		case signal := <-w.Pass:
			job.Signal(signal.(syscall.Signal))
		}
	}
	switch {
	case f.timedOut:
		err = job.End(stopGrace)
	case f.stopped != 0:
		err = job.End(cleanupGrace)
	}
	if err != nil {
		w.warn(fmt.Errorf("cannot end the job: %w", err))
	}
	f.took = time.Since(began)
	f.exitCode, err = job.Close()
	if err != nil {
		f.exitCode = -1
		w.warn(err)
	}
	if f.stopped == 0 && f.exitCode == exitSignalled+int(syscall.SIGINT) && job.atTerminal {
		f.stopped = syscall.SIGINT // it died of Ctrl-C before we had seen ours
	}
	return f
}

func command(job config.Job, env []string) (*exec.Cmd, error) {
	if _, err := os.Stat(job.Dir + "/."); err != nil {
		return nil, fmt.Errorf("%w %s: %w", errNoDir, job.Dir, errors.Unwrap(err))
	}
	program, err := subprocess.LookPath(job.Command[0], job.Dir, env)
	if err != nil {
		return nil, err
	}
	return &exec.Cmd{Path: program, Args: job.Command, Dir: job.Dir, Env: env}, nil
}

// explainStart names a script's interpreter when that, and not the script, is what the kernel missed.
func explainStart(program string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, openErr := os.Open(program)
	if openErr != nil {
		return err
	}
	defer file.Close()
	line, _ := bufio.NewReader(io.LimitReader(file, 256)).ReadString('\n')
	if interpreter, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "#!"); ok {
		return fmt.Errorf("cannot find %q, the interpreter of %s: %w", interpreter, program, fs.ErrNotExist)
	}
	return err
}
