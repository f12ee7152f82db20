package openclaw

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
)

// ErrDamaged means that the gateway has found one of its own databases damaged.
var ErrDamaged = errors.New("a database of the gateway is damaged")

// damage matches SQLite's words for a damaged file, and OpenClaw's. One that is busy, locked or full has others.
var damage = pattern.New(`(?i)disk image is malformed|malformed database schema|not a database|SQLITE_(?:CORRUPT|NOTADB)|` +
	`(?:integrity|quick|foreign_key)_check failed|integrity verification failed`)

// DatabaseFile returns where a database is kept, unless the config moves an agent's folder.
func (i Install) DatabaseFile(d record.GatewayDatabase) string {
	if d.Agent == "" {
		return filepath.Join(i.local.stateDir, "state", "openclaw.sqlite")
	}
	return filepath.Join(i.local.stateDir, "agents", d.Agent, "agent", "openclaw-agent.sqlite")
}

// HasDamagedHeader reports whether a database's file begins as no SQLite file does. It only reads, and takes no lock.
// A file that is missing or empty is one that the gateway has yet to write.
func (i Install) HasDamagedHeader(d record.GatewayDatabase) bool {
	const header = "SQLite format 3\x00"
	head, _ := regular.Head(i.DatabaseFile(d), len(header))
	return len(head) > 0 && string(head) != header
}

// UnansweredDamage returns the line of the gateway's log which says that damage kept it from answering a request, if there is one.
func UnansweredDamage(log []string) string {
	for _, line := range log {
		if strings.Contains(line, "parse/handle error") && damage().MatchString(line) {
			return line
		}
	}
	return ""
}

// TryDatabase has the gateway read a little of a database. Its first error wraps ErrDamaged if that is the cause.
func (c *Client) TryDatabase(ctx context.Context, d record.GatewayDatabase) error {
	if d.Agent != "" { // chat.history would start a worker, which costs the gateway over a second
		return c.tryRead(ctx, "sessions.get", params{"key": "agent:" + d.Agent + ":main", "limit": 1})
	}
	for _, method := range []string{"cron.list", "audit.list"} {
		if !c.offers(method) {
			continue
		}
		if err := c.tryRead(ctx, method, params{"limit": 1}); err != nil {
			return err
		}
	}
	return nil
}

// tryRead passes over a request that the gateway calls invalid, as when the audit is off, since that says nothing of the database.
func (c *Client) tryRead(ctx context.Context, method string, args params) error {
	err := c.query(ctx, method, args, nil)
	if failure, answered := errors.AsType[*callError](err); answered && errors.Is(failure, ErrRefused) {
		return nil
	}
	return err
}
