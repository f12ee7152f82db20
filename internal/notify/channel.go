package notify

import (
	"context"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

// channel is a configured destination that needs no gateway.
type channel struct {
	config.Notify
	post func(ctx context.Context, c config.Notify, m record.Message) result
	pace pace
}

// pace is a rate limit: burst messages at once, and then one in each interval.
type pace struct {
	burst    int
	interval time.Duration
}

func (p pace) limiter() *rate.Limiter { return rate.NewLimiter(rate.Every(p.interval), p.burst) }

var (
	localPace   = pace{20, 50 * time.Millisecond}
	gatewayPace = pace{5, time.Second}
)

// newChannels gives the channels by name, leaving out those that go through the gateway.
func newChannels(configured []config.Notify) map[string]channel {
	channels := map[string]channel{}
	for _, c := range configured {
		if c.Kind != config.NotifyGateway {
			channels[c.Name] = newChannel(c)
		}
	}
	return channels
}

func newChannel(c config.Notify) channel {
	switch c.Kind {
	case config.NotifyFeishu: // 5 a second, 100 a minute
		return channel{c, postFeishu, pace{3, 650 * time.Millisecond}}
	case config.NotifyDiscord: // the headers of each answer may slow it further
		return channel{c, postDiscord, pace{4, 2 * time.Second}}
	case config.NotifySlack:
		return channel{c, postSlack, pace{1, time.Second}}
	case config.NotifyTelegram:
		if strings.HasPrefix(c.ChatID, "-") { // a group: 20 a minute
			return channel{c, postTelegram, pace{1, 3 * time.Second}}
		}
		return channel{c, postTelegram, pace{1, time.Second}}
	case config.NotifyNtfy: // the server allows a burst of 60, which other programs share
		return channel{c, postNtfy, pace{30, 5 * time.Second}}
	case config.NotifyCommand:
		return channel{c, postCommand, localPace}
	default:
		return channel{c, postWebhook, localPace}
	}
}

// send makes one attempt. The answer holds no secret.
func (c channel) send(ctx context.Context, m record.Message) result {
	if c.Unusable {
		return result{outcome: failed, answer: "its secret cannot be read; run `clawsup config check`"}
	}
	m.Text = wording(m, time.Now())
	return c.post(ctx, c.Notify, m).scrubbed(secretsOf(c.Notify)...)
}
