package openclaw

import (
	"context"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// Summary is what the gateway's health method says, besides its channels.
type Summary struct {
	Plugins []record.PluginState
	// DeadLetters are the inbound messages that the gateway has given up on, and
	// Blocked those that wait behind one which it has long been unable to hand over.
	DeadLetters, Blocked []Backlog
	// Undelivered are the outbound messages that it has given up on.
	Undelivered []Backlog
}

// Backlog is a number of messages in one of the gateway's queues.
type Backlog struct {
	// Channel and Account are empty for an outbound queue.
	Channel, Account string
	Count            int
	Oldest           time.Time
}

type queueRow struct {
	ChannelID, AccountID              string
	Count, PendingCount, ClaimedCount int
	OldestFailedAt, OldestReceivedAt  float64
}

func backlogs(rows []queueRow) (list []Backlog) {
	for _, r := range rows {
		list = append(list, Backlog{
			Channel: r.ChannelID, Account: r.AccountID,
			Count:  r.Count + r.PendingCount + r.ClaimedCount,
			Oldest: timestamp(max(r.OldestFailedAt, r.OldestReceivedAt)),
		})
	}
	return list
}

// Summary asks the gateway for its own account of its health, most of which it caches for a minute.
func (c *Client) Summary(ctx context.Context) (Summary, error) {
	var health struct {
		Plugins        pluginHealth
		DeliveryQueues struct{ Failed, IngressFailed, IngressPressure []queueRow }
	}
	err := c.query(ctx, "health", params{}, &health)
	queues := health.DeliveryQueues
	return Summary{
		Plugins:     c.pluginStates(health.Plugins),
		DeadLetters: backlogs(queues.IngressFailed), Blocked: backlogs(queues.IngressPressure), Undelivered: backlogs(queues.Failed),
	}, err
}
