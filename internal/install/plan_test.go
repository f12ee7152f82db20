package install

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/unitfile"
	"github.com/clawsup/clawsup/service"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newHome has a profile of its own, so that no service of the machine is taken for its one.
func newHome(t *testing.T) config.Home {
	// A socket's path is limited in length, and t.TempDir has the test's name in it.
	dir, err := os.MkdirTemp("", "install")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return config.Home{Dir: dir, Profile: "install-test"}
}

func planFor(t *testing.T, home config.Home, system bool) *plan {
	t.Helper()
	p, err := newPlan(t.Context(), home, system)
	must(t, err)
	return p
}

func TestPlanForEachKindOfService(t *testing.T) {
	for _, tt := range []struct {
		name, goos string
		system     bool
		file, text string
		namesUser  bool
	}{
		{"systemd user unit", "linux", false, "/.config/systemd/user/clawsup-install-test.service", "WantedBy=default.target", false},
		{"systemd system unit", "linux", true, "/etc/systemd/system/clawsup-install-test.service", "WantedBy=multi-user.target", true},
		{"launch agent", "darwin", false, "/Library/LaunchAgents/dev.clawsup.agent.install-test.plist", "<plist", false},
		{"launch daemon", "darwin", true, "/Library/LaunchDaemons/dev.clawsup.agent.install-test.plist", "<plist", true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if runtime.GOOS != tt.goos {
				t.Skip("the service manager is that of", tt.goos)
			}
			home := newHome(t)
			p := planFor(t, home, tt.system)
			if !strings.HasSuffix(p.File(), tt.file) {
				t.Errorf("the file is %s, want %s", p.File(), tt.file)
			}
			if got := strings.Join(p.Argv[1:], " "); got != "daemon --profile install-test" {
				t.Errorf("the arguments are %q", got)
			}
			namesUser := strings.Contains(p.text, "\nUser="+p.Username+"\n") || strings.Contains(p.text, "<key>UserName</key>")
			if namesUser != tt.namesUser || !strings.Contains(p.text, tt.text) || !strings.Contains(p.text, home.Dir) {
				t.Errorf("the file would be:\n%s", p.text)
			}
		})
	}
}

func TestServiceTakesOnlySomeOfTheShellsVariables(t *testing.T) {
	for name, tt := range map[string]struct {
		variable     string
		taken, warns bool
	}{
		"the gateway's folder":    {"OPENCLAW_STATE_DIR=/srv/claw", true, false},
		"a proxy":                 {"https_proxy=http://proxy.example:3128", true, false},
		"a proxy with a password": {"HTTPS_PROXY=http://me:sesame@proxy.example", false, true},
		"a path with an @":        {"SSL_CERT_FILE=/opt/openssl@3/cert.pem", true, false},
		"an empty one":            {"NO_PROXY=", false, false},
		"a token":                 {"OPENCLAW_GATEWAY_TOKEN=sesame", false, false},
	} {
		var p plan
		p.setEnvironment([]string{tt.variable})
		if slices.Contains(p.Env, tt.variable) != tt.taken || (len(p.notes) > 0) != tt.warns {
			t.Errorf("%s: got the variables %q and the warnings %q", name, p.Env, p.notes)
		}
	}
}

func TestServicePathWorksOutsideTheShell(t *testing.T) {
	node, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	link := filepath.Join(node, "fnm_multishells", "1")
	must(t, os.Mkdir(filepath.Dir(link), 0o700))
	must(t, os.Symlink(node, link))
	const system = "/usr/local/bin:" + unitfile.LaunchdPath
	for path, want := range map[string]string{
		"":                         system,
		"/opt/bin:.:bin::/opt/bin": "/opt/bin:" + system,
		link:                       node + ":" + system,
		link + "-gone":             system,
	} {
		if got := servicePath(path); got != want {
			t.Errorf("%q became %q, want %q", path, got, want)
		}
	}
}

func TestAgentsInstallKeepsTheOwnersPath(t *testing.T) {
	home, testPath := newHome(t), os.Getenv("PATH")
	t.Setenv("PATH", "/owner/bin:"+testPath)
	must(t, planFor(t, home, false).prepareHome())

	t.Setenv("PATH", "/other/bin:"+testPath)
	if path := planFor(t, home, false).path; !strings.HasPrefix(path, "/other/bin:") {
		t.Errorf("from the owner's shell the PATH is %s", path)
	}
	t.Setenv("OPENCLAW_SHELL", "exec")
	if path := planFor(t, home, false).path; !strings.HasPrefix(path, "/owner/bin:") {
		t.Errorf("from the agent's shell the PATH is %s", path)
	}
}

func TestSecretInAVariableThatTheServiceLacksIsWarnedOfOnce(t *testing.T) {
	p := plan{Installation: service.Installation{System: true}, cfg: &config.Config{SecretVariables: []string{"HOOK", "TOKEN", "HOOK"}}}
	if got := p.warnings([]string{"TOKEN=x"}, ""); len(got) != 1 || !strings.Contains(got[0], "the variable HOOK,") {
		t.Errorf("got %q", got)
	}
}

func TestProgramMustOutlastAReboot(t *testing.T) {
	for _, tt := range []struct{ program, home, want string }{
		{"/opt/none/clawsup", "/home/me/.clawsup", ""},
		{"/tmpfiles/clawsup", "/home/me/.clawsup", ""},
		{"/tmp/none/clawsup", "/tmp/trial", ""},
		{"/tmp/none/clawsup", "/home/me/.clawsup", "temporary folder"},
		{"/private/var/folders/none/clawsup", "/Users/me/.clawsup", "temporary folder"},
		{"/tmp/go-build123/b001/exe/clawsup", "/tmp/trial", "go run"},
		{"/home/me/.cache/go-build/ab/" + strings.Repeat("ab", 32) + "-d/clawsup", "/home/me/.clawsup", "go run"},
	} {
		if err := checkPermanent(tt.program, config.Home{Dir: tt.home}); !failsWith(err, tt.want) {
			t.Errorf("%s with the home %s: got %v, want %q", tt.program, tt.home, err, tt.want)
		}
	}
}

// failsWith reports whether err has the text, or is nil if there is none.
func failsWith(err error, text string) bool {
	if err == nil {
		return text == ""
	}
	return text != "" && strings.Contains(err.Error(), text)
}
