package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/unitfile"
)

// What OpenClaw's own plist has, in seconds. The first is launchd's default too.
const (
	standardThrottle = 10
	standardExit     = 20
)

// shortestThrottle is the least pause between starts that is no fault.
const shortestThrottle = 3

// checkPlist reads and checks one launchd job. It returns nil if the file is unreadable.
func (e *exam) checkPlist(s *service, m unitfile.Manager) *service {
	p, err := m.ReadPlist(s.file)
	if errors.Is(err, unitfile.ErrEmpty) && e.scanning {
		return nil // how some updaters retire their agents
	}
	if err != nil {
		e.unreadable(s, err)
		return nil
	}
	s.plist = p
	e.identify(s, p.Label)
	at := s.key("ProgramArguments")
	if p.Program != "" {
		at.key = "Program"
	}
	e.checkPlistStart(s, at)
	e.checkPlistPolicy(s)
	e.checkPlistStop(s)
	e.checkRole(s, at)
	return s
}

func (e *exam) checkPlistStart(s *service, at place) {
	p := s.plist
	env, envErr := p.Variables()
	command, envFile := unitfile.Unwrap(p.Argv())
	s.env, s.dir, s.pathAt = env, cmp.Or(p.WorkingDirectory, "/"), s.key("EnvironmentVariables")
	if p.UserName != "" {
		s.home = ""
	}
	s.elsewhere = e.fromElsewhere(s, slices.Concat(p.Argv(), p.LogPaths(), []string{s.homeVariable(), s.dir}))

	var entries []string
	for _, name := range slices.Sorted(maps.Keys(p.EnvironmentVariables)) {
		if value := p.EnvironmentVariables[name]; value.Valid {
			entries = append(entries, name+"="+value.Value)
		} else {
			e.add(finding.SettingIgnored, s.subject, s.pathAt, fmt.Sprintf("launchd ignores the variable %s, whose value is not a string.", name),
				"Put the value between <string> and </string>.")
		}
	}
	e.checkVariables(s, s.pathAt, entries)
	e.checkArguments(s, at, p.Argv())
	e.checkPlaceholders(s, at, p.Argv()...)
	if home := homeIn(s.homeVariable()); home != "" && !placeholder.MatchString(home+"/") {
		e.checkHome(s, s.pathAt, home)
	}

	e.follow(s, at, p.Argv()[:len(p.Argv())-len(command)], unitfile.LaunchdPath) // the wrapper, if any
	search := unitfile.LaunchdPath
	if envFile != "" {
		search, s.pathAt = "", place{file: envFile, key: keyShellFile}
		if e.missing(s, at, envFile) {
			e.add(finding.EnvFileMissing, s.subject, at, envFile+" does not exist, so the gateway gets none of its environment.", "Write it again:\nopenclaw gateway install --force")
		} else if errors.Is(envErr, unitfile.ErrCarriageReturns) {
			e.carriageReturns(s, at, envFile)
		} else if envErr != nil && !e.absent(envFile) {
			e.unknown(s.subject, "the job's environment", envErr)
		}
		if envErr != nil {
			s.env = append(s.env, "PATH="+unknown, "USER="+unknown)
		}
	}
	s.absorb(e.follow(s, at, command, search))

	e.checkPlaceholders(s, s.key("WorkingDirectory"), p.WorkingDirectory)
	e.checkWorkDir(s, s.key("WorkingDirectory"), p.WorkingDirectory)
	for _, log := range [][2]string{{"StandardOutPath", p.StandardOutPath}, {"StandardErrorPath", p.StandardErrorPath}} {
		if key, path := log[0], log[1]; path != "" {
			e.checkPlaceholders(s, s.key(key), path)
			e.checkLog(s, s.key(key), path)
		}
	}
}

func (e *exam) checkPlistPolicy(s *service) {
	p := s.plist
	interactive := s.set("", plistEntry("ProcessType", "string", "Interactive"))
	switch kind := strings.ToLower(p.ProcessType); {
	case kind == "background" || kind == "adaptive" && s.stake() != record.SeverityInfo:
		e.background(s, fmt.Sprintf("ProcessType %s puts it and all its children under the background policy", p.ProcessType), interactive)
	case (kind == "" || kind == "standard") && s.isGateway():
		e.add(finding.ProcessTypeUnset, s.subject, s.key("ProcessType"), "Without ProcessType Interactive, launchd throttles the gateway's CPU and I/O lightly.", interactive)
	}
	if p.Nice > 0 {
		e.lowPriority(s, s.key("Nice"), fmt.Sprintf("Nice %d", p.Nice), s.set("", plistEntry("Nice", "integer", "0")))
	}
	if p.LowPriorityIO {
		e.lowPriority(s, s.key("LowPriorityIO"), "LowPriorityIO", s.set("", "<key>LowPriorityIO</key><false/>"))
	}
}

func (e *exam) background(s *service, cause, fix string) {
	f := e.add(finding.BackgroundPolicy, s.subject, s.key("ProcessType"), cause+", which is about 5× slower on Apple silicon.", fix)
	if !s.isGateway() {
		f.Severity = s.stake()
	}
}

// checkPlistStop checks what happens when the job stops or exits.
func (e *exam) checkPlistStop(s *service) {
	p := s.plist
	throttle := standardThrottle
	if p.ThrottleInterval != nil {
		throttle = *p.ThrottleInterval
	}
	switch {
	case !p.KeepAlive.AfterFailure:
	case p.StartInterval > throttle:
		e.add(finding.RespawnFast, s.subject, s.key("KeepAlive"),
			fmt.Sprintf("With KeepAlive, a run that fails is repeated every %d s, and not every %d s as StartInterval says.", throttle, p.StartInterval),
			s.set("", "<key>KeepAlive</key><false/>"))
	case throttle < shortestThrottle:
		e.add(finding.RespawnFast, s.subject, s.key("ThrottleInterval"),
			fmt.Sprintf("With KeepAlive and ThrottleInterval %d, a job that cannot start is tried again almost without a pause, and floods its log.", throttle),
			s.set("", plistEntry("ThrottleInterval", "integer", fmt.Sprint(standardThrottle)))).Severity = s.stake()
	}
	if s.isVital() && !p.KeepAlive.AfterSuccess && !p.KeepAlive.Conditional {
		e.noRestart(s, s.key("KeepAlive"), s.set("", "<key>KeepAlive</key><true/>"))
	}
	if p.AbandonProcessGroup && s.isGateway() {
		e.add(finding.KillMode, s.subject, s.key("AbandonProcessGroup"), "With AbandonProcessGroup, the gateway's children stay behind as orphans when it stops.",
			s.set("", "<key>AbandonProcessGroup</key><false/>"))
	}
	if s.isOpenClaw() && drains(s.release) && p.ExitTimeOut != nil && 0 < *p.ExitTimeOut && *p.ExitTimeOut < standardExit {
		e.add(finding.StopTimeoutShort, s.subject, s.key("ExitTimeOut"), fmt.Sprintf("ExitTimeOut %d kills the gateway before it has drained.", *p.ExitTimeOut),
			s.set("", plistEntry("ExitTimeOut", "integer", fmt.Sprint(standardExit))))
	}
}
