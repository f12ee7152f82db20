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
func Tree(ctx context.Context, scope Scope) ([]record.ProcessNode, error) {
	holders, err := ancestry.Holders(scope.Home.LocksDir())
	if err != nil {
		return nil, err
	}
	table, err := ancestry.Snapshot()
	if err != nil {
		return nil, err
	}
	trees, pids := processTrees(table, scope.Status.Gateway.PID, holders)
	throttles := new(probes.Throttling).Sample(ctx, pids)
	b := treeBuilder{holders: holders, throttles: throttles, secrets: scope.allSecrets(), drawn: map[int]bool{}}
	roots := []record.ProcessNode{}
	for _, t := range trees {
		if top := t.nodes[0].Process; !b.drawn[top.PID] {
			root := b.branch(t.nodes, b.locksWhere(func(holder record.Process) bool {
				below, _ := ancestry.Descends(top.PID, holder) // what is unknown is left out
				return below && !holder.Is(top)
			}))
			root.Root = printable(cmp.Or(t.job, "gateway"))
			roots = append(roots, root)
		}
	}
	return roots, nil
}

type treeBuilder struct {
	holders   []ancestry.Holder
	throttles map[int][]record.Throttle
	secrets   []secret.Value
	drawn     map[int]bool
}

// locksWhere lists the locks whose holders match.
func (b treeBuilder) locksWhere(matches func(holder record.Process) bool) []string {
	locks := []string{}
	for _, h := range b.holders {
		if matches(h.Process) {
			locks = append(locks, printable(h.Lock))
		}
	}
	return locks
}

// branch describes nodes[0] and its descendants, which follow it in nodes.
func (b treeBuilder) branch(nodes []ancestry.Node, inherited []string) record.ProcessNode {
	self := nodes[0]
	pid := self.Process.PID
	b.drawn[pid] = true
	info, _ := ancestry.Describe(pid) // one that has just ended is drawn without details
	branch := record.ProcessNode{
		PID: pid, Command: printable(cmp.Or(maskCommand(info.Command, b.secrets), info.Name)),
		StartedAt: info.StartedAt, CPU: info.CPU.Seconds(), Memory: info.RSS,
		Throttles: append([]record.Throttle{}, b.throttles[pid]...), LocksHeld: b.locksWhere(self.Process.Is),
		LocksInherited: inherited, Children: []record.ProcessNode{},
	}
	for i := 1; i < len(nodes) && nodes[i].Depth > self.Depth; i++ {
		if nodes[i].Depth == self.Depth+1 {
			branch.Children = append(branch.Children, b.branch(nodes[i:], append(append([]string{}, inherited...), branch.LocksHeld...)))
		}
	}
	return branch
}

// maskCommand joins a command line, and hides whole the value of a flag or variable that is named as a secret.
func maskCommand(argv []string, known []secret.Value) string {
	return secret.Mask(strings.Join(argv, " "), slices.Concat(known, secret.InCommand(argv))...)
}
