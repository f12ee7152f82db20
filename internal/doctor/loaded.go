package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/unitfile"
)

// crashLoop is the number of starts from which a service that is down again counts as crashing.
const crashLoop = 3

// loadState is what the manager says of a service.
type loadState struct {
	known bool
	pid   int
	off   bool // it is not running, and will not be started
}

// systemd is what one systemd manager says of itself. It is zero when the manager cannot be asked.
type systemd struct {
	env, unitPath []string
}

func (e *exam) systemctl(ctx context.Context, system bool, args ...string) (string, error) {
	scope := "--user"
	if system {
		scope = "--system"
	}
	return e.Query(ctx, append([]string{"systemctl", scope}, args...)...)
}

func (e *exam) systemd(ctx context.Context, system bool) *systemd {
	if e.systemds[system] == nil {
		m := &systemd{}
		if env, err := e.systemctl(ctx, system, "show-environment"); err == nil {
			path, _ := e.systemctl(ctx, system, "show", "--property=UnitPath", "--value") // without it, drop-ins are sought beside the unit
			m.env, m.unitPath = listed(env), listed(path)
		}
		e.systemds[system] = m
	}
	return e.systemds[system]
}

// listed reads a list as systemctl quotes it. What cannot be read is empty.
func listed(list string) []string {
	words, _ := shell.Fields(list, func(string) string { return "" })
	return words
}

// checkLoaded compares the files with what their managers have loaded.
func (e *exam) checkLoaded(ctx context.Context, services []*service) {
	units := map[bool][]*service{}
	for _, s := range services {
		if s.plist != nil {
			e.checkJob(ctx, s)
		} else if !strings.Contains(s.subject, "@.") {
			units[s.system] = append(units[s.system], s)
		}
	}
	for system, group := range units {
		args := []string{"show", "--property=Id,LoadState,ActiveState,SubState,UnitFileState,NeedDaemonReload,DropInPaths,MainPID,NRestarts,Result,ExecMainStatus,TriggeredBy", "--"}
		for _, s := range group {
			args = append(args, s.subject)
		}
		output, err := e.systemctl(ctx, system, args...)
		if err != nil {
			e.unknown("systemd", "what is loaded", err)
			continue
		}
		for block := range strings.SplitSeq(output, "\n\n") {
			shown := strings.Split(block, "\n")
			if i := slices.IndexFunc(group, func(s *service) bool { return s.subject == unitfile.Getenv(shown, "Id") }); i >= 0 {
				e.checkShown(group[i], func(key string) string { return unitfile.Getenv(shown, key) })
			}
		}
	}
	// A rival that is turned off is no rival.
	e.findings = slices.DeleteFunc(e.findings, func(f *record.Finding) bool {
		return f.Code == string(finding.RivalSupervisor) && slices.ContainsFunc(services, func(s *service) bool { return s.subject == f.Subject && s.loaded.off })
	})
}

// checkShown judges one unit by the properties that `systemctl show` gives.
func (e *exam) checkShown(s *service, shown func(key string) string) {
	active, enabled := shown("ActiveState"), shown("UnitFileState")
	s.loaded.known = true
	s.loaded.pid, _ = strconv.Atoi(shown("MainPID"))
	s.loaded.off = active == "inactive" && !strings.HasPrefix(enabled, "enabled") && shown("TriggeredBy") == ""
	name := quote(s.subject)
	var dropIns []string
	for _, setting := range s.unit.Settings {
		if setting.File != s.file && !slices.Contains(listed(shown("DropInPaths")), setting.File) {
			dropIns = append(dropIns, setting.File) // systemd does not notice one in a new folder
		}
	}
	switch load := shown("LoadState"); {
	case load != "loaded":
		e.notLoaded(s, "systemd has not loaded it: it is "+load+".", fmt.Sprintf("%[1]s daemon-reload; %[1]s status %[2]s", s.systemctl(), name))
		return
	case shown("NeedDaemonReload") == "yes" || len(dropIns) > 0:
		e.stale(s, "Its files have changed since systemd read them.")
	}
	enable := s.systemctl() + " enable --now " + name
	switch {
	case s.unit.Type() == "timer" && active != "active":
		e.notLoaded(s, "The timer is not started, so it never fires.", enable)
	case enabled == "disabled" && (s.unit.Type() == "timer" || s.supervised || s.isClawsup):
		e.notLoaded(s, "It is not enabled, so it will not start at boot.", enable).Severity = record.SeverityWarning
	}
	restarts, _ := strconv.Atoi(shown("NRestarts"))
	logs := "journalctl --user-unit " + name + " -n 50"
	if s.system {
		logs = "sudo journalctl -u " + name + " -n 50"
	}
	switch ending := fmt.Sprintf("%s, status %s", shown("Result"), shown("ExecMainStatus")); {
	case active == "failed":
		e.failing(s, "It has failed ("+ending+").", logs)
	case shown("SubState") == "auto-restart" && restarts >= crashLoop && shown("Result") != "success":
		e.failing(s, fmt.Sprintf("It is down after %d restarts (%s): a crash loop.", restarts, ending), logs)
	}
}

