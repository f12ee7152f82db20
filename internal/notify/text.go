package notify

import (
	"strings"
	"time"
	"unicode/utf16"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/record"
)

const (
	lateAfter = 10 * time.Second
	cutMark   = "… [cut]"
	// invisible breaks up markup without changing how the text looks.
	invisible = "\u200b"
)

// wording is the text of m as it is sent at now.
func wording(m record.Message, now time.Time) string {
	var text strings.Builder
	if m.Dropped > 0 {
		text.WriteString("(The outbox was full: " + english.Plural(m.Dropped, "older message was", "older messages were") + " dropped.)\n")
	}
	// An announcement that missed its first chance may arrive after the restart that it announces.
	stale := m.Kind == record.KindAnnounce && !m.Attempt.At.IsZero()
	if stale || now.Sub(m.CreatedAt) >= lateAfter {
		text.WriteString("(Delayed; written " + m.CreatedAt.Local().Format("2006-01-02 15:04:05 MST") + ".)\n")
	}
	return text.String() + m.Text
}

// cut shortens text to limit, on a character boundary. size gives the cost of
// a character in the unit that the service counts.
func cut(text string, limit int, size func(rune) int) string {
	room := limit
	for _, r := range cutMark {
		room -= size(r)
	}
	used, end := 0, 0
	for i, r := range text {
		if used <= room {
			end = i
		}
		if used += size(r); used > limit {
			return text[:end] + cutMark
		}
	}
	return text
}

// utf16Units counts as chat services do, for whom most emoji are two characters.
func utf16Units(r rune) int { return utf16.RuneLen(r) }
