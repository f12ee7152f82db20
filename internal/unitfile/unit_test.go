package unitfile

import (
	"math"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// machine returns a user's manager on a faked root that has the given files.
func machine(t testing.TB, files map[string]string) Manager {
	m := Manager{Root: t.TempDir(), Account: user.User{Username: "owner", Uid: "1000", HomeDir: "/home/owner"}}
	for path, text := range files {
		put(t, m, path, text)
	}
	return m
}

func put(t testing.TB, m Manager, path, text string) {
	must(t, os.MkdirAll(filepath.Dir(m.Root+path), 0o755))
	must(t, os.WriteFile(m.Root+path, []byte(text), 0o755))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func readService(t *testing.T, lines string, files map[string]string) *Unit {
	t.Helper()
	m := machine(t, files)
	put(t, m, "/u/job@a-b.service", "[Service]\n"+lines)
	u, err := m.ReadUnit("job@a-b.service", "/u/job@a-b.service", m.DropIns("job@a-b.service", []string{"/first", "/u"}))
	must(t, err)
	return u
}

func TestACommandIsSplitAsSystemdDoes(t *testing.T) {
	for line, want := range map[string][]string{
		`"a b" 'c "d"' e"f g"h ""`:      {"a b", `c "d"`, "ef gh", ""},
		`\x41\s\t \u00e9 \q 中文`:         {"A \t", "é", `\q`, "中文"},
		`$TWO ${TWO} x$TWO $$TWO $NONE`: {"a", "b", "a b", "x$TWO", "$TWO"},
		`%h %i %I %N %u 100%% 5%`:       {"/home/owner", "a-b", "a/b", "job@a-b", "owner", "100%", "5%"},
		"a \\\n# a comment\n  b \\; c":  {"a", "b", ";", "c"},
		"a ; /bin/second":               {"a"},
	} {
		launch, err := readService(t, "Environment=\"TWO=a b\"\nExecStart=echo "+line, map[string]string{"/usr/bin/echo": ""}).Launch()
		must(t, err)
		same(t, launch.Argv, append([]string{"/usr/bin/echo"}, want...)...)
	}
	launch, err := readService(t, "ExecStart=-@:/bin/sh name $HOME", nil).Launch()
	must(t, err)
	same(t, launch.Argv, "/bin/sh", "$HOME")
}

func TestSpecifiersDependOnTheUnitAndItsManager(t *testing.T) {
	const name = `my-nightly\x2djob@a-b.service`
	owner := machine(t, map[string]string{"/u/job": "", "/etc/machine-id": "abc\n", "/etc/os-release": "ID=debian\nVERSION_ID='13'\n"})
	owner.Env = []string{"XDG_CACHE_HOME=/cache", "TMPDIR=/scratch"}
	system := SystemManager(nil)
	system.Root = owner.Root
	for _, tt := range []struct {
		manager    Manager
		text, want string
	}{
		{owner, "%n %p %P", name + ` my-nightly\x2djob my/nightly-job`},
		{owner, "%j %J %f %y %Y", `nightly\x2djob nightly-job /a/b /u/job /u`},
		{owner, "%U %s %t %d", "1000 /bin/sh /run/user/1000 /run/user/1000/credentials/" + name},
		{owner, "%E %C %D", "/home/owner/.config /cache /home/owner/.local/share"},
		{owner, "%S %L %T %V", "/home/owner/.local/state /home/owner/.local/state/log /scratch /scratch"},
		{owner, "%m %o %w [%W] %- %", "abc debian 13 [] %- %"},
		{system, "%h %u %U %G %t %T %V", "/root root 0 0 /run /tmp /var/tmp"},
		{system, "%E %C %D %S %L", "/etc /var/cache /usr/share /var/lib /var/log"},
	} {
		u, err := tt.manager.ReadUnit(name, "/u/job", nil)
		must(t, err)
		got, err := u.Expand(tt.text)
		must(t, err)
		same(t, []string{got}, tt.want)
	}
}

func TestLaterVariablesWin(t *testing.T) {
	const lines = "Environment=GONE=1\nEnvironment=\nEnvironmentFile=/env\nEnvironmentFile=-/absent\n" +
		"Environment=A=unit B=unit bad C=%h\nUnsetEnvironment=LOGNAME USER=other"
	u := readService(t, lines, map[string]string{
		"/env":                              "# comment\nA = 'x y' \r\nexport D=1\nE=\"a\\\"b\nc\"\nF=$HOME\\\n z  \n",
		"/u/job@.service.d/10.conf":         "[Service]\nEnvironment=B=hidden",
		"/first/job@a-b.service.d/10.conf":  "[Service]\nEnvironment=B=drop-in",
		"/u/service.d/05.conf":              "[Service]\nEnvironment=B=early PATH=/bin",
		"/u/job@a-b.service.d/99.conf.orig": "[Service]\nEnvironment=B=backup",
	})
	env, err := u.Environment()
	must(t, err)
	same(t, env, "A=x y", "B=drop-in", "C=/home/owner", "E=a\"b\nc", "F=$HOME z", "HOME=/home/owner", "PATH=/bin", "USER=owner")
	same(t, []string{u.Origin("A").File, u.Origin("B").File, u.Origin("Z").File}, "/env", "/first/job@a-b.service.d/10.conf", u.Path)

	_, err = readService(t, "ExecStart=/a\nEnvironmentFile=/absent", nil).Launch()
	if err == nil || !strings.Contains(err.Error(), "service:3: EnvironmentFile") {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestStopTimeout(t *testing.T) {
	for lines, want := range map[string]time.Duration{
		"":                                   time.Minute,
		"TimeoutStopSec=330":                 330 * time.Second,
		"TimeoutStopSec=1h 5min30.5s":        3930500 * time.Millisecond,
		"TimeoutStopSec=5\nTimeoutSec=2m":    2 * time.Minute,
		"TimeoutSec=5\nTimeoutStopSec=never": 5 * time.Second,
		"TimeoutStopSec=":                    time.Minute,
		"TimeoutStopSec=0":                   math.MaxInt64,
		"TimeoutStopSec=infinity":            math.MaxInt64,
	} {
		if got, _ := readService(t, lines, nil).StopTimeout(time.Minute); got != want {
			t.Errorf("%q gives %v, want %v", lines, got, want)
		}
	}
}

func TestWhatWouldBlockIsRefusedUnopened(t *testing.T) {
	m := machine(t, map[string]string{"/limit": strings.Repeat("#", MaxSize), "/over": strings.Repeat("#", MaxSize+1)})
	must(t, syscall.Mkfifo(m.Root+"/pipe", 0o600))
	for path, refused := range map[string]bool{"/limit": false, "/over": true, "/pipe": true} {
		if _, err := m.ReadFile(path); (err != nil) != refused {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestALinkToTheNullDeviceReadsAsEmpty(t *testing.T) {
	m := machine(t, nil)
	must(t, os.Symlink(os.DevNull, m.Root+"/masked.service"))
	if data, err := m.ReadFile("/masked.service"); len(data) != 0 || err != nil {
		t.Errorf("got %q and %v", data, err)
	}
}

func FuzzUnit(f *testing.F) {
	for _, seed := range []string{
		"\ufeff[Service]\r\nEnvironment=\"A=b c\" D=%h\r\nExecStart=-@/bin/sh x \\\r\n ; c\r\n $A ${D:-x} '\\u00e9' ; y\r\n" +
			"TimeoutSec=1min 2s\r\n",
		"[Service]\nWorkingDirectory=-~\nUser=%i\nExecStart=a \"\\", "[Timer]\nOnCalendar=daily", "[", "A='b\\\n\"c\" d\\",
	} {
		f.Add(seed)
	}
	m := machine(f, nil)
	f.Fuzz(func(t *testing.T, text string) {
		for _, entry := range parseEnvironmentFile(text) {
			if name, _, _ := strings.Cut(entry, "="); !syntax.ValidName(name) {
				t.Errorf("the variable %q has no valid name", entry)
			}
		}
		settings, err := parseUnit("a.service", text)
		if err != nil {
			return
		}
		u := &Unit{Name: "a.service", Settings: settings, manager: m, specifiers: m.specifiers("a.service", "")}
		if timeout, _ := u.StopTimeout(time.Minute); timeout < 0 {
			t.Errorf("the stop timeout is %v", timeout)
		}
		_ = u.Check()
		if launch, err := u.Launch(); err == nil && (launch.Argv[0] == "" || !filepath.IsAbs(launch.Dir)) {
			t.Errorf("it starts as %q in %q", launch.Argv, launch.Dir)
		}
	})
}
