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
		before, after, _ := strings.Cut(s, "%")
		b.WriteString(before)
		if after == "" {
			return b.String() + s[len(before):], nil // a percent sign at the very end is kept
		}
		c := after[0]
		value, known := u.specifiers[c]
		if !known {
			value, known = u.manager.lookUpSpecifier(c)
		}
		switch {
		case known:
			b.WriteString(value)
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9':
			return "", fmt.Errorf("%%%c is not a specifier; write %%%% for a percent sign", c)
		default:
			b.WriteString("%" + after[:1])
		}
		s = after[1:]
	}
}

// specifiers returns the values that follow from a unit's name and path, and from what its manager already knows.
func (m Manager) specifiers(name, path string) map[byte]string {
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	prefix, instance, _ := strings.Cut(stem, "@")
	last := prefix[strings.LastIndexByte(prefix, '-')+1:]
	dir := func(system, variable, fallback string) string {
		if m.System {
			return system
		}
		return cmp.Or(Getenv(m.Env, variable), fallback)
	}
	home := m.Account.HomeDir
	run := dir("/run", "XDG_RUNTIME_DIR", "/run/user/"+m.Account.Uid)
	return map[byte]string{
		'%': "%",
		'n': name,
		'N': stem,
		'p': prefix,
		'P': unit.UnitNameUnescape(prefix),
		'i': instance,
		'I': unit.UnitNameUnescape(instance),
		'j': last,
		'J': unit.UnitNameUnescape(last),
		'f': unit.UnitNamePathUnescape(cmp.Or(instance, prefix)),
		'y': path,
		'Y': filepath.Dir(path),
		'h': home,
		'u': m.Account.Username,
		'U': m.Account.Uid,
		'G': m.Account.Gid,
		's': cmp.Or(Getenv(m.Env, "SHELL"), "/bin/sh"),
		't': run,
		'd': run + "/credentials/" + name,
		'E': dir("/etc", "XDG_CONFIG_HOME", home+"/.config"),
		'C': dir("/var/cache", "XDG_CACHE_HOME", home+"/.cache"),
		'D': dir("/usr/share", "XDG_DATA_HOME", home+"/.local/share"),
		'S': dir("/var/lib", "XDG_STATE_HOME", home+"/.local/state"),
		'L': dir("/var", "XDG_STATE_HOME", home+"/.local/state") + "/log",
		'T': cmp.Or(Getenv(m.Env, "TMPDIR"), "/tmp"),
		'V': cmp.Or(Getenv(m.Env, "TMPDIR"), "/var/tmp"),
		'a': strings.Replace(runtime.GOARCH, "amd64", "x86-64", 1),
	}
}

// lookUpSpecifier returns a value for which the machine must be asked.
func (m Manager) lookUpSpecifier(c byte) (string, bool) {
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
	case 'g':
		if g, err := user.LookupGroupId(m.Account.Gid); err == nil {
			return g.Name, true
		}
		return m.Account.Gid, true
	}
	key, ok := map[byte]string{'o': "ID", 'w': "VERSION_ID", 'W': "VARIANT_ID", 'B': "BUILD_ID", 'M': "IMAGE_ID", 'A': "IMAGE_VERSION"}[c]
	if !ok {
		return "", false
	}
	return Getenv(parseEnvironmentFile(read("/etc/os-release")), key), true
}
