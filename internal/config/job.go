package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/clawsup/clawsup/internal/schedule"
	"github.com/clawsup/clawsup/internal/secret"
)

// The defaults and limits of a job.
const (
	defaultGrace  = 5 * time.Minute
	MaxNameLength = 200 // characters
)

// Job is one [[job]] entry, or what the flags of `clawsup run` make of one.
type Job struct {
	Name    string            `toml:"name"`
	Command Command           `toml:"command"`
	Dir     string            `toml:"dir"`
	Env     map[string]string `toml:"env"`

	Enabled bool `toml:"enabled"`
	// Parked means that the entry says enabled = false.
	Parked bool `toml:"-"`

	Schedule string   `toml:"schedule"`
	Timezone string   `toml:"timezone"`
	External bool     `toml:"external"`
	Grace    Duration `toml:"grace"`
	CatchUp  bool     `toml:"catch_up"`

	// Timeout is 0 for a job that is never killed.
	Timeout       Duration  `toml:"timeout"`
	MinDuration   Duration  `toml:"min_duration"`
	HoldExitCodes []int     `toml:"hold_exit_codes"`
	OKWithin      Duration  `toml:"ok_within"`
	Expect        Expect    `toml:"expect"`
	Patterns      []Pattern `toml:"patterns"`

	Lock     string `toml:"lock"`
	Optional bool   `toml:"optional"`

	Retries    int      `toml:"retries"`
	RetryDelay Duration `toml:"retry_delay"`
	RetryOn    []string `toml:"retry_on"`

	Announce bool     `toml:"announce"`
	Notify   []string `toml:"notify"`
	To       string   `toml:"to"`
	Message  string   `toml:"message"`

	slots schedule.Schedule
	zone  *time.Location
}

// Pattern is an owner's own error text.
type Pattern struct {
	Match string `toml:"match"` // a regular expression, for one line, in any letter case
	Cause string `toml:"cause"`
	Fix   string `toml:"fix"`
}

// Slots returns the job's schedule, which is zero if it has none or is parked.
func (j Job) Slots() schedule.Schedule {
	if j.Parked {
		return schedule.Schedule{}
	}
	return j.slots
}

// Zone is the zone of the job's schedule and of its {date}.
func (j Job) Zone() *time.Location { return cmp.Or(j.zone, time.Local) }

// TimeoutTooShort reports whether the timeout would end every run that is long enough for min_duration.
func (j Job) TimeoutTooShort() bool {
	return j.Timeout.Duration > 0 && j.MinDuration.Duration >= j.Timeout.Duration
}

// GraceOrDefault is the grace, or its default.
func (j Job) GraceOrDefault() time.Duration { return cmp.Or(j.Grace.Duration, defaultGrace) }

// LockName is the job's lock, which is its own name unless it sets another.
func (j Job) LockName() string { return cmp.Or(j.Lock, j.Name) }

// Job returns the entry of this name.
func (cfg *Config) Job(name string) (Job, bool) {
	for _, j := range cfg.Jobs {
		if j.Name == name {
			return j, true
		}
	}
	return Job{}, false
}

// CleanName returns the name of a job or a lock in the one spelling that is recorded.
func CleanName(name string) (string, error) {
	name = strings.ReplaceAll(name, "\u00a0", " ") // pasted from a page, it looks the same
	name = strings.TrimSpace(norm.NFC.String(name))
	switch {
	case name == "":
		return "", errors.New("is empty; give a name")
	case utf8.RuneCountInString(name) > MaxNameLength:
		return "", fmt.Errorf("is longer than %d characters; choose a shorter name", MaxNameLength)
	case !utf8.ValidString(name) || strings.ContainsRune(name, 0):
		return "", errors.New("is not UTF-8 text; choose another name")
	}
	return name, nil
}

// CheckHoldCodes refuses the exit codes that cannot mean "nothing to do".
func CheckHoldCodes(codes []int) error {
	const last = 125 // a shell reports crashes with those above
	for _, code := range codes {
		if code < 1 || code > last {
			return fmt.Errorf("has %d; use codes from 1 to %d, since the others mean success or a crash", code, last)
		}
	}
	return nil
}

