package config

import (
	"fmt"
	"strings"

	"github.com/clawsup/clawsup/internal/regular"
	"github.com/clawsup/clawsup/internal/secret"
)

const maxSecretSize = 64 << 10

// secretFiles reads the files that a config's _file keys name. Each map is by path.
type secretFiles struct {
	// stamps has each file as it was just before it was read.
	stamps map[string]regular.Stamp
	// lastGood has what each file held when it was last part of a valid config.
	lastGood map[string]secret.Value
}

func newSecretFiles() secretFiles {
	return secretFiles{stamps: map[string]regular.Stamp{}, lastGood: map[string]secret.Value{}}
}

// read returns the secret in a file. With an error it returns the last good one, if there was one,
// since the channel that has lost its file may be the only way to say so.
func (f secretFiles) read(path string) (secret.Value, error) {
	f.stamps[path] = regular.StampOf(path)
	text, err := readFile(path, maxSecretSize)
	switch {
	case err != nil:
		return f.lastGood[path], fmt.Errorf("cannot read the secret: %w", err)
	case isBlank(text):
		return f.lastGood[path], fmt.Errorf("%s is empty; put the secret in it", path)
	}
	return secret.Value(strings.TrimSpace(string(text))), nil
}
