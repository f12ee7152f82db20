package ancestry

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
)

// KillCommand is the argument with which FamilyOptions.Killer is run. The two after it are for KillFamily.
const KillCommand = "kill-family"

// familyVariable marks the members of a family, so that one which has lost its parents can still be found.
const familyVariable = "CLAWSUP_FAMILY"

// cleanupScript reads whom to kill, and does so when its input ends. That happens only if the wrapper dies,
// because a wrapper that lives kills the script first. The command is stopped before the kill, so that its tree stays whole.
// The input ends a moment before the wrapper has gone. A group that is stopped in that moment would get SIGHUP for
// being orphaned, so on Linux the script first waits until the command has another parent.
const cleanupScript = `trap '' HUP INT TERM; read -r target; read -r _
while [ $((tries += 1)) -lt 20000 ] && read -r stat <"/proc/${target#-}/stat"; do
	case $stat in *") "?" $WRAPPER "*) ;; *) break ;; esac
done
kill -s STOP -- "$target"
"$KILLER" ` + KillCommand + ` "${target:-0}" "$FAMILY" || kill -s KILL -- "$target"`

// cleanupShell is a shell that outlives a killed wrapper, kills its family, and keeps its lock until they are gone.
type cleanupShell struct {
	cmd   *exec.Cmd
	stdin io.WriteCloser
}

func startCleanupShell(options FamilyOptions, family string) (*cleanupShell, error) {
	c := &cleanupShell{cmd: exec.Command("/bin/sh", "-c", cleanupScript)}
	// The program's name stays off the command line, where `pkill -f` would match it.
	c.cmd.Env = []string{"KILLER=" + options.Killer, "FAMILY=" + family, "WRAPPER=" + strconv.Itoa(os.Getpid())}
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if options.Lock.held() {
		c.cmd.ExtraFiles = []*os.File{options.Lock.file}
	}
	var err error
	c.stdin, err = c.cmd.StdinPipe()
	if err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start /bin/sh: %w", err)
	}
	return c, nil
}

// setTarget names the command by its pid, or its process group by the negative of that.
func (c *cleanupShell) setTarget(target int) { fmt.Fprintln(c.stdin, target) }

func (c *cleanupShell) cancel() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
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
	if err := left.refresh(); err != nil {
		return err
	}
	left.signal(syscall.SIGSTOP) // so that none starts another as its parent dies
	return left.end(0)
}
