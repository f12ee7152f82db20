package record

import "time"

// Mark is as much of a run as a chart shows.
type Mark struct {
	StartedAt  time.Time
	Duration   time.Duration
	Verdict    Verdict
	Cause      Cause
	Unverified bool
}

// JobKey tells jobs apart, since one of the gateway's may have the name of one of clawsup's.
type JobKey struct {
	Name   string
	Source Source
}
