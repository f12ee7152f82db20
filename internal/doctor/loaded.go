package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/unitfile"
)

// crashLoopStarts is the number of starts from which a service that is down again counts as crashing.
const crashLoopStarts = 3

// loadState is what the manager says of a service.
type loadState struct {
	known bool
	pid   int
	off   bool // it is not running, and will not be started
}

// systemdInfo is what one systemd manager says of itself. It is zero when the manager cannot be asked.
type systemdInfo struct {
	env, unitPath []string
}

func (c *checker) querySystemctl(ctx context.Context, system bool, args ...string) (string, error) {
	scope := "--user"
	if system {
		scope = "--system"
	}
	return c.Query(ctx, append([]string{"systemctl", scope}, args...)...)
}

func (c *checker) systemdInfo(ctx context.Context, system bool) *systemdInfo {
	if c.systemdInfos[system] == nil {
		m := &systemdInfo{}
		if env, err := c.querySystemctl(ctx, system, "show-environment"); err == nil {
			// Without the unit path, drop-ins are sought beside the unit.
			path, _ := c.querySystemctl(ctx, system, "show", "--property=UnitPath", "--value")
			m.env, _ = unitfile.SplitSystemctlList(env)
			m.unitPath, _ = unitfile.SplitSystemctlList(path)
		}
		c.systemdInfos[system] = m
	}
	return c.systemdInfos[system]
}

// checkLoaded compares the files with what their managers have loaded.
func (c *checker) checkLoaded(ctx context.Context, services []*service) {
	units := map[bool][]*service{}
	for _, s := range services {
		if s.plist != nil {
			s.checkLoadedJob(ctx)
		} else if !strings.Contains(s.subject, "@.") {
			units[s.system] = append(units[s.system], s)
		}
	}
	for system, group := range units {
		args := []string{"show", "--property=Id,LoadState,ActiveState,SubState,UnitFileState,NeedDaemonReload,DropInPaths," +
			"MainPID,NRestarts,Result,ExecMainStatus,TriggeredBy", "--"}
		for _, s := range group {
			args = append(args, s.subject)
		}
		output, err := c.querySystemctl(ctx, system, args...)
		if err != nil {
			c.reportUnknown("systemd", "what is loaded", err)
			continue
		}
		for block := range strings.SplitSeq(output, "\n\n") {
			shown := strings.Split(block, "\n")
			if i := slices.IndexFunc(group, func(s *service) bool { return s.subject == unitfile.Getenv(shown, "Id") }); i >= 0 {
				group[i].checkLoadedUnit(func(key string) string { return unitfile.Getenv(shown, key) })
			}
		}
	}
	// A rival that is turned off is no rival.
	c.findings = slices.DeleteFunc(c.findings, func(f *record.Finding) bool {
		isOff := func(s *service) bool { return s.subject == f.Subject && s.loaded.off }
		return f.Code == string(finding.RivalSupervisor) && slices.ContainsFunc(services, isOff)
	})
}

// checkLoadedUnit judges one unit by the properties that `systemctl show` gives.
func (s *service) checkLoadedUnit(shown func(key string) string) {
	active, enabled := shown("ActiveState"), shown("UnitFileState")
	s.loaded.known = true
	s.loaded.pid, _ = strconv.Atoi(shown("MainPID"))
	s.loaded.off = active == "inactive" && !strings.HasPrefix(enabled, "enabled") && shown("TriggeredBy") == ""
	name := prose.ShellQuote(s.subject)
	if load := shown("LoadState"); load != "loaded" {
		s.reportNotLoaded("systemd has not loaded it: it is "+load+".",
			fmt.Sprintf("%[1]s daemon-reload; %[1]s status %[2]s", s.systemctl(), name))
		return
	}
	// systemd does not notice a drop-in in a new folder.
	loadedFiles, _ := unitfile.SplitSystemctlList(shown("DropInPaths"))
	loadedFiles = append(loadedFiles, s.file)
	notLoaded := func(setting unitfile.Setting) bool { return !slices.Contains(loadedFiles, setting.File) }
	if shown("NeedDaemonReload") == "yes" || slices.ContainsFunc(s.unit.Settings, notLoaded) {
		s.reportStale("Its files have changed since systemd read them.")
	}
	enable := s.systemctl() + " enable --now " + name
	switch {
	case s.unit.Type() == "timer" && active != "active":
		s.reportNotLoaded("The timer is not started, so it never fires.", enable)
	case enabled == "disabled" && (s.unit.Type() == "timer" || s.supervised || s.isClawsup):
		s.reportNotLoaded("It is not enabled, so it will not start at boot.", enable).Severity = record.SeverityWarning
	}
	restarts, _ := strconv.Atoi(shown("NRestarts"))
	logs := "journalctl --user-unit " + name + " -n 50"
	if s.system {
		logs = "sudo journalctl -u " + name + " -n 50"
	}
	switch ending := fmt.Sprintf("%s, status %s", shown("Result"), shown("ExecMainStatus")); {
	case active == "failed":
		s.reportFailing("It has failed ("+ending+").", logs)
	case shown("SubState") == "auto-restart" && restarts >= crashLoopStarts && shown("Result") != "success":
		s.reportFailing(fmt.Sprintf("It is down after %d restarts (%s): a crash loop.", restarts, ending), logs)
	}
}

