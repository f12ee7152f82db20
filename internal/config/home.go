package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
)

// Home is the folder that holds everything of one clawsup.
type Home struct {
	Dir string
	// Profile is OpenClaw's profile. It is empty for the default one.
	Profile string
}

var profileName = pattern.New(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

// FindHome returns the home of a profile, and creates nothing. With no profile
// it takes OpenClaw's own, so that an agent reaches the clawsup of its gateway.
func FindHome(profile string) (Home, error) {
	profile = cmp.Or(profile, os.Getenv("OPENCLAW_PROFILE"))
	if strings.EqualFold(profile, "default") {
		profile = ""
	}
	if profile != "" && !profileName().MatchString(profile) {
		return Home{}, fmt.Errorf("cannot use the profile %q: a name has only letters, digits, - and _", profile)
	}
	usual := "~/.clawsup"
	if profile != "" {
		usual += "-" + profile
	}
	dir, err := ExpandHome(cmp.Or(os.Getenv("CLAWSUP_HOME"), usual))
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return Home{}, fmt.Errorf("cannot find clawsup's home: %w; set HOME or CLAWSUP_HOME", err)
	}
	return Home{Dir: dir, Profile: profile}, nil
}

// Create makes the home, for its owner only.
func (h Home) Create() error {
	if err := os.MkdirAll(h.Dir, 0o700); err != nil {
		return fmt.Errorf("cannot create clawsup's home: %w", err)
	}
	if info, err := os.Stat(h.Dir); err == nil && info.Mode().Perm() != 0o700 {
		if err := os.Chmod(h.Dir, 0o700); err != nil {
			return fmt.Errorf("cannot make clawsup's home private: %w", err)
		}
	}
	return nil
}

// ConfigFile is clawsup's own config, which need not exist.
func (h Home) ConfigFile() string { return filepath.Join(h.Dir, "config.toml") }

// Database is the store.
func (h Home) Database() string { return filepath.Join(h.Dir, "clawsup.db") }

// Socket is the daemon's control socket.
func (h Home) Socket() string { return filepath.Join(h.Dir, "control.sock") }

// ConfigsDir holds the gateway's good and rejected configs.
func (h Home) ConfigsDir() string { return filepath.Join(h.Dir, "configs") }

// UpdatesDir holds the way back from the latest update, and the state that undoing one has set aside.
func (h Home) UpdatesDir() string { return filepath.Join(h.Dir, "updates") }

// LocksDir holds the named locks of jobs and scripts.
func (h Home) LocksDir() string { return filepath.Join(h.Dir, "locks") }

// LogsDir holds the output of the daemon, of a child gateway and of jobs.
func (h Home) LogsDir() string { return filepath.Join(h.Dir, "logs") }

// AuditsDir holds the audit checkpoints.
func (h Home) AuditsDir() string { return filepath.Join(h.Dir, "audits") }

// RuntimeDir holds clawsup's own locks and markers.
func (h Home) RuntimeDir() string { return filepath.Join(h.Dir, "run") }

// PathFile holds the PATH of the shell that ran `clawsup install`, for jobs.
func (h Home) PathFile() string { return filepath.Join(h.Dir, "path") }

// PortFile holds the HTTP port that this home has taken, if its config names none.
func (h Home) PortFile() string { return filepath.Join(h.Dir, "port") }

// Siblings returns the homes of the other profiles beside this one.
func (h Home) Siblings() (homes []Home) {
	entries, _ := os.ReadDir(filepath.Dir(h.Dir)) // then there are none to be found
	for _, entry := range entries {
		rest, isHome := strings.CutPrefix(entry.Name(), ".clawsup")
		profile, named := strings.CutPrefix(rest, "-")
		if dir := filepath.Join(filepath.Dir(h.Dir), entry.Name()); isHome && (named || rest == "") && dir != h.Dir {
			homes = append(homes, Home{Dir: dir, Profile: profile})
		}
	}
	return homes
}
