package openclaw

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
)

// suppressedAccount is an account of a suppressed channel.
type suppressedAccount struct {
	channelAccount
	// LastStopAt is set by a stop, even of an account that the breaker holds. It starts afresh with each start of the gateway.
	LastStopAt float64
}

var breakerError = pattern.New(`(?i)breaker|auto-?start`)

// idle reports whether the account is off with no failure of its own.
func (a suppressedAccount) idle() bool {
	return isFalse(a.Running) && (a.LastError == "" || breakerError().MatchString(a.LastError))
}

// offOnPurpose reports whether the owner has stopped the account, or has never asked for it.
func (a suppressedAccount) offOnPurpose() bool {
	return a.turnedOff() || a.idle() && a.LastStopAt != 0 || strings.HasPrefix(a.LastError, "ambient channel")
}

// LiftBreaker starts those accounts of the suppressed channels that the crash-loop breaker holds, and no others.
// It returns the channels that are yet to connect, leaving out what is off on purpose. After an error that may be all.
func (c *Client) LiftBreaker(ctx context.Context, channels []string) (awaited []string, err error) {
	var status struct {
		ChannelAccounts map[string][]suppressedAccount
	}
	if err := c.call(ctx, "channels.status", params{}, &status); err != nil {
		return channels, err
	}
	for _, name := range channels {
		wanted := slices.DeleteFunc(status.ChannelAccounts[name], suppressedAccount.offOnPurpose)
		for _, account := range wanted {
			if account.idle() {
				err = errors.Join(err, c.call(ctx, "channels.start", params{"channel": name}.with("accountId", account.AccountID), nil))
			}
		}
		if slices.ContainsFunc(wanted, func(a suppressedAccount) bool { return a.downReason() != "" }) {
			awaited = append(awaited, name)
		}
	}
	return awaited, err
}
