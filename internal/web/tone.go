package web

import "github.com/clawsup/clawsup/internal/record"

// tone is how good a thing is. A higher one is worse.
type tone int

const (
	neutral tone = iota // neither good nor bad
	good
	warn
	bad
)

// String is the tone's CSS class.
func (t tone) String() string { return [...]string{"quiet", "good", "warn", "bad"}[t] }

func gatewayTone(state record.GatewayState) tone {
	switch state {
	case "":
		return neutral
	case record.GatewayHealthy:
		return good
	case record.GatewayDown, record.GatewayHung:
		return bad
	}
	return warn
}

func abilityTone(state record.AbilityState) tone {
	return map[record.AbilityState]tone{record.AbilityOK: good, record.AbilityFailing: bad}[state]
}

func verdictTone(verdict record.Verdict) tone {
	switch verdict {
	case record.VerdictOK, record.VerdictHold:
		return good
	case record.VerdictZeroWork, record.VerdictFailed, record.VerdictTimeout, record.VerdictMissed:
		return bad
	case record.VerdictInterrupted, record.VerdictUnknown:
		return warn
	}
	return neutral
}

func severityTone(severity record.Severity) tone {
	return map[record.Severity]tone{record.SeverityError: bad, record.SeverityWarning: warn}[severity]
}

func restartTone(state record.RestartState) tone {
	switch state {
	case record.RestartCompleted:
		return good
	case record.RestartFailed:
		return bad
	case record.RestartCancelled:
		return neutral
	}
	return warn
}
