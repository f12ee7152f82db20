package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/probes"
)

// Tree describes the processes of the gateway and of each
// running job. A job that runs inside another tree is drawn there.
func Tree(ctx context.Context, scope Scope) ([]record.Branch, error) {
	holders, err := ancestry.Holders(scope.Home.Locks())
	if err != nil {
		return nil, err
	}
	table, err := ancestry.Snapshot()
	if err != nil {
		return nil, err
	}
	trees, pids := watched(table, scope.Status.Gateway.PID, holders)
	d := drawing{holders: holders, throttles: new(probes.Throttling).Sample(ctx, pids), secrets: slices.Concat(scope.Config.Secrets, scope.Secrets), drawn: map[int]bool{}}
	roots := []record.Branch{}
	for _, t := range trees {
		if !d.drawn[t.nodes[0].Process.PID] {
			root := d.branch(t.nodes, d.above(t.nodes[0].Process))
			root.Root = printable(cmp.Or(t.job, "gateway"))
			roots = append(roots, root)
		}
	}
	return roots, nil
}

type drawing struct {
	holders   []ancestry.Holder
	throttles map[int][]record.Throttle
	secrets   []secret.Value
	drawn     map[int]bool
}

// above lists the locks that p's ancestors hold.
func (d drawing) above(p record.Process) []string {
	locks := []string{}
	for _, h := range d.holders {
		if below, _ := ancestry.Descends(p.PID, h.Process); below && !h.Process.Is(p) { // what is unknown is left out
			locks = append(locks, printable(h.Lock))
		}
	}
	return locks
}

// branch describes nodes[0] and its descendants, which follow it in nodes.
func (d drawing) branch(nodes []ancestry.Node, inherited []string) record.Branch {
	self := nodes[0]
	pid := self.Process.PID
	d.drawn[pid] = true
	info, _ := ancestry.Describe(pid) // one that has just ended is drawn without details
	b := record.Branch{
		PID: pid, Command: printable(cmp.Or(maskCommand(info.Command, d.secrets), info.Name)), StartedAt: info.StartedAt, CPU: info.CPU.Seconds(), Memory: info.RSS,
		Throttles: append([]record.Throttle{}, d.throttles[pid]...), Holds: []string{}, Inherits: inherited, Children: []record.Branch{},
	}
	for _, h := range d.holders {
		if h.Process.Is(self.Process) {
			b.Holds = append(b.Holds, printable(h.Lock))
		}
	}
	for i := 1; i < len(nodes) && nodes[i].Depth > self.Depth; i++ {
		if nodes[i].Depth == self.Depth+1 {
			b.Children = append(b.Children, d.branch(nodes[i:], append(append([]string{}, inherited...), b.Holds...)))
		}
	}
	return b
}

// maskCommand joins a command line, and hides whole the value of a flag or variable that is named as a secret.
func maskCommand(argv []string, known []secret.Value) string {
	return secret.Mask(strings.Join(argv, " "), slices.Concat(known, secret.InCommand(argv))...)
}
