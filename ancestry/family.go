package ancestry

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// undertakerScript reads whom to kill, and does so if its input ends without a
// second line. That happens only when the process that started it has died.
const undertakerScript = `trap '' HUP INT TERM; read -r target && { read -r _ || kill -s KILL -- "$target"; }`

// Family is a command and all that it starts. It is for a wrapper, a process
// that exists to run one command at a time: while a Family lives, every
// descendant of this process counts as a member. On Linux the wrapper adopts
// orphans, so that even a daemonised member stays its descendant.
type Family struct {
	cmd        *exec.Cmd
	group      int // 0 when the command shares our process group
	undertaker *exec.Cmd
	lifeline   io.WriteCloser
	exited     chan struct{}
	reaped     chan struct{} // closed once this family collects no more children
}

// StartFamily starts cmd, whose standard streams must be files or nil. If this
// process is killed, so is the command, and only then is the lock (which may
// be nil) free. With ownGroup, which keeps the command from reading the
// terminal, that goes for its whole process group. The caller must call Close.
func StartFamily(cmd *exec.Cmd, lock *Lock, ownGroup bool) (*Family, error) {
	adoptOrphans()
	f := &Family{cmd: cmd, exited: make(chan struct{}), reaped: make(chan struct{}), undertaker: exec.Command("/bin/sh", "-c", undertakerScript)}
	f.undertaker.Env = []string{}
	f.undertaker.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	held := lock != nil && lock.file != nil
	if held {
		f.undertaker.ExtraFiles = []*os.File{lock.file}
	}
	var err error
	if f.lifeline, err = f.undertaker.StdinPipe(); err == nil {
		err = f.undertaker.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start /bin/sh: %w", err)
	}
	childEnded := make(chan os.Signal, 1)
	signal.Notify(childEnded, syscall.SIGCHLD)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: ownGroup}
	if err := cmd.Start(); err != nil {
		signal.Stop(childEnded)
		f.dismissUndertaker()
		return nil, err
	}
	target := cmd.Process.Pid
	if ownGroup {
		f.group, target = target, -target
	}
	fmt.Fprintln(f.lifeline, target)
	if held && ownGroup {
		lock.holder.Group = f.group
		lock.sign()
	}
	pid := cmd.Process.Pid
	go func() {
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
		close(f.exited)
	}()
	go f.reap(childEnded, pid)
	return f, nil
}

// reap keeps adopted orphans from piling up as zombies while the command runs.
func (f *Family) reap(childEnded chan os.Signal, command int) {
	defer close(f.reaped)
	defer signal.Stop(childEnded)
	var soon <-chan time.Time // the delay spares a scan when it was the command that ended
	for {
		select {
		case <-childEnded:
			if soon == nil {
				soon = time.After(100 * time.Millisecond)
			}
		case <-soon:
			soon = nil
			reapOrphans(command, f.undertaker.Process.Pid)
		case <-f.exited:
			return
		}
	}
}

// Exited is closed once the command itself has ended.
func (f *Family) Exited() <-chan struct{} { return f.exited }

// Signal sends sig to the command, and to its process group if it has its own.
func (f *Family) Signal(sig syscall.Signal) {
	select {
	case <-f.exited:
	default:
		if f.group != 0 {
			_ = syscall.Kill(-f.group, sig)
		} else {
			_ = f.cmd.Process.Signal(sig)
		}
	}
}

// End asks every member to stop, and kills those that are left after grace.
// It returns an error if some member outlives even that.
func (f *Family) End(grace time.Duration) error {
	const killTime = 5 * time.Second
	members := map[record.Process]bool{} // true once asked to stop
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if err := f.gather(members); err != nil {
			f.Signal(syscall.SIGKILL)
			return err
		}
		waited := time.Since(began)
		if len(members) == 0 {
			<-f.exited
			return nil
		}
		if waited > grace+killTime {
			return fmt.Errorf("%d of its processes could not be ended", len(members))
		}
		for p, asked := range members {
			if waited >= grace {
				_ = Signal(p, syscall.SIGKILL)
			} else if !asked {
				_ = Signal(p, syscall.SIGTERM)
				_ = Signal(p, syscall.SIGCONT)
				members[p] = true
			}
		}
	}
}

// gather drops the members that have ended, and adds new ones. Remembering
// them matters on macOS, where a member leaves the tree when its parent ends.
func (f *Family) gather(members map[record.Process]bool) error {
	table, err := Snapshot()
	if err != nil {
		return err
	}
	roots := []int{os.Getpid()}
	for p := range members {
		if table.entries[p.PID].Is(p) {
			roots = append(roots, p.PID)
		} else {
			delete(members, p)
		}
	}
	for pid := range table.entries {
		if group, err := syscall.Getpgid(pid); err == nil && f.group != 0 && group == f.group {
			roots = append(roots, pid)
		}
	}
	for _, root := range roots {
		for _, n := range table.Tree(root) {
			if _, known := members[n.Process]; !known && n.Process.PID != os.Getpid() && n.Process.PID != f.undertaker.Process.Pid {
				members[n.Process] = false
			}
		}
	}
	return nil
}

// Close lets go of the family, and leaves alone any member that still runs.
// It returns the command's exit code as a shell would give it.
func (f *Family) Close() (exitCode int, err error) {
	f.dismissUndertaker()
	select {
	case <-f.exited:
		<-f.reaped
	default:
		return 0, errors.New("the command is still running")
	}
	if f.cmd.ProcessState == nil {
		return 0, errors.New("the command's exit status was lost")
	}
	if status, ok := f.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return f.cmd.ProcessState.ExitCode(), nil
}

func (f *Family) dismissUndertaker() {
	_ = f.undertaker.Process.Kill()
	_ = f.undertaker.Wait()
}
