package doctor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/unitfile"
)

// keyJobPath is the key of a place where a job sets its own PATH.
const keyJobPath = "env.PATH"

// recordedPath is the PATH that `clawsup install` recorded for jobs, if any.
func (e *exam) recordedPath() string {
	data, _ := e.files.ReadFile(e.Home.PathFile())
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
func (e *exam) checkConfigured(services []*service) {
	cfg, file := e.Config, e.Home.ConfigFile()
	daemon := []string{"HOME=" + e.Account.HomeDir, "PATH=" + cmp.Or(e.recordedPath(), e.Path)}
	if i := slices.IndexFunc(services, e.isOwnDaemon); i >= 0 {
		daemon = services[i].env
	}
	newService := func(subject string) *service {
		return &service{subject: subject, file: file, starter: byClawsup, home: e.Account.HomeDir, env: slices.Clone(daemon), dir: e.Account.HomeDir}
	}
	for key, command := range map[string]config.Command{"gateway.run": cfg.Gateway.Run, "gateway.restart": cfg.Gateway.Restart, "gateway.validate": cfg.Gateway.Validate} {
		e.follow(newService("gateway"), place{file: file, key: key}, command, "")
	}
	for _, channel := range cfg.Notify {
		e.follow(newService(channel.Name), place{file: file, key: "notify.command"}, channel.Command, "")
	}
	for _, job := range cfg.Jobs {
		s := newService(job.Name)
		s.env = append(s.env, "PATH="+joinPaths(unitfile.Getenv(daemon, "PATH"), e.recordedPath()))
		for name, value := range job.Env {
			s.env = append(s.env, name+"="+value)
		}
		if job.Env["PATH"] != "" {
			s.pathAt = s.key(keyJobPath)
		}
		if job.Dir != "" {
			s.dir = job.Dir
		} else if job.Schedule == "" || job.External {
			s.dir = "" // its caller's
		}
		e.checkWorkDir(s, s.key("job.dir"), job.Dir)
		e.follow(s, s.key("job.command"), job.Command, "")
		e.follow(s, s.key("job.expect.check"), job.Expect.Check, "")
	}
	e.checkChannels()
}

// isOwnDaemon reports whether s runs the daemon of this profile.
func (e *exam) isOwnDaemon(s *service) bool {
	name := strings.TrimSuffix(strings.TrimSuffix(s.subject, ".service"), ".plist")
	if e.Home.Profile != "" {
		return s.isClawsup && strings.Contains(name, e.Home.Profile)
	}
	return s.isClawsup && !strings.HasPrefix(name, "clawsup-") && (!strings.HasPrefix(name, "dev.clawsup.") || name == "dev.clawsup.agent")
}

func (e *exam) checkChannels() {
	cfg := e.Config
	independent := slices.ContainsFunc(cfg.Notify, func(n config.Notify) bool { return n.Kind != config.NotifyGateway })
	if independent || e.OwnerBot || cfg.Gateway.Kind == config.KindNone && len(cfg.Jobs) == 0 {
		return
	}
	message := "Every alert goes through the gateway, so nobody is told while the gateway is down."
	if cfg.Gateway.Kind != config.KindOpenClaw {
		message = "No channel is configured, so alerts reach nobody."
	}
	e.add(finding.NoIndependentChannel, "notify", place{file: e.Home.ConfigFile()}, message,
		"Add a channel to that file, then run `clawsup notify test`:\n[[notify]]\nkind = \"ntfy\"\nurl = \"https://ntfy.sh/A-TOPIC-THAT-ONLY-YOU-KNOW\"")
}
