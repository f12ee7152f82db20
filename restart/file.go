package restart

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// configFile is a gateway's config at one moment. The zero value is no file.
type configFile struct {
	data []byte
	mode fs.FileMode
	hash string
}

func readConfig(path string) (configFile, error) {
	info, err := os.Stat(path)
	var data []byte
	switch {
	case err != nil:
	case !info.Mode().IsRegular() || info.Size() > MaxConfig:
		return configFile{}, fmt.Errorf("cannot use %s as the gateway's config: it must be a file of at most 8 MiB", path)
	default:
		data, err = os.ReadFile(path)
	}
	if errors.Is(err, fs.ErrPermission) {
		return configFile{}, fmt.Errorf("cannot read the gateway's config; check its owner and mode: %w", err)
	} else if err != nil {
		return configFile{}, fmt.Errorf("cannot read the gateway's config: %w", err)
	}
	return configFile{data, info.Mode().Perm(), fmt.Sprintf("%x", sha256.Sum256(data))}, nil
}

// ConfigHash names the present bytes of the gateway's config. It is empty when they cannot be read.
func ConfigHash(g Gateway) string {
	file, _ := readConfig(g.ConfigFile())
	return file.hash
}

// replacement is a file that is written out and waits to take another's place,
// so that a full disk shows before anything is stopped for it.
type replacement struct {
	*renameio.PendingFile
	dir string
}

// prepare follows a link, so that a config kept in a dotfiles folder stays there. The caller calls Cleanup.
func prepare(path string, data []byte, mode fs.FileMode) (replacement, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir := filepath.Dir(path)
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(mode))
	if err == nil {
		if _, err = pending.Write(data); err == nil {
			err = pending.Sync()
		}
		if err != nil {
			_ = pending.Cleanup()
		}
	}
	if err != nil {
		return replacement{}, fmt.Errorf("cannot write %s; check that its disk has space and its folder is writable: %w", path, err)
	}
	return replacement{pending, dir}, nil
}

// commit puts the file in place, durably.
func (r replacement) commit() error {
	if err := r.CloseAtomicallyReplace(); err != nil {
		return err
	}
	dir, err := os.Open(r.dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
