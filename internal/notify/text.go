package notify

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	lateAfter      = 10 * time.Second
	truncationMark = "… [cut]"
	// zeroWidthSpace breaks up markup without changing how the text looks.
	zeroWidthSpace = "\u200b"
)

// capacity is how much one message of a service holds, in the unit that size counts.
type capacity struct {
	limit int
	size  func(rune) int
}

// split returns text in parts that each fit in one message, with room left for its notices.
// It breaks after a line if that is not far back, and else after a word.
func (c capacity) split(text string) (parts []string) {
	const notices = 200
	text = prose.Printable(text)
	for {
		end, used := len(text), 0
		for i, r := range text {
			if used += c.size(r); used > c.limit-notices {
				end = i
				break
			}
		}
		if end == len(text) {
			return append(parts, text)
		}
		for _, separator := range []string{"\n", " "} {
			if i := strings.LastIndex(text[:end], separator); i > end/2 {
				end = i + 1
				break
			}
		}
		parts, text = append(parts, text[:end]), text[end:]
	}
}

// withNotices adds to text a notice of any messages that were dropped before m, and of its own delay.
func withNotices(text string, m record.Message, now time.Time) string {
	late := ""
	// An announcement whose first attempt failed may arrive after the restart that it announces.
	if stale := m.Kind == record.KindAnnounce && !m.Attempt.At.IsZero(); stale || now.Sub(m.CreatedAt) >= lateAfter {
		late = "(Delayed; written at " + prose.Clock(m.CreatedAt, now) + ".)"
	}
	if m.Kind == record.KindAlert || m.Kind == record.KindRecovery { // the first line is what a phone shows
		first, rest, _ := strings.Cut(text, "\n")
		return prose.Lines(first, droppedNotice(m), late, rest)
	}
	return prose.Lines(droppedNotice(m), late, text)
}

func droppedNotice(messages ...record.Message) string {
	dropped := 0
	for _, m := range messages {
		dropped += m.Dropped
	}
	if dropped == 0 {
		return ""
	}
	return "(The outbox was full: " + english.Plural(dropped, "older message was", "older messages were") + " dropped.)"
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
