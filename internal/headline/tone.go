package headline

import "github.com/clawsup/clawsup/internal/record"

// Tone is how good a thing is. A higher one is worse.
type Tone int

// The tones.
const (
	Neutral Tone = iota // neither good nor bad
	Good
	Warn
	Bad
)

// String is the tone's CSS class.
func (t Tone) String() string { return [...]string{"quiet", "good", "warn", "bad"}[t] }

// OfGateway is the tone of a gateway's state.
func OfGateway(state record.GatewayState) Tone {
	switch state {
	case "":
		return Neutral
	case record.GatewayHealthy:
		return Good
	case record.GatewayDown, record.GatewayHung:
		return Bad
	}
	return Warn
}

// OfAbility is the tone of one of the agent's abilities.
func OfAbility(state record.AbilityState) Tone {
	return map[record.AbilityState]Tone{record.AbilityOK: Good, record.AbilityFailing: Bad}[state]
}

func ofVerdict(verdict record.Verdict) Tone {
	switch verdict {
	case record.VerdictOK, record.VerdictHold:
		return Good
	case record.VerdictZeroWork, record.VerdictFailed, record.VerdictTimeout, record.VerdictMissed:
		return Bad
	case record.VerdictInterrupted, record.VerdictUnknown:
		return Warn
	}
	return Neutral
}

// OfRestart is the tone of a restart's state.
func OfRestart(state record.RestartState) Tone {
	switch state {
	case record.RestartCompleted:
		return Good
	case record.RestartFailed:
		return Bad
	case record.RestartCancelled:
		return Neutral
	}
	return Warn
}

// OfIncident is that of its severity while it asks something of the owner.
func OfIncident(i record.Incident) Tone {
	if i.Acknowledged() || i.State == record.IncidentResolved {
		return Neutral
	}
	return map[record.Severity]Tone{record.SeverityError: Bad, record.SeverityWarning: Warn}[i.Severity]
}

// OfJob is that of a job's worst run since its last good one, so that a skipped run hides nothing.
func OfJob(job record.JobStatus) Tone {
	if job.Excused() {
		return Neutral
	}
	t := ofVerdict(job.Verdict)
	for _, verdict := range job.BadVerdicts {
		t = max(t, ofVerdict(verdict))
	}
	return t
}
