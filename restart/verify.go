package restart

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/record"
)

// findings is what a new gateway says of itself.
type findings struct {
	generation record.Generation
	// ignoring means that it says its config file is not what it runs.
	ignoring bool
	unasked  error
}

// inspect questions a gateway that has begun to serve. It is done while the gateway settles, and so costs no time.
func (j *job) inspect(ctx context.Context, s record.Sighting) findings {
	found := findings{generation: record.Generation{Version: s.Health.Version}}
	found.unasked = converse(ctx, j.gateway, func(ctx context.Context, conn Conn) error {
		generation, err := conn.Generation(ctx)
		if err != nil {
			return err
		}
		found.generation = generation
		// Failed starts make the gateway hold its channels back, and then the owner could not answer.
		for _, name := range s.Health.Failing {
			_ = conn.StartChannel(ctx, name) // the evidence shows what came of it
		}
		if !j.gateway.BootedOnFile(s) {
			applied, err := conn.ConfigApplied(ctx)
			found.ignoring = err == nil && !applied
		}
		return nil
	})
	return found
}

// accept checks a settled gateway against what was asked for, and keeps the evidence.
func (j *job) accept(ctx context.Context, s record.Sighting, found findings) failure {
	if found.unasked != nil && !errors.Is(found.unasked, errors.ErrUnsupported) {
		found = j.inspect(ctx, s)
	}
	e := record.Verification{Generation: found.generation, Health: fmt.Sprintf("%s (%s)", s.Health.Answer, s.Health.Detail)}
	if s.Listener.PID != 0 {
		e.Generation.Process = s.Listener
	}
	file, _ := configs.Read(j.gateway.ConfigFile()) // one that cannot be read has changed
	wanted, _ := j.wantedConfig(ctx)
	switch {
	case j.gateway.ConfigFile() == "":
	case file.Hash == j.start().ConfigHash && !found.ignoring:
		if e.Config = "runs the expected config"; file.Hash != "" {
			e.Config += ", sha256 " + file.Hash[:12]
			j.o.Fault("keep the good config", j.history.MarkGood(ctx, file, true, false))
		}
	case file.Hash == j.start().ConfigHash:
		return failure{"the gateway serves, but says that it does not run " + j.gateway.ConfigFile(), true}
	case wanted.Hash != "" && j.gateway.Clobbered(wanted.Data):
		return failure{why: "the gateway threw the config out, and put an older backup in its place"}
	default:
		e.Config = "the file was changed again after the restart began"
	}
	if found.unasked == nil {
		found.unasked = converse(ctx, j.gateway, func(ctx context.Context, conn Conn) (err error) {
			e.Channels, err = conn.Channels(ctx)
			return err
		})
	}
	for i, channel := range e.Channels {
		if channel.Detail == "not connected" { // with no error, as for the first seconds of every start
			e.Channels[i].Detail = "not yet; the watch reports it if that lasts"
		}
	}
	if ignoreUnsupported(found.unasked) != nil {
		e.Health += "; " + j.gateway.Mask(found.unasked.Error())
	}
	if len(j.Starts) > 1 {
		// What is installed cannot always be read, as in a container.
		if now := e.Generation.Version; now != "" && j.Old.Version != "" && now != j.Old.Version && j.Rollback != nil {
			j.Rollback.NewVersion = now
		}
		j.o.Fault("forget a failed config", j.history.Forget(ctx, configHashes(j.Starts[:len(j.Starts)-1])))
	}
	j.Evidence = e
	j.end(false, verified(e, j.config().Gateway.Settle.Duration))
	return failure{}
}

func verified(e record.Verification, settle time.Duration) string {
	who := "the new gateway"
	if e.Generation.Process.PID != 0 {
		who = fmt.Sprint("pid ", e.Generation.Process.PID)
	}
	if e.Generation.Version != "" {
		who += ", version " + e.Generation.Version + ","
	}
	return fmt.Sprintf("%s has been ready for %v", who, settle)
}

// isVersion reports whether a running version is the wanted one, if one is wanted.
func isVersion(running, wanted string) bool {
	bare := func(version string) string {
		return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(version)), "v")
	}
	return wanted == "" || bare(running) == bare(wanted)
}
