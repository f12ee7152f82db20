package notify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// News of an incident waits until none has followed it for gatherQuiet, and for at most gatherLimit.
const (
	gatherQuiet = 5 * time.Second
	gatherLimit = 20 * time.Second
)

// Digest is one message that stands for several.
type Digest struct {
	// Text is empty when none of them is worth sending any more.
	Text string
	Kind record.MessageKind
	// GatewayOut means that it says that the gateway is out of service.
	GatewayOut bool
}

// Digester writes the digest of messages that wait in st to go to place.
type Digester func(ctx context.Context, st *store.Store, place string, messages []record.Message) (Digest, error)

// outgoing is what one attempt sends for a waiting message: that message, a part of it or a digest.
type outgoing struct {
	record.Message
	// merged has the ids of the other messages in a digest.
	merged     []string
	gatewayOut bool
	// outOfDate means that nothing is left to say.
	outOfDate bool
	// moreToCome means that it is a part, and not the last.
	moreToCome bool
}

// sendBy returns what came of send, for the whole message.
func (o outgoing) sendBy(send func() result) result {
	if o.outOfDate {
		return result{outcome: skipped, answer: "it is out of date"}
	}
	res := send()
	if res.outcome == delivered && o.moreToCome {
		res.outcome = partDelivered
	}
	return res
}

// compose returns what to send now for m, the oldest message of its queue.
func (s *Sender) compose(ctx context.Context, room capacity, m record.Message, place string) outgoing {
	now := time.Now()
	if room.limit > 0 && mergeable(m, now) {
		if out, merged := s.merge(ctx, m, place, now); merged {
			return out
		}
	}
	out, part := outgoing{Message: m}, m.Attempt.PartsSent
	if parts := splitFor(room, m); len(parts) > 1 {
		part = min(part, len(parts)-1) // the channel may have become one of another kind
		out.Text = fmt.Sprintf("%s\n(%d/%d)", strings.TrimRight(parts[part], " \n"), part+1, len(parts))
		out.moreToCome = part < len(parts)-1
	}
	if part > 0 {
		out.ID += fmt.Sprint("-part", part+1)
	} else {
		out.Text = withNotices(out.Text, m, now)
	}
	return out
}

// splitFor splits the texts that people wait for. The end of any other is only evidence, and may be cut.
func splitFor(room capacity, m record.Message) []string {
	if room.limit == 0 || m.Kind != record.KindRun && m.Kind != record.KindResume {
		return nil
	}
	return room.split(m.Text)
}

// mergeable reports whether m may go into a digest. A job's announcement and a resume message never do.
func mergeable(m record.Message, now time.Time) bool {
	passing := []record.MessageKind{record.KindAlert, record.KindAnnounce, record.KindApproval, record.KindAudit}
	return m.IncidentID() != "" || slices.Contains(passing, m.Kind) && now.Sub(m.CreatedAt) >= lateAfter
}

// merge returns the digest of m and all that waits behind it. If the store cannot be read, m goes by itself.
func (s *Sender) merge(ctx context.Context, m record.Message, place string, now time.Time) (out outgoing, merged bool) {
	waiting, err := s.store.Backlog(ctx, m.Destination(), now)
	waiting = slices.DeleteFunc(waiting, func(other record.Message) bool { return !mergeable(other, now) })
	alone := len(waiting) == 1 && m.IncidentID() == "" && m.Kind != record.KindApproval
	if err != nil || alone || len(waiting) == 0 {
		return out, false
	}
	digest, err := s.digest(ctx, s.store, place, waiting)
	out = outgoing{Message: m, gatewayOut: digest.GatewayOut}
	out.Kind, out.Text = digest.Kind, prose.Lines(digest.Text, droppedNotice(waiting...))
	out.outOfDate = out.Text == ""
	for _, other := range waiting {
		if other.ID != m.ID {
			out.merged = append(out.merged, other.ID)
		}
	}
	return out, err == nil
}

// gatherTime is how much longer m, the oldest of its queue, waits for the news that may come with it.
func (s *Sender) gatherTime(ctx context.Context, via transports, m record.Message, now time.Time) time.Duration {
	left := gatherLimit - now.Sub(m.CreatedAt)
	readByPeople := m.Channel == record.GatewayChannel || via.channels[m.Channel].capacity.limit > 0
	if !readByPeople || m.IncidentID() == "" || left <= 0 || left > gatherLimit { // the last: the clock was set back
		return 0
	}
	waiting, _ := s.store.Backlog(ctx, m.Destination(), now) // then it goes by itself
	var quiet time.Duration
	for _, other := range waiting {
		switch {
		case other.Kind == record.KindAnnounce, other.Kind == record.KindResume, other.Kind == record.KindApproval:
			return 0 // a restart waits for these
		case other.IncidentID() != "":
			quiet = gatherQuiet - now.Sub(other.CreatedAt)
		}
	}
	return min(left, quiet)
}
