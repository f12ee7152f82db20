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
func (g *Instance) Identify(seen record.Observation) (p record.Process, age time.Duration) {
	if seen.Service.PID != 0 {
		p, _ = ancestry.Identify(seen.Service.PID) // zero if it has just gone
	} else if seen.Service.Phase == record.ServiceUnknown && seen.ForeignListener == "" && isOpenClaw(seen.Listener) {
		p = seen.Listener
	}
	if started, err := ancestry.StartedAt(p); err == nil {
		age = time.Since(started)
	}
	return p, age
}

func (g *Instance) EndedCleanly(ctx context.Context, startID string) bool {
	history, kept := g.Driver.(interface {
		EndedCleanly(ctx context.Context, startID string) bool
	})
	return kept && history.EndedCleanly(ctx, startID)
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
	table, err := ancestry.Snapshot()
	if err != nil {
		return false
	}
	commands, _ := table.Commands() // none if they cannot be read
	for pid, argv := range commands {
		if openclaw.IsUpdate(argv) && !slices.Equal(argv, g.launch.Argv) && g.Install.SharesHomeWith(ancestry.Environ(pid)) {
			if info, err := ancestry.Describe(pid); err == nil && time.Since(info.StartedAt) < openclaw.LongestUpdate {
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
	} else if seen := g.Observe(ctx); seen.ForeignListener == "" && seen.Listener.PID != 1 { // pid 1 holds a port for others
		root = seen.Listener
	}
	below, _ := ancestry.Descends(pid, root) // false when unknown
	return root.PID != 0 && (below || ancestry.SameService(pid, root))
}

// Is reports whether a process is the gateway's own, and not merely one that it has started.
func (g *Instance) Is(ctx context.Context, pid int) bool {
	seen := g.Observe(ctx)
	if pid == 0 || seen.ForeignListener != "" {
		return false
	}
	return pid == seen.Listener.PID || pid == seen.Service.PID
}

func isOpenClaw(p record.Process) bool {
	info, err := ancestry.Describe(p.PID)
	return err == nil && info.Process.Is(p) && openclaw.IsGateway(info.Command)
}

// PID returns the pid to show for the gateway: the one on its port, or else the one that its manager names.
func PID(seen record.Observation) int {
	if seen.ForeignListener != "" {
		return seen.Service.PID
	}
	return cmp.Or(seen.Listener.PID, seen.Service.PID)
}
