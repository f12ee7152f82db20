package restart

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/record"
)

// Validate returns why the gateway would not start on its config file as that is
// now. An error means that it could not find out.
func (m *Manager) Validate(ctx context.Context, g Gateway) ([]record.Objection, error) {
	_, objections, err := m.validateFile(ctx, g, g.ConfigFile())
	return objections, err
}

// validateFile also returns the hash of the bytes that were judged. Those who ask
// about the same bytes at the same time share one run of the validator.
func (m *Manager) validateFile(ctx context.Context, g Gateway, path string) (string, []record.Objection, error) {
	const tries = 3
	for range tries {
		before, err := configs.Read(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // whether it may be missing is for the validator to say
			return "", nil, err
		}
		verdict, err, _ := m.validations.Do(before.Hash, func() (any, error) { return g.Validate(ctx, path) })
		if after, _ := configs.Read(path); after.Hash == before.Hash {
			return before.Hash, verdict.([]record.Objection), err
		}
	}
	return "", nil, fmt.Errorf("%s keeps changing while it is validated; try again when it is written", path)
}

// validate is the step. It returns why the restart must be refused.
func (j *job) validate(ctx context.Context) (err error) {
	j.begin(record.StepValidate)
	path, name := j.gateway.ConfigFile(), j.gateway.ConfigFile()
	if j.ApplyConfig {
		if path == "" {
			return errors.New("there is no file to apply the config to; set config_file under [gateway] in config.toml")
		}
		path, name = j.history.StagedPath(j.ID), "the new config"
	}
	j.ConfigHash, j.Objections, err = j.validateFile(ctx, j.gateway, path)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		j.end(false, "no validator is configured")
	case err != nil:
		return err
	case len(j.Objections) > 0:
		return fmt.Errorf("the gateway would not start on %s; mend this and try again:\n%s", name, Objections(j.Objections))
	default:
		j.end(false, "the config is valid")
	}
	return nil
}

// Objections lists objections, one to a line.
func Objections(objections []record.Objection) string {
	var lines []string
	for _, o := range objections {
		lines = append(lines, "  "+strings.TrimPrefix(o.Key+": ", ": ")+o.Message)
	}
	return strings.Join(lines, "\n")
}