// checkLoadedJob compares a plist with the job that launchd has loaded.
func (s *service) checkLoadedJob(ctx context.Context) {
	p := s.plist
	target := "gui/" + s.Account.Uid + "/" + p.Label
	if s.system {
		target = "system/" + p.Label
	}
	output, queryErr := s.Query(ctx, "launchctl", "print", target)
	job, err := unitfile.ParseLaunchctlPrint(output)
	switch {
	case errors.Is(err, unitfile.ErrNotLoaded):
		s.loaded.off = true
		if !p.Disabled || s.supervised {
			launchctl, domain := s.launchctl()
			load := fmt.Sprintf("%s bootstrap %s %s", launchctl, domain, prose.ShellQuote(s.file))
			s.reportNotLoaded("launchd has not loaded it, so it never runs.", load).
				lowerIf(!s.supervised && !s.isClawsup, s.advisorySeverity())
		}
		return
	case err != nil:
		s.reportUnknown("launchd", "what is loaded", cmp.Or(queryErr, err))
		return
	}
	s.loaded = loadState{known: true, pid: job.PID}
	if job.SpawnType == "background" && !strings.EqualFold(p.ProcessType, "background") {
		s.reportBackground("launchd has it loaded under the background policy", "Load it again:\n"+s.reloadCommand())
	}
	if differs := changedKeys(p, job); differs != nil {
		s.reportStale("launchd runs it with another " + strings.Join(differs, " and ") + " than the file has.")
	}
	logs := "launchctl print " + prose.ShellQuote(target)
	if paths := p.LogPaths(); len(paths) > 0 && !job.SpawnFailed {
		logs = "tail -n 50 " + prose.ShellQuote(paths[0])
	}
	ending := job.LastSignal
	if job.LastExit != nil && *job.LastExit != 0 {
		ending = fmt.Sprint("exit ", *job.LastExit)
	}
	switch {
	case job.PID != 0:
	case job.SpawnFailed:
		s.reportFailing("launchd cannot start its program. The exit code is launchd's own.", logs)
	case ending != "" && job.KeepAlive && job.Runs >= crashLoopStarts:
		s.reportFailing(fmt.Sprintf("It is down after %d runs (%s): a crash loop.", job.Runs, ending), logs)
	case ending != "":
		s.reportFailing("Its last run ended with "+ending+".", logs).Severity = s.advisorySeverity()
	}
}

// changedKeys names the keys in which a loaded job differs from its plist.
func changedKeys(p *unitfile.Plist, job unitfile.Job) []string {
	var keys []string
	note := func(key string, differs bool) {
		if differs && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	// launchctl prints one item to a line, so a line break cannot be compared.
	canCompare := len(p.ProgramArguments) > 0 && !strings.Contains(strings.Join(p.ProgramArguments, ""), "\n")
	note("ProgramArguments", canCompare && len(job.Arguments) > 0 && !slices.Equal(p.ProgramArguments, job.Arguments))
	for name, text := range p.EnvironmentVariables {
		canCompare := text.Valid && len(job.Env) > 0 && !strings.Contains(text.Value, "\n")
		note("EnvironmentVariables", canCompare && unitfile.Getenv(job.Env, name) != text.Value)
	}
	note("WorkingDirectory", p.WorkingDirectory != job.Dir)
	note("StandardOutPath", p.StandardOutPath != job.StdoutPath)
	isDefinite := p.ProcessType == "Interactive" || p.ProcessType == "Background"
	note("ProcessType", isDefinite && job.SpawnType != "" && !strings.EqualFold(p.ProcessType, job.SpawnType))
	return keys
}

func (s *service) reportNotLoaded(message, command string) reported {
	fix := "If it is meant to run:\n" + command
	return s.report(finding.NotLoaded, s.atFile(), message, fix).lowerIf(!s.mustStayUp(), record.SeverityWarning)
}

func (s *service) reportStale(message string) {
	s.report(finding.LoadedDiffers, s.atFile(), message, "Load it again:\n"+s.reloadCommand())
}

func (s *service) reportFailing(message, logs string) reported {
	return s.report(finding.ServiceFailing, s.atFile(), message, "See why:\n"+logs).lowerIf(!s.mustStayUp(), record.SeverityWarning)
}
