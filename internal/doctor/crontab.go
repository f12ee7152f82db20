package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/unitfile"
)

const cronPath = "/usr/bin:/bin"

var (
	cronVariable = pattern.New(`^(\w+)\s*=\s*(?:"(.*)"|'(.*)'|(.*))$`)
	// The command ends at the first percent sign that is not escaped.
	cronLine = pattern.New(`^(?:@\w+\s+|[\d*]\S*\s+(?:\S+\s+){4})((?:\\.|[^%])*)(%?)`)
	// cronCarriageReturn matches one line, other than a comment, that was pasted from Windows.
	cronCarriageReturn = pattern.New(`(?m)^[ \t]*[^#\s].*\r$`)
	// Some systems hand cron the PATH of /etc/environment.
	systemWidePath = pattern.New(`(?m)^PATH="?([^"\n]+)`)
)

// checkCrontab checks each line of the owner's crontab, if there is one.
func (e *exam) checkCrontab(ctx context.Context) {
	table, err := e.Query(ctx, "crontab", "-l")
	if err != nil {
		return
	}
	if unitfile.HasCarriageReturns(table) || cronCarriageReturn.MatchString(table) {
		e.add(finding.Unreadable, "crontab", place{},
			"It has lines that end in carriage returns, which cron takes for part of a command or a value.",
			"Convert it:\ncrontab -l | perl -pe '"+toLineFeeds+"' | crontab -")
		table = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(table) // for what will be wrong after that
	}
	env := []string{"PATH=" + cronPath, "HOME=" + e.Account.HomeDir, "LOGNAME=" + e.Account.Username}
	if data, _ := e.files.ReadFile("/etc/environment"); systemWidePath.Match(data) {
		env[0] = "PATH=" + string(systemWidePath.FindSubmatch(data)[1])
	}
	for i, line := range strings.Split(table, "\n") {
		s := &service{subject: "crontab", starter: byCron, home: e.Account.HomeDir, env: slices.Clone(env), dir: unitfile.Getenv(env, "HOME")}
		at := place{line: i + 1}
		if m := cronVariable.FindStringSubmatch(strings.TrimSpace(line)); m != nil {
			env = append(env, m[1]+"="+m[2]+m[3]+m[4])
			e.checkVariables(s, at, env[len(env)-1:])
		} else if m := cronLine.FindStringSubmatch(strings.TrimSpace(line)); m != nil {
			e.checkCronLine(s, at, strings.ReplaceAll(m[1], `\%`, "%"), m[2] != "")
			if !strings.HasPrefix(strings.TrimSpace(line), "@reboot") {
				e.checkRival(s, at, m[1])
			}
		}
	}
}

func (e *exam) checkCronLine(s *service, at place, command string, cut bool) {
	if _, err := unitfile.ParseShell(command); err != nil && cut && !errors.Is(err, unitfile.ErrTooDeep) {
		e.add(finding.Unreadable, s.subject, at, "cron ends the command at its first %, and what is left is not a whole command.", "Run `crontab -e`, and write each % as:\n\\%")
	}
	e.checkPlaceholders(s, at, strings.Fields(command)...)
	e.checkArguments(s, at, []string{command})
	s.absorb(e.follow(s, at, []string{cmp.Or(unitfile.Getenv(s.env, "SHELL"), "/bin/sh"), "-c", command}, ""))
}
