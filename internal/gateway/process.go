package gateway

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// Identify returns the process that the manager names. With no manager it returns the port's
// listener only if that is OpenClaw, since any other could be a proxy.
func (g *Instance) Identify(s record.Observation) (p record.Process, age time.Duration) {
	if s.Service.PID != 0 {
		p, _ = ancestry.Identify(s.Service.PID) // zero if it has just gone
	} else if s.Service.Phase == record.ServiceUnknown && s.ForeignListener == "" && isOpenClaw(s.Listener) {
		p = s.Listener
	}
	if started, err := ancestry.StartedAt(p); err == nil {
		age = time.Since(started)
	}
	return p, age
}

func (g *Instance) EndedCleanly(ctx context.Context, run string) bool {
	history, kept := g.Driver.(interface {
		EndedCleanly(ctx context.Context, run string) bool
	})
	return kept && history.EndedCleanly(ctx, run)
}

func (g *Instance) DescribeTree(p record.Process) string {
	const most = 20
	table, err := ancestry.Snapshot()
	if err != nil || p.PID == 0 {
		return ""
	}
	lines, tree := []string{"Its process tree:"}, table.Tree(p.PID)
	for _, node := range tree[:min(len(tree), most)] {
		if info, err := ancestry.Describe(node.Process.PID); err == nil {
			lines = append(lines, fmt.Sprintf("  %spid %d %s: %s, age %s, CPU %s, memory %d MiB",
				strings.Repeat("  ", node.Depth), node.Process.PID, g.Mask(info.Name), info.State,
				prose.Duration(time.Since(info.StartedAt)), prose.Duration(info.CPU), info.RSS>>20))
		}
	}
	if len(tree) > most {
		lines = append(lines, fmt.Sprintf("  and %d more", len(tree)-most))
	}
	return strings.Join(lines, "\n")
}

// Updating reports whether this user is installing OpenClaw. An update that has hung stops counting.
func (g *Instance) Updating() bool {
	const longest = 30 * time.Minute
	table, err := ancestry.Snapshot()
	if err != nil {
		return false
	}
	commands, _ := table.Commands() // none if they cannot be read
	for pid, argv := range commands {
		if openclaw.IsUpdate(argv) && !slices.Equal(argv, g.launch.Argv) {
			if info, err := ancestry.Describe(pid); err == nil && time.Since(info.StartedAt) < longest {
				return true
			}
		}
	}
	return false
}

func (*Instance) Signal(p record.Process, sig syscall.Signal) bool {
	return p.PID != 0 && ancestry.Signal(p, sig) == nil
}

// Contains reports whether a process runs inside the gateway, and so would block its drain or die with it.
func (g *Instance) Contains(ctx context.Context, pid int) bool {
	var root record.Process
	if state, err := g.State(ctx); err == nil && state.PID != 0 {
		root, _ = ancestry.Identify(state.PID) // zero if it has just gone
	} else if s := g.Observe(ctx); s.ForeignListener == "" && s.Listener.PID != 1 { // pid 1 holds a port for others
		root = s.Listener
	}
	below, _ := ancestry.Descends(pid, root) // false when unknown
	return root.PID != 0 && (below || ancestry.SameService(pid, root))
}

func isOpenClaw(p record.Process) bool {
	info, err := ancestry.Describe(p.PID)
	return err == nil && info.Process.Is(p) && openclaw.IsGateway(info.Command)
}

// PID returns the gateway's process in s, to show: the one on its port, or else the one that its manager names.
func PID(s record.Observation) int {
	if s.ForeignListener != "" {
		return s.Service.PID
	}
	return cmp.Or(s.Listener.PID, s.Service.PID)
}
