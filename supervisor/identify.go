package supervisor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// identify trusts a manager's word. With none, only an OpenClaw gateway is known by
// sight: any other owner of the port could be a proxy.
func (g guarded) identify(s record.Sighting) (p record.Process, age time.Duration) {
	if s.Service.PID != 0 {
		p, _ = ancestry.Identify(s.Service.PID) // zero if it has just gone
	} else if s.Service.Phase == record.ServiceUnknown && s.Stranger == "" && isOpenClaw(s.Listener) {
		p = s.Listener
	}
	if started, err := ancestry.StartedAt(p); err == nil {
		age = time.Since(started)
	}
	return p, age
}

func (g guarded) endedCleanly(ctx context.Context, run string) bool {
	history, kept := g.Driver.(interface {
		EndedCleanly(ctx context.Context, run string) bool
	})
	return kept && history.EndedCleanly(ctx, run)
}

func (g guarded) diagnose(p record.Process) string {
	const most = 20
	table, err := ancestry.Snapshot()
	if err != nil || p.PID == 0 {
		return ""
	}
	lines, tree := []string{"Its process tree:"}, table.Tree(p.PID)
	for _, node := range tree[:min(len(tree), most)] {
		if info, err := ancestry.Describe(node.Process.PID); err == nil {
			lines = append(lines, fmt.Sprintf("  %spid %d %s: %s, age %s, CPU %s, memory %d MiB", strings.Repeat("  ", node.Depth),
				node.Process.PID, g.Mask(info.Name), info.State, prose.Duration(time.Since(info.StartedAt)), prose.Duration(info.CPU), info.RSS>>20))
		}
	}
	if len(tree) > most {
		lines = append(lines, fmt.Sprintf("  and %d more", len(tree)-most))
	}
	return strings.Join(lines, "\n")
}

// updating reports whether this user is installing OpenClaw. An update that has hung stops counting.
func (g guarded) updating() bool {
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
