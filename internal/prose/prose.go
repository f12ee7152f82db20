// Package prose formats durations, times and text from other programs the same way in every
// message, table and report.
package prose

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// Duration formats d in at most twoUnits units, such as "0.4s", "42s", "5m 3s" or "2d 4h".
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	twoUnits := func(large time.Duration, name string, small time.Duration, smallName string) string {
		if rest := d % large / small; rest > 0 {
			return fmt.Sprintf("%d%s %d%s", d/large, name, rest, smallName)
		}
		return fmt.Sprintf("%d%s", d/large, name)
	}
	d = max(d, 0)
	switch {
	case d < 10*time.Second:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", d.Seconds()), ".0") + "s"
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return twoUnits(time.Minute, "m", time.Second, "s")
	case d < day:
		return twoUnits(time.Hour, "h", time.Minute, "m")
	}
	return twoUnits(day, "d", time.Hour, "h")
}

// Ago says roughly how long before now t was.
func Ago(t, now time.Time) string {
	if now.Sub(t) < time.Minute {
		return "just now"
	}
	return Duration(now.Sub(t).Truncate(time.Minute)) + " ago"
}

// Time formats t in the local zone, with the date unless that is today's.
func Time(t, now time.Time) string {
	t = t.Local()
	if t.Format(time.DateOnly) == now.Local().Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format("Jan 2 15:04")
}

// DateTime is Time with the date always, for a record that is read on later days too.
func DateTime(t time.Time) string { return Time(t, time.Time{}) }

// OneLine puts text on one line.
func OneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Truncate returns at most limit characters of text, ending in "…" if some are left out.
func Truncate(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// Printable replaces the characters that a terminal would obey instead of showing. Newlines and tabs stay.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// Sentence gives text a capital and a full stop, unless it is empty.
func Sentence(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

// ShellQuote makes text one word for a shell, so that a command with it can be pasted.
func ShellQuote(text string) string {
	quoted, _ := syntax.Quote(text, syntax.LangBash) // only a NUL byte cannot be quoted, and no name or path has one
	return cmp.Or(quoted, "''")
}
