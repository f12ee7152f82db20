package ancestry

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
)

// KillCommand is the argument with which FamilyOptions.Killer is run. The two after it are for KillFamily.
const KillCommand = "kill-family"

// familyVariable marks the members of a family, so that one which has lost its parents can still be found.
const familyVariable = "CLAWSUP_FAMILY"

// undertakerScript reads whom to kill, and does so when its input ends. It is killed before
// that unless the wrapper has died. The command is frozen first, so that its tree stays whole.
const undertakerScript = `trap '' HUP INT TERM; read -r target; read -r _
kill -s STOP -- "$target"
"$KILLER" ` + KillCommand + ` "${target:-0}" "$FAMILY" || kill -s KILL -- "$target"`

// undertaker is a shell that outlives a killed wrapper, and keeps its lock until the family is gone.
type undertaker struct {
	cmd      *exec.Cmd
	lifeline io.WriteCloser
}

func startUndertaker(options FamilyOptions, family string) (*undertaker, error) {
	u := &undertaker{cmd: exec.Command("/bin/sh", "-c", undertakerScript)}
	// The program's name stays off the command line, where `pkill -f` would match it.
	u.cmd.Env = []string{"KILLER=" + options.Killer, "FAMILY=" + family}
	u.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if options.Lock.held() {
		u.cmd.ExtraFiles = []*os.File{options.Lock.file}
	}
	var err error
	u.lifeline, err = u.cmd.StdinPipe()
	if err == nil {
		err = u.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start /bin/sh: %w", err)
	}
	return u, nil
}

// guard names the command by its pid, or its process group by the negative of that.
func (u *undertaker) guard(target int) { fmt.Fprintln(u.lifeline, target) }

func (u *undertaker) dismiss() {
	_ = u.cmd.Process.Kill()
	_ = u.cmd.Wait()
}

// KillFamily kills what is left of a family whose wrapper has died: the command, its
// process group if target is negative, whatever bears the family's mark, and all below these.
func KillFamily(target int, family string) error {
	command, _ := Identify(max(target, -target)) // zero if it has gone
	left := newMembers(func(pid int) bool {
		if pid == command.PID {
			alive, _ := Alive(command)
			return alive
		}
		return inGroup(pid, max(0, -target)) || slices.Contains(Environ(pid), familyVariable+"="+family)
	})
	if err := left.gather(); err != nil {
		return err
	}
	left.signal(syscall.SIGSTOP) // so that none starts another as its parent dies
	return left.end(0)
}
