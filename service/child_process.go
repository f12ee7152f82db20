package service

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/record"
)

// gateScript becomes the gateway once a line arrives on descriptor 3. The line
// is sent after the process is recorded, so no gateway ever runs unrecorded.
// It passes the line on in the environment, which marks all its descendants.
const gateScript = `read -r CLAWSUP_CHILD <&3 || exit; export CLAWSUP_CHILD; exec "$@" 3<&-`

// gateway is a running child gateway, which leads a process group.
type gateway struct {
	process record.Process
	began   time.Time
	ended   chan ending
}

type ending struct {
	words string
	// maybeWrapper means that it may have been a shell that SIGTERM ended at
	// once, with the real gateway still in its group.
	maybeWrapper bool
}

func mark(p record.Process) string { return fmt.Sprintf("%s.%d.%d", p.BootID, p.PID, p.StartTicks) }

// startGateway starts the gateway, unless register fails.
func startGateway(opts ChildOptions, output *os.File, register func(record.Process) error) (*gateway, error) {
	gate, opener, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("cannot start the gateway: %w", err)
	}
	defer gate.Close()
	defer opener.Close()
	cmd := exec.Command("/bin/sh", append([]string{"-c", gateScript, "clawsup"}, opts.Argv...)...)
	cmd.Env, cmd.Dir, cmd.ExtraFiles = opts.Env, opts.Dir, []*os.File{gate}
	if output != nil {
		cmd.Stdout, cmd.Stderr = output, output
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if _, err = os.Stat(opts.Dir + "/"); err == nil { // Start would blame /bin/sh
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the gateway: %w", err)
	}
	g := &gateway{began: time.Now(), ended: make(chan ending, 1)}
	if g.process, err = ancestry.Identify(cmd.Process.Pid); err == nil {
		err = register(g.process)
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, err
	}
	fmt.Fprintln(opener, mark(g.process))
	go func() {
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
		g.ended <- endingOf(cmd.ProcessState)
	}()
	return g, nil
}

func endingOf(state *os.ProcessState) ending {
	if state == nil {
		return ending{maybeWrapper: true}
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return ending{killedBy(status.Signal()), status.Signal() == syscall.SIGTERM}
	}
	return ending{words: fmt.Sprintf("exit %d", state.ExitCode())}
}

// adopt watches a gateway that an earlier daemon started. Only a parent learns an exit code.
func adopt(p record.Process) *gateway {
	g := &gateway{process: p, ended: make(chan ending, 1)}
	g.began, _ = ancestry.StartedAt(p) // unknown counts as long ago
	go func() {
		_ = ancestry.AwaitExit(context.Background(), p) // which never ends
		g.ended <- endingOf(nil)
	}()
	return g
}

// term asks the gateway alone to stop, because its drain needs its children.
func (g *gateway) term() {
	_ = ancestry.Signal(g.process, syscall.SIGTERM) // one that has gone is about to be noticed
	_ = ancestry.Signal(g.process, syscall.SIGCONT)
}

// groupMembers returns the live members of a process group whose leader has ended.
func groupMembers(group int) []int {
	if group <= 1 || syscall.Kill(-group, 0) != nil {
		return nil
	}
	table, err := ancestry.Snapshot()
	if err != nil {
		return nil
	}
	var members []int
	for _, node := range table.Tree(1) {
		if g, err := syscall.Getpgid(node.Process.PID); err == nil && g == group {
			members = append(members, node.Process.PID)
		}
	}
	return members
}

// ownsGroup reports whether the group numbered after a gateway that died
// unwatched is still that gateway's. Without /proc it never is.
func ownsGroup(dead record.Process) bool {
	return slices.ContainsFunc(groupMembers(dead.PID), func(pid int) bool {
		env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		return slices.Contains(strings.Split(string(env), "\x00"), "CLAWSUP_CHILD="+mark(dead))
	})
}

// endGroup ends what a dead gateway left behind, which may hold its port. Until deadline, it only asks.
func endGroup(group int, deadline time.Time) {
	await := func(limit time.Time, every time.Duration) {
		for len(groupMembers(group)) > 0 && time.Now().Before(limit) {
			time.Sleep(every)
		}
	}
	if time.Now().Before(deadline) {
		_ = syscall.Kill(-group, syscall.SIGTERM)
		_ = syscall.Kill(-group, syscall.SIGCONT)
		await(deadline, 50*time.Millisecond)
	}
	if syscall.Kill(-group, syscall.SIGKILL) == nil {
		await(time.Now().Add(2*time.Second), 2*time.Millisecond)
	}
}