func checkJobs(c checker, jobs []Job) {
	lines := map[string]int{}
	zones := map[string]*time.Location{} // each is read from disk once
	for i := range jobs {
		j := &jobs[i]
		var err error
		j.Name, err = CleanName(j.Name)
		c := c.entry("job", i, j.Name)
		if err != nil {
			c.fail("name", "%v", err)
		} else if line, taken := lines[j.Name]; taken {
			c.fail("name", "is a duplicate of the name on line %d; rename one of the two", line)
		} else {
			lines[j.Name] = c.line("name")
		}
		if zones[j.Timezone] == nil {
			zones[j.Timezone], err = schedule.Zone(j.Timezone)
			c.failOn("timezone", err)
		}
		j.zone = zones[j.Timezone]
		j.Parked = c.has("enabled") && !j.Enabled
		j.checkSchedule(c)
		j.checkRun(c)
		j.checkAnnouncement(c)
		checkEvidence(c.table("expect"), &j.Expect.File, &j.Expect.Grows, j.Expect.Contains, j.Expect.Check)
		for i := range j.Patterns {
			j.Patterns[i].check(c.entry("patterns", i, ""))
		}
		j.checkRetries(c)
	}
}

func (j *Job) checkSchedule(c checker) {
	c.atLeast("grace", j.Grace, time.Second)
	if !c.has("schedule") {
		if j.External {
			c.fail("external", "needs the schedule to watch; add schedule, as launchd or cron has it")
		}
		return
	}
	var err error
	j.slots, err = schedule.Parse(j.Schedule, j.Zone())
	c.failOn("schedule", err)
	if !j.External && !c.has("command") {
		c.fail("schedule", "has nothing to run; add command, or external = true if launchd or cron starts it")
	}
	if j.External && j.CatchUp {
		c.fail("catch_up", "cannot be used with external = true, which only watches; remove one of the two")
	}
}

func (j *Job) checkRun(c checker) {
	c.command("command", j.Command)
	c.path("dir", &j.Dir)
	c.atLeast("timeout", j.Timeout, minInterval)
	c.atLeast("ok_within", j.OKWithin, time.Second)
	if j.TimeoutTooShort() {
		c.fail("min_duration", "is not below the timeout of %v, so no run could be ok; lower it, or raise timeout", j.Timeout)
	}
	c.failOn("hold_exit_codes", CheckHoldCodes(j.HoldExitCodes))
	for name, value := range j.Env {
		if name == "" || strings.Contains(name, "=") {
			c.fail("env", "%q is not the name of a variable; write env.NAME = \"value\"", name)
		}
		if secret.IsSecretName(name) {
			c.cfg.Secrets = append(c.cfg.Secrets, secret.Value(value))
		}
	}
	if c.has("lock") {
		var err error
		j.Lock, err = CleanName(j.Lock)
		c.failOn("lock", err)
	}
}

func (p *Pattern) check(c checker) {
	if re, err := regexp.Compile(p.Match); err != nil {
		c.fail("match", "is not a regular expression: %v", err)
	} else if re.MatchString("") {
		c.fail("match", "matches every line; write the text of the error")
	}
	p.Cause = strings.ToLower(p.Cause)
	if p.Cause == "" || strings.Trim(p.Cause, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
		c.fail("cause", `must be one word, such as "auth" or "vpn_down"`)
	}
}

// UnmarshalJSON reads a job that was checked before it was written. The daemon
// hands one to `clawsup run` that way, so that a bad edit of the file cannot affect it.
func (j *Job) UnmarshalJSON(data []byte) (err error) {
	type fields Job
	if err = json.Unmarshal(data, (*fields)(j)); err == nil {
		j.zone, err = schedule.Zone(j.Timezone)
	}
	if err == nil && j.Schedule != "" {
		j.slots, err = schedule.Parse(j.Schedule, j.zone)
	}
	return err
}
