package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

const (
	defaultRetryDelay = 5 * time.Minute
	maxRetries        = 20
	// LongestRetryWait bounds the wait for a retry, in which the owner hears nothing of the failure.
	LongestRetryWait = 24 * time.Hour
	// anyFailure stands for every cause in retry_on.
	anyFailure = "any"
)

// RetryDelayOrDefault is the retry_delay, or its default.
func (j Job) RetryDelayOrDefault() time.Duration {
	return cmp.Or(j.RetryDelay.Duration, defaultRetryDelay)
}

// RetriesAfter reports whether a failed run is of a kind that the job tries again.
func (j Job) RetriesAfter(run record.Run) bool {
	if j.RetryOn == nil {
		return run.Cause == record.CauseTransient || run.Cause == record.CauseUsageLimit
	}
	return slices.ContainsFunc(j.RetryOn, func(word string) bool {
		return word == anyFailure || word == string(run.Cause) || word == string(run.Verdict)
	})
}

// checkRetries comes after the patterns have been checked.
func (j *Job) checkRetries(c checker) {
	if j.Retries < 0 || j.Retries > maxRetries {
		c.fail("retries", "must be from 0 to %d", maxRetries)
	}
	for _, key := range []string{"retry_delay", "retry_on"} {
		if c.has(key) && !c.has("retries") {
			c.fail(key, "is never used, since the job has no retries; add retries = 2, or remove the key")
		}
	}
	c.atLeast("retry_delay", j.RetryDelay, minInterval)
	if j.RetryDelay.Duration > LongestRetryWait {
		c.fail("retry_delay", "must be at most 24h")
	}
	known := []string{anyFailure, string(record.VerdictTimeout), string(record.VerdictZeroWork)}
	for _, cause := range record.FailureCauses() {
		known = append(known, string(cause))
	}
	for _, p := range j.Patterns {
		known = append(known, p.Cause)
	}
	if c.has("retry_on") && len(j.RetryOn) == 0 {
		c.fail("retry_on", `is empty; list causes such as "exit_code", or remove the key`)
	}
	for i, word := range j.RetryOn {
		j.RetryOn[i] = strings.ToLower(strings.TrimSpace(word))
		if !slices.Contains(known, j.RetryOn[i]) {
			c.fail("retry_on", "has %q, which is no cause that can be retried; the nearest one is %q", word, nearest(word, known))
		}
	}
}
