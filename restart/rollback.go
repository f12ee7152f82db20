package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

// fallBack adds a start on the next good config, and returns false if there is none to try.
func (j *job) fallBack(ctx context.Context) bool {
	j.replay = false
	if j.start().Blameless {
		return false
	}
	if j.Recovery != nil && len(j.Starts) == 1 {
		j.explain(ctx)
	}
	files := j.candidates(ctx)
	n := slices.IndexFunc(files, func(file configs.File) bool { return !slices.Contains(configHashes(j.Starts), file.Hash) })
	if n < 0 || ctx.Err() != nil {
		return false
	}
	s := observe(ctx, j.gateway)
	if s.Service.Phase == record.ServiceStopped {
		j.start().Failure += ", and someone has stopped it since"
		return false
	}
	j.begin(record.StepRollback)
	if err := j.keepRejected(files[n]); err != nil {
		j.end(true, err.Error())
		j.start().Failure += ", and " + err.Error()
		return false
	}
	j.addStart(s, files[n].Hash, true)
	j.note(ctx)
	return true
}

func (j *job) candidates(ctx context.Context) []configs.File {
	rejected := j.Starts[0].ConfigHash
	files := j.fallbacks(ctx, j.gateway, rejected, false)
	if len(files) == 0 && j.Recovery != nil && j.Recovery.RollBack {
		return j.fallbacks(ctx, j.gateway, rejected, true)
	}
	return files
}

// explain asks the validator why a recovery's start failed.
func (j *job) explain(ctx context.Context) {
	j.begin(record.StepValidate)
	objections, err := j.Validate(ctx, j.gateway)
	switch j.Objections = objections; {
	case err != nil:
		j.end(false, "no verdict")
	case len(objections) > 0:
		j.end(true, "the gateway cannot start:\n"+Objections(objections))
	default:
		j.end(false, "the config is valid")
	}
}

// keepRejected sets the failed config aside, and says how restored differs from it.
func (j *job) keepRejected(restored configs.File) error {
	if j.Rollback == nil {
		j.Rollback = &record.Rollback{}
	}
	if installed, ran := j.gateway.InstalledVersion(), j.Old.Version; installed != "" && ran != "" && installed != ran {
		j.Rollback.NewVersion = installed
	}
	for _, path := range []string{j.Rollback.RejectedFile, j.history.StagedPath(j.ID), j.gateway.ConfigFile()} {
		if rejected, err := configs.Read(path); err == nil && rejected.Hash == j.Starts[0].ConfigHash {
			j.Rollback.ChangedKeys = openclaw.ChangedKeys(restored.Data, rejected.Data)
			kept, err := j.history.SetAside(configs.Rejected, rejected)
			if err != nil {
				return fmt.Errorf("it was not rolled back, because the rejected config could not be kept: %w", err)
			}
			j.Rollback.RejectedFile = kept
			break
		}
	}
	return nil
}

// wantedConfig returns the bytes that the latest start is to run.
func (j *job) wantedConfig(ctx context.Context) (configs.File, error) {
	if len(j.Starts) == 1 {
		staged, err := configs.Read(j.history.StagedPath(j.ID))
		present, _ := configs.Read(j.gateway.ConfigFile())
		staged.Mode = cmp.Or(present.Mode, staged.Mode)
		return staged, err
	}
	files := j.candidates(ctx)
	if n := slices.IndexFunc(files, func(file configs.File) bool { return file.Hash == j.start().ConfigHash }); n >= 0 {
		return files[n], nil
	}
	return configs.File{}, errors.New("the good config is no longer there to restore")
}

// replaceConfig puts the latest start's config in place. The gateway watches its file and
// might restart by itself, so it is stopped first where that can be done. After an error it is not left stopped.
func (j *job) replaceConfig(ctx context.Context) error {
	wanted, err := j.wantedConfig(ctx)
	if err != nil {
		return err
	}
	file, err := configs.Prepare(j.gateway.ConfigFile(), wanted.Data, wanted.Mode)
	if err != nil {
		return errors.Join(err, j.undoStop(ctx))
	}
	defer file.Close()
	if err = ignoreUnsupported(j.stop(ctx)); err == nil {
		err = j.keepDisplaced(ctx)
	}
	if err = cmp.Or(ctx.Err(), err); err == nil {
		err = file.Commit()
	}
	if err != nil {
		return errors.Join(fmt.Errorf("the config was not replaced: %w", err), j.undoStop(ctx))
	}
	return nil
}

// undoStop starts a gateway that this restart, or the manager before, has stopped.
func (j *job) undoStop(ctx context.Context) error {
	if service, err := j.gateway.State(ctx); err != nil || service.Phase != record.ServiceStopped && service.Phase != record.ServiceStopping {
		return nil //nolint:nilerr // then it cannot be started either
	}
	return j.gateway.Start(ctx)
}

// stop returns once the gateway has drained, or has been killed for outlasting its drain.
func (j *job) stop(ctx context.Context) error {
	if err := j.gateway.Stop(ctx); err != nil {
		return err
	}
	limit, killed := j.config().Gateway.StopTimeout.Duration, false
	if len(j.Starts) > 1 && !j.start().Serving { // one that never came up has no work to finish
		limit = min(limit, killGrace)
	}
	// Counting the sleeps leaves out our own stalls.
	for waited := time.Duration(0); waited <= limit+killGrace; waited += 2 * probeEvery {
		if service, err := j.gateway.State(ctx); err == nil && service.PID == 0 && service.Phase != record.ServiceStopping {
			return nil
		}
		if waited > limit && !killed {
			killed = true
			j.o.Fault("end a gateway that outlasted its drain", j.gateway.Kill(ctx))
		}
		if err := sleep(ctx, 2*probeEvery); err != nil {
			return err
		}
	}
	return errors.New("the gateway does not stop, even when killed")
}

// keepDisplaced saves what is in the config file, unless a copy of it is kept already.
func (j *job) keepDisplaced(ctx context.Context) error {
	present, _ := configs.Read(j.gateway.ConfigFile())
	if present.Hash == "" || len(j.Starts) > 1 && slices.Contains(configHashes(j.Starts), present.Hash) || j.history.IsGood(ctx, present.Hash) {
		return nil
	}
	path, err := j.history.SetAside(configs.Displaced, present)
	if err == nil && !slices.Contains(j.KeptFiles, path) {
		j.KeptFiles = append(j.KeptFiles, path)
		j.note(ctx)
	}
	return err
}

func configHashes(starts []record.Start) (hashes []string) {
	for _, start := range starts {
		hashes = append(hashes, start.ConfigHash)
	}
	return hashes
}