// checkJob compares a plist with the job that launchd has loaded.
func (e *exam) checkJob(ctx context.Context, s *service) {
	p := s.plist
	target := "gui/" + e.Account.Uid + "/" + p.Label
	if s.system {
		target = "system/" + p.Label
	}
	output, askErr := e.Query(ctx, "launchctl", "print", target)
	job, err := unitfile.ParsePrint(output)
	launchctl, domain := s.launchctl()
	switch {
	case errors.Is(err, unitfile.ErrNotLoaded):
		if s.loaded.off = true; !p.Disabled || s.supervised {
			f := e.notLoaded(s, "launchd has not loaded it, so it never runs.", fmt.Sprintf("%s bootstrap %s %s", launchctl, domain, quote(s.file)))
			if !s.supervised && !s.isClawsup {
				f.Severity = s.stake()
			}
		}
		return
	case err != nil:
		e.unknown("launchd", "what is loaded", cmp.Or(askErr, err))
		return
	}
	s.loaded = loadState{known: true, pid: job.PID}
	if job.SpawnType == "background" && !strings.EqualFold(p.ProcessType, "background") {
		e.background(s, "launchd has it loaded under the background policy", "Load it again:\n"+s.reload())
	}
	if differs := differences(p, job); differs != nil {
		e.stale(s, "launchd runs it with another "+strings.Join(differs, " and ")+" than the file has.")
	}
	logs := "launchctl print " + quote(target)
	if paths := p.LogPaths(); len(paths) > 0 && !job.SpawnFailed {
		logs = "tail -n 50 " + quote(paths[0])
	}
	ending := job.LastSignal
	if job.LastExit != nil && *job.LastExit != 0 {
		ending = fmt.Sprint("exit ", *job.LastExit)
	}
	switch {
	case job.PID != 0:
	case job.SpawnFailed:
		e.failing(s, "launchd cannot start its program. The exit code is launchd's own.", logs)
	case ending != "" && job.KeepAlive && job.Runs >= crashLoop:
		e.failing(s, fmt.Sprintf("It is down after %d runs (%s): a crash loop.", job.Runs, ending), logs)
	case ending != "":
		e.failing(s, "Its last run ended with "+ending+".", logs).Severity = s.stake()
	}
}

// differences names the keys in which a loaded job is not its plist.
func differences(p *unitfile.Plist, job unitfile.Job) []string {
	var keys []string
	note := func(key string, differs bool) {
		if differs && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	// launchctl prints one item to a line, so a line break cannot be compared.
	oneLine := !strings.Contains(strings.Join(p.ProgramArguments, ""), "\n")
	note("ProgramArguments", oneLine && len(p.ProgramArguments) > 0 && len(job.Arguments) > 0 && !slices.Equal(p.ProgramArguments, job.Arguments))
	for name, text := range p.EnvironmentVariables {
		note("EnvironmentVariables", text.Valid && len(job.Env) > 0 && !strings.Contains(text.Value, "\n") && unitfile.Getenv(job.Env, name) != text.Value)
	}
	note("WorkingDirectory", p.WorkingDirectory != job.Dir)
	note("StandardOutPath", p.StandardOutPath != job.StdoutPath)
	note("ProcessType", job.SpawnType != "" && slices.Contains([]string{"Interactive", "Background"}, p.ProcessType) && !strings.EqualFold(p.ProcessType, job.SpawnType))
	return keys
}

func (e *exam) notLoaded(s *service, message, command string) *record.Finding {
	f := e.add(finding.NotLoaded, s.subject, s.key(""), message, "If it is meant to run:\n"+command)
	if !s.isVital() {
		f.Severity = record.SeverityWarning
	}
	return f
}

func (e *exam) stale(s *service, message string) {
	e.add(finding.Stale, s.subject, s.key(""), message, "Load it again:\n"+s.reload())
}

func (e *exam) failing(s *service, message, logs string) *record.Finding {
	f := e.add(finding.ServiceFailing, s.subject, s.key(""), message, "See why:\n"+logs)
	if !s.isVital() {
		f.Severity = record.SeverityWarning
	}
	return f
}
