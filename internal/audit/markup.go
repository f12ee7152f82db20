package audit

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"

	"github.com/clawsup/clawsup/internal/prose"
)

// textLength bounds a foreign text on the page, in characters. The JSON has it whole.
const textLength = 300

// escape returns text from outside as one line that Markdown shows as it is. It
// escapes only what would be markup, since the page is mostly read unrendered.
func escape(words string) string {
	runes := []rune(prose.Truncate(prose.OneLine(prose.Printable(words)), textLength))
	inWord := func(i int) bool {
		return i >= 0 && i < len(runes) && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	var out strings.Builder
	for i, r := range runes {
		switch {
		case strings.ContainsRune("\\`*[]<&|~$#", r),
			r == '_' && (!inWord(i-1) || !inWord(i+1)),
			r == ':' && i+1 < len(runes) && runes[i+1] == '/', // a bare address would become a link
			r == '@' && i > 0 && runes[i-1] != ' ',
			r == '.' && i >= 3 && strings.EqualFold(string(runes[i-3:i]), "www"):
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

// escapeKeepingCode is an escape that keeps the commands in `backquotes` as code, where nothing is markup.
func escapeKeepingCode(words string) string {
	parts := strings.Split(prose.OneLine(prose.Printable(words)), "`")
	if len(parts)%2 == 0 || strings.Contains(words, "``") {
		return escape(words)
	}
	for i := 0; i < len(parts); i += 2 {
		trimmed := strings.TrimSpace(parts[i])
		parts[i] = strings.Replace(parts[i], trimmed, escape(trimmed), 1)
	}
	return strings.Join(parts, "`")
}

// page is Markdown in the making. What it is given must have been through escape.
type page struct {
	strings.Builder
	rows int // the longest list or table
}

func (p *page) printf(format string, args ...any) { fmt.Fprintf(p, format, args...) }

// list writes a section of items, unless there are none.
func (p *page) list(heading string, items []string) {
	if len(items) == 0 {
		return
	}
	p.printf("\n## %s\n\n", heading)
	for _, item := range items[:min(len(items), p.rows)] {
		p.printf("- %s\n", item)
	}
	if more := len(items) - p.rows; more > 0 {
		p.printf("- %d more are in the JSON.\n", more)
	}
}

// table aligns its columns. The first row is the head.
func (p *page) table(rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = min(max(widths[i], runewidth.StringWidth(cell)), 40)
		}
	}
	for n, row := range rows {
		for i, cell := range row {
			p.printf("| %s ", runewidth.FillRight(cell, widths[i]))
		}
		p.printf("|\n")
		if n == 0 {
			for _, width := range widths {
				p.printf("| %s ", strings.Repeat("-", width))
			}
			p.printf("|\n")
		}
	}
}

// indented returns lines as a code block, which no content can end.
func indented(lines string, depth int) string {
	margin := strings.Repeat(" ", depth)
	return margin + strings.ReplaceAll(prose.Printable(lines), "\n", "\n"+margin)
}
