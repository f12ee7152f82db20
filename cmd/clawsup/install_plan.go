package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/unitfile"
	"github.com/clawsup/clawsup/probes"
	"github.com/clawsup/clawsup/service"
)

// installPlan is all that `clawsup install` will write.
type installPlan struct {
	service.Installation
	account
	home  config.Home
	cfg   *config.Config
	text  string
	path  string   // the PATH for jobs
	notes []string // warnings found while planning
}

// carriedVariables say where the gateway is and how to reach the network. The service gets them as the shell has them.
func carriedVariables() []string {
	return []string{
		"OPENCLAW_HOME", "OPENCLAW_STATE_DIR", "OPENCLAW_CONFIG_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR",
		"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy",
	}
}

// planInstall changes nothing.
func (a *app) planInstall(ctx context.Context, system bool) (*installPlan, error) {
	owner, err := a.becomeOwner(system)
	if err != nil {
		return nil, err
	}
	p := &installPlan{account: owner, home: a.home}
	var recorded []byte
	if err := owner.asOwner(func() (err error) {
		recorded, _ = os.ReadFile(a.home.PathFile()) // there is none before the first install
		p.cfg, err = a.checkConfig()
		return err
	}); err != nil {
		return nil, err
	}
	program, err := ownProgram()
	if err != nil {
		return nil, err
	}
	p.Installation = service.Installation{
		Profile: a.home.Profile, System: system, User: owner.Username, Dir: owner.HomeDir, Argv: []string{program, "daemon"},
		LogFile: filepath.Join(a.home.Logs(), "service.log"), StopTimeout: p.cfg.Gateway.StopTimeout.Duration,
	}
	var earlier []string
	if launch, err := p.Driver().Launch(ctx); err == nil {
		earlier = launch.Env
	}
	if home := unitfile.Getenv(earlier, "CLAWSUP_HOME"); home != "" && home != a.home.Dir {
		p.notes = append(p.notes, fmt.Sprintf("the service moves here from the home %s; to run both, give one a --profile", home))
	}
	shell := os.Environ()
	if owner.sudo || openclaw.CalledByAgent(shell) {
		// This is not the owner's shell, so what an earlier install took from that stays.
		shell = slices.Concat(earlier, shell, []string{"PATH=" + cmp.Or(strings.TrimSpace(string(recorded)), os.Getenv("PATH"))})
	}
	p.takeEnvironment(shell)
	p.text, err = p.Text()
	return p, err
}

func (p *installPlan) takeEnvironment(shell []string) {
	p.path = lastingPath(unitfile.Getenv(shell, "PATH"))
	p.Env = []string{"HOME=" + p.HomeDir, "USER=" + p.Username, "LOGNAME=" + p.Username, "PATH=" + p.path, "CLAWSUP_HOME=" + p.home.Dir}
	if p.Profile != "" {
		p.Argv = append(p.Argv, "--profile", p.Profile)
		p.Env = append(p.Env, "OPENCLAW_PROFILE="+p.Profile) // for the commands that jobs run
	}
	for _, name := range carriedVariables() {
		switch value := unitfile.Getenv(shell, name); {
		case strings.HasSuffix(strings.ToUpper(name), "_PROXY") && strings.Contains(value, "@"):
			p.notes = append(p.notes, name+" has a password, so it was left out of the service file, which others can read")
		case value != "":
			p.Env = append(p.Env, name+"="+value)
		}
	}
}

// lastingPath keeps the entries of path that mean the same outside this shell, and adds the system's.
func lastingPath(path string) string {
	var dirs []string
	for _, dir := range filepath.SplitList(path + ":/usr/local/bin:" + unitfile.LaunchdPath) {
		if strings.Contains(dir, "/fnm_multishells/") { // a link that lasts as long as one shell
			dir, _ = filepath.EvalSymlinks(dir)
		}
		if filepath.IsAbs(dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, ":")
}

// ownProgram prefers the path that we were called by: a package manager keeps its link when it moves the file.
func ownProgram() (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find this program's own file: %w", err)
	}
	called, err := exec.LookPath(os.Args[0])
	if err == nil {
		called, err = filepath.Abs(called)
	}
	if err == nil && resolved(called) == resolved(program) && !isTemporary(called) {
		return called, nil
	}
	return program, nil
}

func resolved(path string) string {
	target, _ := filepath.EvalSymlinks(path)
	return cmp.Or(target, path)
}

func isTemporary(path string) bool {
	return regexp.MustCompile(`^(/private)?(/tmp|/var/tmp|/var/folders|/dev/shm|/run/user)/`).MatchString(path)
}

// checkLasting refuses a program that will not be there after a reboot.
func checkLasting(program string, home config.Home) error {
	switch program = resolved(program); {
	case regexp.MustCompile(`/go-build\d+/|/[0-9a-f]{2}/[0-9a-f]{64}-d/`).MatchString(program):
		return errors.New("`go run` keeps its program only for a while; run `go install ./cmd/clawsup`, and use that")
	case isTemporary(program) && !isTemporary(home.Dir): // a home that is temporary too is a trial
		return fmt.Errorf("%s is in a temporary folder, which a reboot may empty; copy it to a place such as ~/.local/bin, and run it from there", program)
	}
	return nil
}

func (p *installPlan) prepareHome() error {
	if err := p.home.Create(); err != nil {
		return err
	}
	err := os.MkdirAll(p.home.Logs(), 0o700) // launchd starts no job whose log has no folder
	if err == nil {
		err = renameio.WriteFile(p.home.PathFile(), []byte(p.path+"\n"), 0o600, renameio.WithTempDir(p.home.Dir))
	}
	if err != nil {
		return fmt.Errorf("cannot prepare clawsup's home: %w", err)
	}
	return nil
}

// warnings are those for a service that has env, and watches the gateway's service of that name.
func (p *installPlan) warnings(env []string, gatewayService string) []string {
	warnings := p.notes
	for _, name := range slices.Compact(slices.Sorted(slices.Values(p.cfg.Variables))) {
		if unitfile.Getenv(env, name) == "" {
			warnings = append(warnings, fmt.Sprintf("config.toml takes a secret from the variable %s, which the service does not have; put the secret in a file, and use the key's _file form", name))
		}
	}
	if runtime.GOOS == "linux" && (!p.System || strings.HasPrefix(gatewayService, "systemd user")) {
		if lingers, err := (probes.Environment{}).Lingers(p.Username); err == nil && !lingers {
			warnings = append(warnings, fmt.Sprintf("lingering is off, so this user's services stop at logout and do not start at boot; run `sudo loginctl enable-linger %s`", p.Username))
		}
	}
	return warnings
}
