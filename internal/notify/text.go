package notify

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/record"
)

const (
	lateAfter      = 10 * time.Second
	truncationMark = "… [cut]"
	// zeroWidthSpace breaks up markup without changing how the text looks.
	zeroWidthSpace = "\u200b"
)

// outgoingText is the text of m, after a notice of any messages dropped before it and of its own delay.
func outgoingText(m record.Message, now time.Time) string {
	var text strings.Builder
	if m.Dropped > 0 {
		text.WriteString("(The outbox was full: " + english.Plural(m.Dropped, "older message was", "older messages were") + " dropped.)\n")
	}
	// An announcement whose first attempt failed may arrive after the restart that it announces.
	stale := m.Kind == record.KindAnnounce && !m.Attempt.At.IsZero()
	if stale || now.Sub(m.CreatedAt) >= lateAfter {
		text.WriteString("(Delayed; written " + m.CreatedAt.Local().Format("2006-01-02 15:04:05 MST") + ".)\n")
	}
	return text.String() + m.Text
}

// truncate shortens text to limit, on a character boundary. size gives the cost of
// a character in the unit that the service counts: for most chat services that is UTF-16.
func truncate(text string, limit int, size func(rune) int) string {
	room := limit
	for _, r := range truncationMark {
		room -= size(r)
	}
	used, end := 0, 0
	for i, r := range text {
		if used <= room {
			end = i
		}
		used += size(r)
		if used > limit {
			return text[:end] + truncationMark
		}
	}
	return text
}
