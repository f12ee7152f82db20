package unitfile

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
)

// Expand replaces the % specifiers in s. It fails on a letter or digit that
// systemd does not know, as in `date +%F`.
func (u *Unit) Expand(s string) (string, error) {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(s, "%")
		b.WriteString(before)
		if !found {
			return b.String(), nil
		}
		if after == "" {
			return b.String() + "%", nil
		}
		c := after[0]
		value, known := u.specifier(c)
		switch {
		case known:
			b.WriteString(value)
		case isLetter(c) || isDigit(c):
			return "", fmt.Errorf("%%%c is not a specifier; write %%%% for a percent sign", c)
		default:
			b.WriteString("%" + after[:1])
		}
		s = after[1:]
	}
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

func (u *Unit) specifier(c byte) (string, bool) {
	stem := strings.TrimSuffix(u.Name, filepath.Ext(u.Name))
	prefix, instance, _ := strings.Cut(stem, "@")
	last := prefix[strings.LastIndexByte(prefix, '-')+1:]
	switch c {
	case '%':
		return "%", true
	case 'n':
		return u.Name, true
	case 'N':
		return stem, true
	case 'p':
		return prefix, true
	case 'P':
		return unit.UnitNameUnescape(prefix), true
	case 'i':
		return instance, true
	case 'I':
		return unit.UnitNameUnescape(instance), true
	case 'j':
		return last, true
	case 'J':
		return unit.UnitNameUnescape(last), true
	case 'f':
		return unit.UnitNamePathUnescape(cmp.Or(instance, prefix)), true
	case 'y':
		return u.Path, true
	case 'Y':
		return filepath.Dir(u.Path), true
	case 'd':
		run, _ := u.manager.specifier('t')
		return run + "/credentials/" + u.Name, true
	}
	return u.manager.specifier(c)
}

func (m Manager) specifier(c byte) (string, bool) {
	home := m.Account.HomeDir
	dir := func(system, variable, fallback string) string {
		if m.System {
			return system
		}
		return cmp.Or(Getenv(m.Env, variable), fallback)
	}
	switch c {
	case 'h':
		return home, true
	case 'u':
		return m.Account.Username, true
	case 'U':
		return m.Account.Uid, true
	case 'G':
		return m.Account.Gid, true
	case 'g':
		if g, err := user.LookupGroupId(m.Account.Gid); err == nil {
			return g.Name, true
		}
		return m.Account.Gid, true
	case 's':
		return cmp.Or(Getenv(m.Env, "SHELL"), "/bin/sh"), true
	case 't':
		return dir("/run", "XDG_RUNTIME_DIR", "/run/user/"+m.Account.Uid), true
	case 'E':
		return dir("/etc", "XDG_CONFIG_HOME", home+"/.config"), true
	case 'C':
		return dir("/var/cache", "XDG_CACHE_HOME", home+"/.cache"), true
	case 'D':
		return dir("/usr/share", "XDG_DATA_HOME", home+"/.local/share"), true
	case 'S':
		return dir("/var/lib", "XDG_STATE_HOME", home+"/.local/state"), true
	case 'L':
		if m.System {
			return "/var/log", true
		}
		state, _ := m.specifier('S')
		return state + "/log", true
	case 'T':
		return cmp.Or(Getenv(m.Env, "TMPDIR"), "/tmp"), true
	case 'V':
		return cmp.Or(Getenv(m.Env, "TMPDIR"), "/var/tmp"), true
	}
	return m.machineSpecifier(c)
}

func (m Manager) machineSpecifier(c byte) (string, bool) {
	read := func(path string) string {
		data, _ := os.ReadFile(m.Root + path) // absent on macOS, where the value is moot
		return strings.TrimSpace(string(data))
	}
	switch c {
	case 'H', 'l', 'q':
		host, _ := os.Hostname()
		if c != 'H' {
			host, _, _ = strings.Cut(host, ".")
		}
		return host, true
	case 'm':
		return read("/etc/machine-id"), true
	case 'b':
		return strings.ReplaceAll(read("/proc/sys/kernel/random/boot_id"), "-", ""), true
	case 'v':
		return read("/proc/sys/kernel/osrelease"), true
	case 'a':
		return strings.Replace(runtime.GOARCH, "amd64", "x86-64", 1), true
	}
	key, ok := map[byte]string{'o': "ID", 'w': "VERSION_ID", 'W': "VARIANT_ID", 'B': "BUILD_ID", 'M': "IMAGE_ID", 'A': "IMAGE_VERSION"}[c]
	if !ok {
		return "", false
	}
	return Getenv(parseEnvironmentFile(read("/etc/os-release")), key), true
}
