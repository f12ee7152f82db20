package doctor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/unitfile"
)

// keyJobPath is the key of a location where a job sets its own PATH.
const keyJobPath = "env.PATH"

// recordedPath is the PATH that `clawsup install` recorded for jobs, if any.
func (c *checker) recordedPath() string {
	data, _ := c.files.ReadFile(c.Home.PathFile())
	return strings.TrimSpace(string(data))
}

// joinPaths joins search paths, with each folder once.
func joinPaths(paths ...string) string {
	var dirs []string
	for dir := range strings.SplitSeq(strings.Join(paths, ":"), ":") {
		if dir != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, ":")
}

// checkConfigured checks the commands in clawsup's config, in the environment of the daemon's service.
func (c *checker) checkConfigured(services []*service) {
	cfg, file, home := c.Config, c.Home.ConfigFile(), c.Account.HomeDir
	daemon := []string{"HOME=" + home, "PATH=" + cmp.Or(c.recordedPath(), c.Path)}
	if i := slices.IndexFunc(services, (*service).isOwnDaemon); i >= 0 {
		daemon = services[i].env
	}
	newService := func(subject string) *service {
		return &service{checker: c, subject: subject, file: file, launcher: byClawsup, home: home, env: slices.Clone(daemon), dir: home}
	}
	gateway := newService("gateway")
	gateway.trace(gateway.atKey("gateway.run"), cfg.Gateway.Run, "")
	gateway.trace(gateway.atKey("gateway.restart"), cfg.Gateway.Restart, "")
	gateway.trace(gateway.atKey("gateway.validate"), cfg.Gateway.Validate, "")
	for _, channel := range cfg.Notify {
		newService(channel.Name).trace(location{file: file, key: "notify.command"}, channel.Command, "")
	}
	for _, job := range cfg.Jobs {
		s := newService(job.Name)
		s.env = append(s.env, "PATH="+joinPaths(unitfile.Getenv(daemon, "PATH"), c.recordedPath()))
		for name, value := range job.Env {
			s.env = append(s.env, name+"="+value)
		}
		if job.Env["PATH"] != "" {
			s.pathAt = s.atKey(keyJobPath)
		}
		if job.Dir != "" {
			s.dir = job.Dir
		} else if job.Schedule == "" || job.External {
			s.dir = "" // its caller's
		}
		s.checkWorkDir(s.atKey("job.dir"), job.Dir)
		s.trace(s.atKey("job.command"), job.Command, "")
		s.trace(s.atKey("job.expect.check"), job.Expect.Check, "")
	}
	c.checkChannels()
}

// isOwnDaemon reports whether s runs the daemon of this profile.
func (s *service) isOwnDaemon() bool {
	name := strings.TrimSuffix(strings.TrimSuffix(s.subject, ".service"), ".plist")
	if s.Home.Profile != "" {
		return s.isClawsup && strings.Contains(name, s.Home.Profile)
	}
	return s.isClawsup && !strings.HasPrefix(name, "clawsup-") && (!strings.HasPrefix(name, "dev.clawsup.") || name == "dev.clawsup.agent")
}

func (c *checker) checkChannels() {
	cfg := c.Config
	independent := slices.ContainsFunc(cfg.Notify, func(n config.Notify) bool { return n.Kind != config.NotifyGateway })
	if independent || c.OwnerBot || cfg.Gateway.Kind == config.KindNone && len(cfg.Jobs) == 0 {
		return
	}
	message := "Every alert goes through the gateway, so nobody is told while the gateway is down."
	if cfg.Gateway.Kind != config.KindOpenClaw {
		message = "No channel is configured, so alerts reach nobody."
	}
	c.add(finding.NoIndependentChannel, "notify", location{file: c.Home.ConfigFile()}, message,
		"Add a channel to that file, then run `clawsup notify test`:\n"+
			"[[notify]]\nkind = \"ntfy\"\nurl = \"https://ntfy.sh/A-TOPIC-THAT-ONLY-YOU-KNOW\"")
}
