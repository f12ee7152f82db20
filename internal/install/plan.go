package install

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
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

// plan is all that `clawsup install` will write.
type plan struct {
	service.Installation
	account
	cfg   *config.Config
	text  string   // the service file
	path  string   // the PATH for jobs
	notes []string // warnings found while planning
}

// newPlan works out the service for this shell and account. It writes nothing.
func newPlan(ctx context.Context, home config.Home, system bool) (*plan, error) {
	owner, err := findAccount(home, system)
	if err != nil {
		return nil, err
	}
	p := &plan{account: owner}
	var savedPath []byte
	err = owner.asOwner(func() (err error) {
		savedPath, _ = os.ReadFile(p.home.PathFile()) // there is none before the first install
		p.cfg, err = config.Check(p.home.ConfigFile())
		return err
	})
	if err != nil {
		return nil, err
	}
	program, err := programPath()
	if err != nil {
		return nil, err
	}
	p.Installation = service.Installation{
		Profile: p.home.Profile, System: system, User: owner.Username, Dir: owner.HomeDir, Argv: []string{program, "daemon"},
		LogFile: filepath.Join(p.home.LogsDir(), "service.log"), StopTimeout: p.cfg.Gateway.StopTimeout.Duration,
	}
	var earlier []string
	if launch, err := p.Driver().Launch(ctx); err == nil {
		earlier = launch.Env
	}
	if old := unitfile.Getenv(earlier, "CLAWSUP_HOME"); old != "" && old != p.home.Dir {
		p.notes = append(p.notes, fmt.Sprintf("the service moves here from the home %s; to run both, give one a --profile", old))
	}
	shell := os.Environ()
	if owner.sudo || openclaw.CalledByAgent(shell) {
		// This is not the owner's shell, so what an earlier install took from that stays.
		shell = slices.Concat(earlier, shell, []string{"PATH=" + cmp.Or(strings.TrimSpace(string(savedPath)), os.Getenv("PATH"))})
	}
	p.setEnvironment(shell)
	p.text, err = p.Text()
	return p, err
}

// setEnvironment gives the service its profile, and the variables that it takes from the shell.
func (p *plan) setEnvironment(shell []string) {
	p.path = servicePath(unitfile.Getenv(shell, "PATH"))
	p.Env = []string{"HOME=" + p.HomeDir, "USER=" + p.Username, "LOGNAME=" + p.Username, "PATH=" + p.path, "CLAWSUP_HOME=" + p.home.Dir}
	if p.Profile != "" {
		p.Argv = append(p.Argv, "--profile", p.Profile)
		p.Env = append(p.Env, "OPENCLAW_PROFILE="+p.Profile) // for the commands that jobs run
	}
	// These say where the gateway is and how to reach the network. The service gets them as the shell has them.
	for _, name := range []string{
		"OPENCLAW_HOME", "OPENCLAW_STATE_DIR", "OPENCLAW_CONFIG_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR",
		"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy",
	} {
		switch value := unitfile.Getenv(shell, name); {
		case strings.HasSuffix(strings.ToUpper(name), "_PROXY") && strings.Contains(value, "@"):
			p.notes = append(p.notes, name+" has a password, so it was left out of the service file, which others can read")
		case value != "":
			p.Env = append(p.Env, name+"="+value)
		}
	}
}

// servicePath keeps the entries of path that mean the same outside this shell, and adds the system's.
func servicePath(path string) string {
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

func (p *plan) prepareHome() error {
	if err := p.home.Create(); err != nil {
		return err
	}
	err := os.MkdirAll(p.home.LogsDir(), 0o700) // launchd starts no job whose log has no folder
	if err == nil {
		err = renameio.WriteFile(p.home.PathFile(), []byte(p.path+"\n"), 0o600, renameio.WithTempDir(p.home.Dir))
	}
	if err != nil {
		return fmt.Errorf("cannot prepare clawsup's home: %w", err)
	}
	return nil
}

// warnings says what will not work in a service with the variables env. gatewayService describes the gateway's service, if known.
func (p *plan) warnings(env []string, gatewayService string) []string {
	warnings := p.notes
	for _, name := range slices.Compact(slices.Sorted(slices.Values(p.cfg.SecretVariables))) {
		if unitfile.Getenv(env, name) == "" {
			warnings = append(warnings, fmt.Sprintf("config.toml takes a secret from the variable %s, which the service does not have; "+
				"put the secret in a file, and use the key's _file form", name))
		}
	}
	if runtime.GOOS == "linux" && (!p.System || strings.HasPrefix(gatewayService, "systemd user")) {
		if lingers, err := (probes.Environment{}).Lingers(p.Username); err == nil && !lingers {
			warnings = append(warnings, fmt.Sprintf("lingering is off, so this user's services stop at logout and do not start at boot; "+
				"run `sudo loginctl enable-linger %s`", p.Username))
		}
	}
	return warnings
}
