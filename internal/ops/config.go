package ops

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

// configWarning says why cfg, which has FileProblems, stands in for config.toml.
func configWarning(cfg *config.Config) string {
	return fmt.Sprintf("the config is invalid, so clawsup %s: %v", FallbackAction(cfg), cfg.FileProblems)
}

// FallbackAction says what clawsup does in place of following a bad file.
func FallbackAction(cfg *config.Config) string {
	if cfg.IncompleteTables == nil {
		return "goes by the last config that it accepted"
	}
	actions := []string{"goes by the tables that have no fault"}
	if cfg.IsIncomplete(config.TableGateway) && cfg.Gateway.Kind == config.KindNone {
		actions = append(actions, "does not watch the gateway")
	}
	if cfg.IsIncomplete(config.TableRestart) {
		actions = append(actions, "asks for approval of each restart")
	}
	if cfg.HTTP.Listen == "" {
		actions = append(actions, "keeps its HTTP port closed")
	}
	return strings.Join(actions, ", and ")
}

// ConfigForRun returns the config that a run of the named job goes by. hasCommand means that the caller has given one.
func (c Client) ConfigForRun(name string, hasCommand bool) (*config.Config, error) {
	source := config.NewSource(c.Home.ConfigFile())
	cfg := source.LoadJobs()
	if cfg.FileProblems == nil {
		// A crontab needs no daemon, so the copy of a valid config is kept here too.
		if _, err := os.Stat(c.Home.ConfigFile()); err == nil {
			_ = source.Accept() // the next run tries again, and cron would mail a warning each time
		}
		return cfg, nil
	}
	// A slip in the config must not stop every job in the crontab.
	if job, _ := cfg.Job(name); !hasCommand && job.Command == nil {
		return nil, cfg.FileProblems
	}
	c.Warnf("%s", configWarning(cfg))
	if cfg.HasInvalidJob(name) {
		c.Warnf("%s: its own entry cannot be read, so it runs on its flags alone", name)
	}
	return cfg, nil
}

// InitConfig writes the starter config.toml, and refuses if there is one.
func (c Client) InitConfig() error {
	if err := c.Home.Create(); err != nil {
		return err
	}
	file := c.Home.ConfigFile()
	if err := c.clearLostConfig(file); err != nil {
		return err
	}
	if err := writeNew(file, config.Starter); errors.Is(err, fs.ErrExist) {
		return record.Refusal(file + " exists, and was left as it is; `clawsup config init --print` shows the starter")
	} else if err != nil {
		return fmt.Errorf("cannot write the starter config: %w", err)
	}
	return nil
}

// clearLostConfig makes way for a deliberate reset. The accepted copy may be the only one, so it is put aside.
func (c Client) clearLostConfig(file string) error {
	if !config.Lost(file) {
		return nil
	}
	if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot remove the empty config: %w", err)
	}
	old := file + ".old"
	if err := os.Rename(config.AcceptedFile(file), old); err != nil {
		return fmt.Errorf("cannot put the accepted config aside: %w", err)
	}
	c.Warnf("the config that was in force is kept as %s", old)
	return nil
}

// writeNew creates a private file with all of text, or leaves none.
func writeNew(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(path)
	}
	return err
}
