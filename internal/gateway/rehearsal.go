package gateway

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/tether"
	"github.com/clawsup/clawsup/probes"
)

const (
	// trialMemory is what must be free for a second gateway, which takes about 550 MB, to leave the live one room.
	trialMemory = 1 << 30
	// longestTrial bounds a boot that gives way to every other program.
	longestTrial = 2 * time.Minute
	trialPoll    = 100 * time.Millisecond
)

func trialsDir(home config.Home) string { return filepath.Join(home.RuntimeDir(), "rehearsals") }

// RemoveTrials removes the folders of trials whose holder was killed along with the daemon.
func RemoveTrials(home config.Home) error { return os.RemoveAll(trialsDir(home)) }

func (g *Instance) Trial(ctx context.Context, set configs.Set) (record.TrialResult, error) {
	if g.Config.Kind != config.KindOpenClaw {
		return record.TrialResult{}, errors.ErrUnsupported
	}
	if doubt := g.cannotRehearse(ctx); doubt != "" {
		return record.TrialResult{Doubt: doubt}, nil
	}
	if err := os.MkdirAll(trialsDir(g.home), 0o700); err != nil {
		return record.TrialResult{}, err
	}
	defer os.Remove(trialsDir(g.home)) // unless another is under way
	dir, err := os.MkdirTemp(trialsDir(g.home), "")
	if err != nil {
		return record.TrialResult{}, err
	}
	defer os.RemoveAll(dir)
	trial, err := g.Install.PrepareTrial(set, dir, min(g.Config.StartTimeout.Duration, longestTrial))
	if err != nil {
		return record.TrialResult{}, err
	}
	return g.boot(ctx, trial, dir), ctx.Err()
}

// boot runs a trial until it is ready or has ended.
func (g *Instance) boot(ctx context.Context, trial openclaw.Trial, dir string) record.TrialResult {
	ctx, stop := context.WithCancel(ctx)
	health := probes.Health{URL: trial.ReadyURL, TLS: trial.TLS, Timeout: g.Config.ProbeTimeout.Duration, Read: openclaw.ReadHealth}
	var probing sync.WaitGroup
	ready := false
	probing.Go(func() {
		defer stop()
		for !ready && loop.Delay(ctx, trialPoll) == nil {
			ready = health.Probe(ctx).Answer.Serving()
		}
	})
	output, err := tether.Run(ctx, trial.Command, tether.Options{Sandbox: dir, Outside: trial.LockFiles})
	stop()
	probing.Wait()
	if ready {
		return record.TrialResult{}
	}
	return trial.Judge(output.Stdout, err)
}

// cannotRehearse says why a trial would show nothing, or would harm the live gateway. It is empty if there is no such reason.
func (g *Instance) cannotRehearse(ctx context.Context) string {
	if g.Install.Entry == "" || g.launchErr != nil || g.ManagedBy(config.ManagerCommands) && !isOpenClaw(g.Observe(ctx).Listener) {
		return "clawsup cannot start the gateway's own OpenClaw, as when that is in a container"
	}
	return shortOfMemory(probes.MemoryLimits(os.Getpid()))
}

func shortOfMemory(limits []probes.MemoryLimit) string {
	for _, limit := range limits {
		if limit.Free < trialMemory {
			return fmt.Sprintf("only %s of memory is free, and a second gateway needs %s",
				humanize.IBytes(limit.Free), humanize.IBytes(trialMemory))
		}
	}
	return ""
}
