package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/clawsup/clawsup/internal/pattern"
)

// Duration is a length of time written with its unit, such as "90s", "1h30m" or "7d".
type Duration struct{ time.Duration }

var leadingDays = pattern.New(`^(\d{1,4})d(.*)$`)

// ParseDuration reads a duration as the config and the flags spell it.
func ParseDuration(text string) (time.Duration, error) {
	spelled := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if m := leadingDays().FindStringSubmatch(spelled); m != nil {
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

// MarshalText writes what UnmarshalText reads.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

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

// Size is an amount of memory written with its unit, such as "3GiB" or "1500MB".
type Size struct{ Bytes uint64 }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	spelled := strings.TrimSpace(string(text))
	bytes, err := humanize.ParseBytes(spelled)
	// The library would take a bare 3000 for bytes, and "1,5GiB" for 15.
	if err != nil || bytes == 0 || strings.Contains(spelled, ",") || strings.Trim(spelled, "0123456789.") == "" {
		return fmt.Errorf(`%q is not a size; write a number above 0 with its unit, such as "3GiB", "1.5GiB" or "800MiB"`, text)
	}
	s.Bytes = bytes
	return nil
}

// MarshalText writes the size as people read it.
func (s Size) MarshalText() ([]byte, error) { return []byte(humanize.IBytes(s.Bytes)), nil }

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

// UnmarshalJSON reads the array that a command is written as.
func (c *Command) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, (*[]string)(c)) }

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
