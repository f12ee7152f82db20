package config

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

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

// secret fills in value from the key's _file or _env form, and reports whether any of the three is set.
func (c checker) secret(key string, value *secret.Value, file, env string) (given bool) {
	sources := slices.DeleteFunc([]string{value.Reveal(), file, env}, func(s string) bool { return s == "" })
	switch {
	case len(sources) > 1:
		c.fail(key, "is given more than once; keep one of %s, %[1]s_file and %[1]s_env", key)
	case file != "":
		c.path(key+"_file", &file)
		read, err := c.doc.secretFiles.read(file)
		if err != nil {
			c.cfg.UnresolvedSecrets = append(c.cfg.UnresolvedSecrets, c.problem(key+"_file", "%v", err))
		}
		*value, c.doc.secretsRead[file] = read, read
	case env != "":
		c.cfg.SecretVariables = append(c.cfg.SecretVariables, env)
		*value = secret.Value(strings.TrimSpace(os.Getenv(env)))
		if *value == "" {
			unset := c.problem(key+"_env", "the variable %s is not set; set it, or use %s_file", env, key)
			c.cfg.UnresolvedSecrets = append(c.cfg.UnresolvedSecrets, unset)
		}
	}
	if *value != "" {
		c.cfg.Secrets = append(c.cfg.Secrets, *value)
	}
	return len(sources) > 0
}

// token fills in a table's token, which goes in an HTTP header, and reports whether one is set.
func (c checker) token(token *secret.Value, file, env string) (given bool) {
	*token = secret.Value(strings.TrimSpace(token.Reveal()))
	given = c.secret("token", token, file, env)
	if strings.ContainsFunc(token.Reveal(), unicode.IsControl) {
		c.fail("token", "has a character that no token has; give the token alone")
	}
	return given
}
