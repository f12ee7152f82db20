package config

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/clawsup/clawsup/internal/pattern"
)

// Duration is a length of time written with its unit, such as "90s", "1h30m" or "7d".
type Duration struct{ time.Duration }

var leadingDays = pattern.New(`^(\d{1,4})d(.*)$`)

// ParseDuration reads a duration as the config and the flags spell it.
func ParseDuration(text string) (time.Duration, error) {
	spelled := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if m := leadingDays.FindStringSubmatch(spelled); m != nil {
		days, _ := strconv.Atoi(m[1]) // four digits always fit
		spelled = fmt.Sprintf("%dh%s", 24*days, m[2])
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d < 0 {
		return 0, fmt.Errorf(`%q is not a duration; write a number with its unit, such as "30s", "5m", "2h" or "7d"`, text)
	}
	return d, nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = ParseDuration(string(text))
	return err
}

// Set implements pflag.Value, so that flags and keys are spelled alike.
func (d *Duration) Set(text string) error { return d.UnmarshalText([]byte(text)) }

// String spells d as people do. Zero is "0", which a flag's help takes for no default.
func (d Duration) String() string {
	if d.Duration == 0 {
		return "0"
	}
	text := d.Duration.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Type implements pflag.Value.
func (d *Duration) Type() string { return "duration" }

// Command is a program and its arguments. In the file it is an array, or a string for /bin/sh -c.
type Command []string

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Command) UnmarshalText(text []byte) error {
	if strings.TrimSpace(string(text)) == "" {
		return errors.New("is empty; write a command, or remove the key")
	}
	*c = Command{"/bin/sh", "-c", string(text)}
	return nil
}

// ExpandHome replaces a leading ~ with the user's home folder.
func ExpandHome(path string) (string, error) {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path, nil
	}
	// launchd and cron may start us with no HOME.
	home := os.Getenv("HOME")
	if home == "" {
		account, err := user.Current()
		if err != nil {
			return "", fmt.Errorf("cannot expand ~: %w", err)
		}
		home = cmp.Or(account.HomeDir, "/")
	}
	return filepath.Join(home, path[1:]), nil
}

func isText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func readText(t reflect.Type, text []byte) error {
	return reflect.New(t).Interface().(encoding.TextUnmarshaler).UnmarshalText(text)
}

func isTable(t reflect.Type) bool {
	return t.Kind() == reflect.Map || t.Kind() == reflect.Struct && !isText(t)
}

func isEntries(t reflect.Type) bool { return t.Kind() == reflect.Slice && isTable(t.Elem()) }

// fits reports whether a plain value of this kind can go in a field of type t.
func fits(t reflect.Type, kind unstable.Kind) bool {
	switch t.Kind() {
	case reflect.String:
		return kind == unstable.String
	case reflect.Bool:
		return kind == unstable.Bool
	case reflect.Int, reflect.Int64:
		return kind == unstable.Integer
	case reflect.Float64:
		return kind == unstable.Integer || kind == unstable.Float
	case reflect.Interface:
		return true
	}
	return false
}

// describe says what to write for a field of type t.
func describe(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[Duration]():
		return `a duration with its unit, in quotes, such as "30s" or "5m"`
	case t == reflect.TypeFor[Command]():
		return `a command: an array such as ["prog", "arg"], or a string for the shell`
	case isText(t), t.Kind() == reflect.String:
		return "text in quotes"
	case t.Kind() == reflect.Bool:
		return "true or false, without quotes"
	case isTable(t):
		return "a table of keys"
	case t.Kind() == reflect.Slice:
		return "an array in [brackets], each item " + describe(t.Elem())
	case t.Kind() == reflect.Float64:
		return "a number, without quotes"
	}
	return "a whole number, without quotes"
}
