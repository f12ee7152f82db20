package configs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A copy of a config is its main file under some NAME. The folder with-NAME beside it has the other files, each
// under its number and its own name, and an index of where they belong. A copy with no index has only a main file.

const indexName = "index.json"

// index lists the files of a copy, the main one first.
type index struct {
	Files []File `json:"files"`
}

// OthersDir is the folder that has the other files of the copy at path.
func OthersDir(path string) string {
	return filepath.Join(filepath.Dir(path), "with-"+filepath.Base(path))
}

func otherPath(path string, n int, file File) string {
	return filepath.Join(OthersDir(path), fmt.Sprint(n+1, "-", filepath.Base(file.Path)))
}

// SaveCopy writes a private copy of a set. The main file comes last, so a copy that has one is whole.
func SaveCopy(path string, set Set) error {
	for n, file := range set.Others {
		if file.Missing {
			continue
		}
		if err := WritePrivate(otherPath(path, n, file), file.Data); err != nil {
			return err
		}
	}
	if len(set.Others) > 0 {
		text, err := json.MarshalIndent(index{set.Files()}, "", "  ")
		if err == nil {
			err = WritePrivate(filepath.Join(OthersDir(path), indexName), text)
		}
		if err != nil {
			return err
		}
	}
	return WritePrivate(path, set.Main.Data)
}

// RemoveCopy removes what SaveCopy has written, if anything.
func RemoveCopy(path string) {
	os.Remove(path)
	os.RemoveAll(OthersDir(path))
}

// LoadCopy returns the config that the gateway would have with the copy at path in place.
func LoadCopy(l Layout, path string) (Set, error) {
	saved, err := readCopy(path)
	if err != nil {
		return Set{}, err
	}
	return fit(l, saved), nil
}

// fit completes a copy from the disk, if it has only a main file or was made of a config in another place.
func fit(l Layout, saved Set) Set {
	if saved.Main.Path != l.ConfigFile() {
		return WithMain(l, saved.Main.Data)
	}
	return saved
}

// readCopy returns just what was saved. With no index, its main file has no path.
func readCopy(path string) (Set, error) {
	main, err := ReadFile(path)
	if err != nil {
		return Set{}, err
	}
	text, err := os.ReadFile(filepath.Join(OthersDir(path), indexName))
	if errors.Is(err, fs.ErrNotExist) {
		return NewSet(File{Data: main.Data}), nil
	}
	var saved index
	if err != nil || json.Unmarshal(text, &saved) != nil || len(saved.Files) == 0 {
		return Set{}, fmt.Errorf("cannot read the index of the kept config %s", path)
	}
	saved.Files[0].Data = main.Data
	others := saved.Files[1:]
	for n, file := range others {
		if file.Missing {
			continue
		}
		kept, err := ReadFile(otherPath(path, n, file))
		if err != nil {
			return Set{}, err
		}
		others[n].Data = kept.Data
	}
	return NewSet(saved.Files[0], others...), nil
}
