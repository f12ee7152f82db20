package ancestry

import (
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// Family is a command and all that it starts. It is for a wrapper, a process
// that exists to run one command at a time: while a Family lives, every
// descendant of this process counts as a member. On Linux the wrapper adopts
// orphans, so that even a daemonised member stays its descendant.
type Family struct {
	cmd     *exec.Cmd
	group   int // 0 when the command shares our process group
	members *members
	cleanup *cleanupShell
	exited  chan struct{}
	reaped  chan struct{} // closed once this family collects no more children
}

// FamilyOptions are the options of StartFamily.
type FamilyOptions struct {
	// Lock, which may be nil, stays held until the family of a killed wrapper is gone.
	Lock *Lock
	// OwnGroup gives the command a process group, which keeps it from reading the terminal.
	OwnGroup bool
	// Killer is a program that answers KillCommand. If it cannot be run, only the command and its own group are killed.
	Killer string
}

// StartFamily starts cmd, whose standard streams must be files or nil. If this
// process is killed, so is the whole family. The caller must call Close.
func StartFamily(cmd *exec.Cmd, options FamilyOptions) (*Family, error) {
	adoptOrphans()
	mark := rand.Text()
	cleanup, err := startCleanupShell(options, mark)
	if err != nil {
		return nil, err
	}
	childEnded := make(chan os.Signal, 1)
	signal.Notify(childEnded, syscall.SIGCHLD)
	cmd.Env = append(cmd.Environ(), familyVariable+"="+mark)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: options.OwnGroup}
	if err := cmd.Start(); err != nil {
		signal.Stop(childEnded)
		cleanup.cancel()
		return nil, err
	}
	f := &Family{cmd: cmd, cleanup: cleanup, exited: make(chan struct{}), reaped: make(chan struct{})}
	pid := cmd.Process.Pid
	if options.OwnGroup {
		f.group = pid
		cleanup.setTarget(-pid)
	} else {
		cleanup.setTarget(pid)
	}
	if options.Lock.held() && options.OwnGroup {
		options.Lock.holder.Group = f.group
		options.Lock.writeHolder()
	}
	f.members = newMembers(func(pid int) bool { return pid == os.Getpid() || inGroup(pid, f.group) }, cleanup.cmd.Process.Pid)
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
			reapOrphans(command, f.cleanup.cmd.Process.Pid)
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

// SignalAll sends sig to every member, whatever its process group.
func (f *Family) SignalAll(sig syscall.Signal) {
	if f.members.refresh() != nil {
		f.Signal(sig)
		return
	}
	f.members.signal(sig)
	f.members.signal(syscall.SIGCONT)
}

// End asks every member to stop, and kills those that are left after grace.
// It returns an error if some member outlives even that.
func (f *Family) End(grace time.Duration) error {
	if err := f.members.end(grace); err != nil {
		f.Signal(syscall.SIGKILL)
		return err
	}
	<-f.exited
	return nil
}

// Close lets go of the family, and leaves alone any member that still runs.
// It returns the command's exit code as a shell would give it.
func (f *Family) Close() (exitCode int, err error) {
	f.cleanup.cancel()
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
