package unitfile

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// ErrNotLoaded is launchctl's answer for a job that its domain does not have.
// Such a job needs `launchctl bootstrap`.
var ErrNotLoaded = errors.New("launchd has not loaded the job")

// Job is launchd's view of a loaded job.
type Job struct {
	Path  string // the plist that it was loaded from
	State string // such as "running", "spawn scheduled" or "not running"
	PID   int    // 0 when there is no process
	Runs  int
	// LastExit is the last exit status, or nil if the job has not exited by itself.
	LastExit *int
	// LastSignal is the signal that ended it, such as "Killed: 9", or empty.
	LastSignal string
	// SpawnFailed means that launchd could not start the program: LastExit is
	// then launchd's own, and says nothing about the program's config.
	SpawnFailed bool
	SpawnType   string // "daemon", "interactive", "adaptive" or "background"

	Program     string
	Arguments   []string
	Env         []string // the job's own variables; may hold secrets
	Dir         string
	StdoutPath  string
	StderrPath  string
	ExitTimeout time.Duration
	KeepAlive   bool
}

// ParsePrint reads what `launchctl print DOMAIN/LABEL` wrote to either stream.
// Apple does not promise the format: any error but ErrNotLoaded means unknown.
func ParsePrint(output string) (Job, error) {
	var job Job
	var block string
	for line := range strings.Lines(output) {
		line = strings.TrimRight(line, "\r\n")
		switch {
		case strings.HasPrefix(line, "Could not find service"):
			return Job{}, ErrNotLoaded
		case strings.HasPrefix(line, "\t\t"):
			job.addTo(block, line[2:])
		case strings.HasPrefix(line, "\t"):
			key, value, _ := strings.Cut(line[1:], " = ")
			block = key
			job.set(key, value)
		}
	}
	if job.State == "" {
		return Job{}, errors.New("cannot find the job's state in the output of launchctl print")
	}
	return job, nil
}

func (j *Job) addTo(block, item string) {
	switch block {
	case "arguments":
		j.Arguments = append(j.Arguments, item)
	case "environment":
		if name, value, ok := strings.Cut(item, " =>"); ok {
			j.Env = append(j.Env, name+"="+strings.TrimPrefix(value, " "))
		}
	}
}

func (j *Job) set(key, value string) {
	digits, _, _ := strings.Cut(value, ":")
	number, err := strconv.Atoi(digits)
	switch key {
	case "path":
		j.Path = value
	case "state":
		j.State = value
	case "pid":
		j.PID = number
	case "runs":
		j.Runs = number
	case "last exit code", "last exit status":
		if err == nil {
			j.LastExit = &number
		}
	case "last terminating signal":
		j.LastSignal = value
	case "job state":
		j.SpawnFailed = value == "spawn failed"
	case "spawn type":
		j.SpawnType, _, _ = strings.Cut(value, " ")
	case "program":
		j.Program = value
	case "working directory":
		j.Dir = value
	case "stdout path":
		j.StdoutPath = value
	case "stderr path":
		j.StderrPath = value
	case "exit timeout":
		j.ExitTimeout = time.Duration(number) * time.Second
	case "properties":
		j.KeepAlive = strings.Contains(value, "keepalive")
	}
}
