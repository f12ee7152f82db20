package doctor

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/unitfile"
)

// OpenClaw drains for the stop timeout less a reserve, and wants fullStop in all.
const (
	fullStop     = 330 * time.Second
	stopReserve  = 15 * time.Second
	standardStop = 90 * time.Second // systemd's default
)

// checkUnit reads and checks one unit. It returns nil if the file is unreadable or masked.
func (e *exam) checkUnit(s *service, m unitfile.Manager, dropInDirs []string) *service {
	u, err := m.ReadUnit(s.subject, s.file, m.DropIns(s.subject, dropInDirs))
	if err == nil {
		err = u.Check()
	}
	if errors.Is(err, unitfile.ErrEmpty) && e.scanning {
		return nil
	}
	if err != nil {
		e.unreadable(s, err)
		return nil
	}
	s.unit = u
	for _, setting := range u.Settings {
		if setting.Section != "Unit" && setting.Key != "Environment" && u.Last(setting.Section, setting.Key).Value != "" {
			e.checkPlaceholders(s, placeOf(setting), strings.Fields(setting.Value)...)
		}
	}
	e.checkMisplaced(s)
	switch u.Type() {
	case "timer":
		e.checkTimer(s)
	case "service":
		e.checkUnitStart(s)
		e.checkUnitStop(s)
		e.checkUnitPolicy(s)
		e.checkRole(s, placeOf(s.setting("ExecStart")))
	}
	return s
}

func (e *exam) checkMisplaced(s *service) {
	for _, key := range []string{"StartLimitIntervalSec", "After", "Wants", "Requires", "OnFailure"} {
		if setting := s.setting(key); setting.Value != "" && s.unit.Last("Unit", key).Value == "" {
			e.add(finding.SettingIgnored, s.subject, placeOf(setting),
				key+" is ignored under [Service]: it belongs under [Unit].", s.set("Unit", key+"="+setting.Value))
		}
	}
	for _, setting := range s.unit.WrongCase() {
		e.add(finding.SettingIgnored, s.subject, placeOf(setting),
			fmt.Sprintf("systemd ignores %s under [%s], because letter case matters.", setting.Key, setting.Section),
			"Spell the section and the key as `man systemd.directives` does.")
	}
}

func (e *exam) checkTimer(s *service) {
	persistent := s.unit.Last("Timer", "Persistent")
	if s.unit.Last("Timer", "OnCalendar").Value != "" && !slices.Contains([]string{"1", "yes", "y", "true", "t", "on"}, strings.ToLower(persistent.Value)) {
		e.add(finding.TimerNotPersistent, s.subject, placeOf(persistent),
			"Without Persistent=true, a run that falls due while the machine is off is skipped.", s.set("Timer", "Persistent=true"))
	}
}

// checkUnitStart checks all that must be in place for the commands to start.
func (e *exam) checkUnitStart(s *service) {
	u := s.unit
	env, envErr := u.Environment()
	dir, optional, _ := u.Dir() // Check has passed
	s.env, s.dir, s.pathAt = env, dir, placeOf(u.Origin("PATH"))
	if u.User() != "" {
		s.home = s.homeVariable()
	}
	for _, setting := range u.List("Service", "Environment") {
		entries, err := u.Assignments(setting)
		if err != nil {
			e.add(finding.SettingIgnored, s.subject, placeOf(setting), fmt.Sprintf("systemd ignores part of this line: %v.", err),
				"Write each assignment on a line of its own:\nEnvironment=\"KEY=a value\"")
		}
		e.checkVariables(s, placeOf(setting), entries)
	}
	starts, _ := u.Commands("ExecStart")
	named := []string{s.homeVariable(), dir}
	for _, c := range starts {
		named = append(named, c.Argv(env)...)
	}
	s.elsewhere = e.fromElsewhere(s, named)
	if strings.HasSuffix(s.subject, "@.service") || s.setting("RootDirectory").Value+s.setting("RootImage").Value != "" {
		return // its paths depend on the instance, or on a root of its own
	}
	if envErr != nil {
		s.env = append(s.env, "PATH="+unknown, "USER="+unknown)
	}
	e.checkUnitFiles(s, envErr, dir, optional)
	for _, key := range unitfile.ExecKeys() {
		commands, _ := u.Commands(key)
		for _, c := range commands {
			argv := c.Argv(env)
			e.checkArguments(s, placeOf(c.Setting), append([]string{c.Program}, c.Args...))
			if key == "ExecStart" {
				s.absorb(e.follow(s, placeOf(c.Setting), argv, u.SearchPath()))
			} else if !c.Optional {
				e.follow(s, placeOf(c.Setting), argv, u.SearchPath())
			}
		}
	}
}

