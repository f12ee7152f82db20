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
func (c *checker) checkCrontab(ctx context.Context) {
	table, err := c.Query(ctx, "crontab", "-l")
	if err != nil {
		return
	}
	if unitfile.HasCarriageReturns(table) || cronCarriageReturn().MatchString(table) {
		c.add(finding.Unreadable, "crontab", location{},
			"It has lines that end in carriage returns, which cron takes for part of a command or a value.",
			"Convert it:\ncrontab -l | perl -pe '"+toLineFeeds+"' | crontab -")
		table = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(table) // for what will be wrong after that
	}
	env := []string{"PATH=" + cronPath, "HOME=" + c.Account.HomeDir, "LOGNAME=" + c.Account.Username}
	if data, _ := c.files.ReadFile("/etc/environment"); systemWidePath().Match(data) {
		env[0] = "PATH=" + string(systemWidePath().FindSubmatch(data)[1])
	}
	for i, line := range strings.Split(table, "\n") {
		s := &service{checker: c, subject: "crontab", launcher: byCron, home: c.Account.HomeDir}
		s.env, s.dir = slices.Clone(env), unitfile.Getenv(env, "HOME")
		at := location{line: i + 1}
		if m := cronVariable().FindStringSubmatch(strings.TrimSpace(line)); m != nil {
			env = append(env, m[1]+"="+m[2]+m[3]+m[4])
			s.checkVariables(at, env[len(env)-1:])
		} else if m := cronLine().FindStringSubmatch(strings.TrimSpace(line)); m != nil {
			s.checkCronLine(at, strings.ReplaceAll(m[1], `\%`, "%"), m[2] != "")
			if !strings.HasPrefix(strings.TrimSpace(line), "@reboot") {
				s.checkRival(at, m[1])
			}
		}
	}
}

func (s *service) checkCronLine(at location, command string, cut bool) {
	if _, err := unitfile.ParseShell(command); err != nil && cut && !errors.Is(err, unitfile.ErrTooDeep) {
		s.report(finding.Unreadable, at, "cron ends the command at its first %, and what is left is not a whole command.",
			"Run `crontab -e`, and write each % as:\n\\%")
	}
	s.checkPlaceholders(at, strings.Fields(command)...)
	s.checkArguments(at, []string{command})
	s.merge(s.trace(at, []string{cmp.Or(unitfile.Getenv(s.env, "SHELL"), "/bin/sh"), "-c", command}, ""))
}
