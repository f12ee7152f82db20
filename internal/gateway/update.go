package gateway

import (
	"context"
	"errors"
	"fmt"

	"github.com/clawsup/clawsup/internal/backup"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/tether"
)

func (g *Instance) PlanUpdate(ctx context.Context, to string) (record.Update, error) {
	plan := record.Update{From: g.Install.Version}
	if g.Config.Kind != config.KindOpenClaw {
		return plan, errors.New(`gateway.kind is not "openclaw", and clawsup can update nothing else`)
	}
	program, err := g.Install.PackageFolder()
	if err != nil {
		return plan, err
	}
	if g.ManagedBy(config.ManagerCommands) || g.ManagedBy(config.ManagerRPC) {
		return plan, fmt.Errorf("the manager %q cannot stop the gateway for a backup, so clawsup could not undo an update; "+
			"make it a service with `openclaw gateway install`, or for a container pull a newer image and run `clawsup restart`", g.Name())
	}
	state, err := g.Install.StateFolders(g.home.Dir)
	if err != nil {
		return plan, err
	}
	if backup.InContainerImage(program, state[0]) {
		return plan, errors.New("the gateway's OpenClaw is part of a container's image, so an update would not last; " +
			"back up with `openclaw backup create --verify`, and pull or build a newer image")
	}
	plan.Folders = append([]record.KeptFolder{program}, state...)
	if err := backup.Check(ctx, plan.Folders); err != nil {
		return plan, err
	}
	plan.To, err = g.Install.PreviewUpdate(ctx, to)
	return plan, err
}

func (g *Instance) RunUpdater(ctx context.Context, to string) error {
	cmd, err := g.Install.UpdateCommand(to)
	if err != nil {
		return err
	}
	return g.Install.UpdateError(tether.Run(ctx, cmd, tether.Options{LockDir: g.home.RuntimeDir()}))
}

func (g *Instance) AwaitUpdater(ctx context.Context) error {
	return tether.AwaitEnd(ctx, g.home.RuntimeDir())
}
