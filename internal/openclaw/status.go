package openclaw

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/record"
)

// Generation returns what the gateway reports of its current start. That has only
// the pid of the process, and 2026.5.7 gives neither that nor a boot id.
func (c *Client) Generation(ctx context.Context) (record.Generation, error) {
	var info struct{ PID int }
	var err error
	if c.offers("system.info") {
		err = c.call(ctx, "system.info", params{}, &info)
	}
	return record.Generation{Process: record.Process{PID: info.PID}, Boot: c.hello.Server.BootID, Version: c.hello.Server.Version}, err
}

// ProcessStarted returns when the gateway's process started, to within a few seconds.
func (c *Client) ProcessStarted() time.Time { return c.started }

// channelAccount is one login of a channel. A channel leaves out what it does not track.
type channelAccount struct {
	AccountID, LastError, Lifecycle         string
	Enabled, Configured, Running, Connected *bool
	TerminalDisconnect                      bool
	LastStartAt, LastOutboundAt             float64
}

var loginRefused = pattern.New(`(?i)unauthori[sz]ed|\b401\b|invalid[_ ](?:auth|token)|token[_ ]revoked|logged ?out`)

// refused reports whether the account is down because its service turned the login down.
func (a channelAccount) refused() bool {
	return a.downReason() != "" && (a.TerminalDisconnect || loginRefused().MatchString(a.LastError))
}

func isFalse(b *bool) bool { return b != nil && !*b }

func (a channelAccount) turnedOff() bool { return isFalse(a.Enabled) || isFalse(a.Configured) }

// loginTime is how long an account may take to say whether it has connected. Some kinds never say, and stay "starting".
const loginTime = 10 * time.Second

func (a channelAccount) loggingIn() bool {
	return a.Connected == nil && a.Lifecycle == "starting" && time.Since(timestamp(a.LastStartAt)) < loginTime
}

// downReason says why an account is down, and is empty when nothing says that it is.
func (a channelAccount) downReason() string {
	switch {
	case isFalse(a.Running):
		return cmp.Or(a.LastError, "not running")
	case isFalse(a.Connected), a.TerminalDisconnect, a.loggingIn():
		return cmp.Or(a.LastError, "not connected")
	}
	return ""
}

func (c *Client) channelAccounts(ctx context.Context) (map[string][]channelAccount, error) {
	var status struct{ ChannelAccounts map[string][]channelAccount }
	if err := c.call(ctx, "channels.status", params{}, &status); err != nil {
		return nil, err
	}
	for name, accounts := range status.ChannelAccounts {
		status.ChannelAccounts[name] = slices.DeleteFunc(accounts, channelAccount.turnedOff)
	}
	return status.ChannelAccounts, nil
}

// Channels returns the channels that are enabled and configured, by name. One
// is connected unless the gateway says that an account of it is not.
func (c *Client) Channels(ctx context.Context) ([]record.ChannelState, error) {
	channels, err := c.channelAccounts(ctx)
	var states []record.ChannelState
	for _, name := range slices.Sorted(maps.Keys(channels)) {
		var faults []string
		for _, account := range channels[name] {
			if fault := account.downReason(); fault != "" && len(channels[name]) > 1 {
				faults = append(faults, account.AccountID+": "+fault)
			} else if fault != "" {
				faults = append(faults, fault)
			}
		}
		if len(channels[name]) > 0 {
			states = append(states, record.ChannelState{
				Name: name, Connected: faults == nil, Detail: c.Mask(strings.Join(faults, "; ")),
				Refused: slices.ContainsFunc(channels[name], channelAccount.refused),
			})
		}
	}
	return states, err
}

// StartChannel starts those accounts of a channel that are not running, such
// as the ones that the gateway suppressed after unclean boots.
func (c *Client) StartChannel(ctx context.Context, name string) error {
	channels, err := c.channelAccounts(ctx)
	for _, account := range channels[name] {
		if isFalse(account.Running) {
			err = errors.Join(err, c.call(ctx, "channels.start", params{"channel": name}.with("accountId", account.AccountID), nil))
		}
	}
	return err
}

// Busy reports whether a restart now would have to wait for running work.
func (c *Client) Busy(ctx context.Context) (bool, error) {
	var preflight struct{ Safe *bool }
	err := c.call(ctx, "gateway.restart.preflight", params{}, &preflight)
	return isFalse(preflight.Safe), err
}

// RequestRestart asks the gateway to restart itself once it is idle. The
// gateway does not validate its config first.
func (c *Client) RequestRestart(ctx context.Context, reason string) error {
	return c.call(ctx, "gateway.restart.request", params{}.with("reason", reason), nil)
}

// Version returns the release that is running.
func (c *Client) Version() string { return c.hello.Server.Version }

// DrainsOnStop reports whether SIGTERM lets running turns finish. The first release
// that reports a boot id is the earliest known to do so.
func (c *Client) DrainsOnStop() bool { return c.hello.Server.BootID != "" }

// RestartSignal returns the signal that restarts the gateway inside its process.
func (c *Client) RestartSignal() syscall.Signal {
	if c.DrainsOnStop() {
		return syscall.SIGUSR2
	}
	return syscall.SIGUSR1
}