func (e *exam) checkUnitFiles(s *service, envErr error, dir string, optional bool) {
	if home := homeIn(s.homeVariable()); home != "" && placeholder.FindString(home+"/") == "" {
		e.checkHome(s, placeOf(s.unit.Origin("HOME")), home)
	}
	// A file that only root may read is not missing, and a command may make one.
	for _, setting := range s.unit.List("Service", "EnvironmentFile") {
		file, _ := s.unit.Expand(setting.Value)
		if envErr != nil && filepath.IsAbs(file) && len(e.files.Glob(file)) == 0 && e.missing(s, placeOf(setting), file) {
			e.add(finding.EnvFileMissing, s.subject, placeOf(setting), file+" does not exist, so the service will not start.",
				"Restore the file, or mark it as optional:\nEnvironmentFile=-"+setting.Value)
		}
		if file, names := s.unit.IgnoredVariables(setting); names != nil {
			e.add(finding.SettingIgnored, s.subject, place{file: file, key: setting.Key},
				fmt.Sprintf("systemd does not set %s, because it takes only plain KEY=value lines: no `export`, and no byte order mark.", strings.Join(names, ", ")),
				"Take those out:\nperl -pi -e '"+toLineFeeds+`; s/^(\xEF\xBB\xBF)?(\h*export\h+)?//mg' `+quote(file))
		}
	}
	if s.setting("StateDirectory").Value+s.setting("RuntimeDirectory").Value+s.setting("LogsDirectory").Value+s.setting("CacheDirectory").Value != "" {
		return // systemd makes folders for it
	}
	if !optional {
		e.checkWorkDir(s, placeOf(s.setting("WorkingDirectory")), dir)
	}
	for _, key := range []string{"StandardOutput", "StandardError"} {
		value, _ := s.unit.Expand(s.setting(key).Value)
		if mode, file, _ := strings.Cut(value, ":"); mode != "fd" && filepath.IsAbs(file) {
			e.checkLog(s, placeOf(s.setting(key)), file)
		}
	}
}

// checkUnitStop checks what happens when the service stops or exits.
func (e *exam) checkUnitStop(s *service) {
	mode, restart := s.setting("KillMode"), s.setting("Restart")
	if (mode.Value == "process" || mode.Value == "none") && !s.isClawsup {
		e.add(finding.KillMode, s.subject, placeOf(mode), fmt.Sprintf("With KillMode=%s, its children stay behind as orphans when it stops.", mode.Value),
			s.set("Service", "KillMode=mixed")).Severity = s.stake()
	}
	if s.isVital() && restart.Value != "always" && restart.Value != "on-success" {
		e.noRestart(s, placeOf(restart), s.set("Service", "Restart=always"))
	}
	if !s.isOpenClaw() {
		return
	}
	prevented := s.unit.List("Service", "RestartPreventExitStatus")
	guarded := slices.ContainsFunc(prevented, func(p unitfile.Setting) bool {
		return slices.ContainsFunc(strings.Fields(p.Value), func(status string) bool { return status == "78" || status == "CONFIG" })
	})
	if (restart.Value == "always" || restart.Value == "on-failure") && !guarded {
		e.add(finding.RestartsOnBadConfig, s.subject, placeOf(s.setting("RestartPreventExitStatus")),
			"The gateway exits 78 on a config that it cannot use, and systemd will keep starting it on that config.", s.set("Service", "RestartPreventExitStatus=78"))
	}
	if s.controls != "" || !drains(s.release) {
		return
	}
	if mode.Value == "" || mode.Value == "control-group" {
		e.add(finding.KillMode, s.subject, placeOf(mode),
			"KillMode=control-group signals the gateway's children at once, before it has drained.", s.set("Service", "KillMode=mixed"))
	}
	if timeout, setting := s.unit.StopTimeout(standardStop); timeout < fullStop {
		e.add(finding.StopTimeoutShort, s.subject, placeOf(setting),
			fmt.Sprintf("A stop timeout of %.0f s cuts the drain to %.0f s, and turns that are still running are lost.", timeout.Seconds(), max(0, timeout-stopReserve).Seconds()),
			s.set("Service", fmt.Sprintf("TimeoutStopSec=%.0f", fullStop.Seconds())))
	}
}

func (e *exam) checkUnitPolicy(s *service) {
	if nice, _ := strconv.Atoi(s.setting("Nice").Value); nice > 0 {
		e.lowPriority(s, placeOf(s.setting("Nice")), fmt.Sprintf("Nice=%d", nice), s.set("Service", "Nice=0"))
	}
	for key, normal := range map[string]string{"CPUSchedulingPolicy": "other", "IOSchedulingClass": "best-effort", "CPUWeight": "100"} {
		if setting := s.setting(key); setting.Value == "idle" {
			e.lowPriority(s, placeOf(setting), key+"=idle", s.set("Service", key+"="+normal))
		}
	}
	if quota := s.setting("CPUQuota"); quota.Value != "" && s.isVital() {
		e.add(finding.Throttled, s.subject, placeOf(quota),
			fmt.Sprintf("CPUQuota=%s is configured. Only the running service shows whether it is in force and bites.", quota.Value),
			s.set("Service", "CPUQuota=")).Severity = record.SeverityInfo
	}
}
