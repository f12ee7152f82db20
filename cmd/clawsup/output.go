package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-runewidth"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// withJSON gives a command the --json flag.
func (a *app) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print one JSON document")
	return cmd
}

// emit prints a command's result: as JSON under --json, and otherwise by calling show.
func (a *app) emit(result any, show func()) error {
	if !a.json {
		show()
		return nil
	}
	a.emitted = true
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// emitVerdict is emit for a command that exits 1 unless its result is good.
func (a *app) emitVerdict(result any, good bool, show func()) error {
	if err := a.emit(result, show); err != nil || good {
		return err
	}
	return exit(exitFailed, nil)
}

func (a *app) printf(format string, args ...any) { fmt.Fprintf(a.stdout, format, args...) }

// warnf prints a line beside the result, to stderr.
func (a *app) warnf(format string, args ...any) {
	fmt.Fprintln(a.stderr, "clawsup:", plain(fmt.Sprintf(format, args...)))
}

// plain makes text safe for a terminal. Pass everything that users or other programs wrote through it.
func plain(text string) string { return prose.Printable(text) }

// cell is text for one cell of a table: safe, on one line, and at most width columns wide.
func cell(text string, width int) string {
	return runewidth.Truncate(plain(prose.OneLine(text)), width, "…")
}

// colour is an ANSI graphic code.
type colour string

const (
	bold   colour = "1"
	dim    colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

func severityColour(severity record.Severity) colour {
	return map[record.Severity]colour{record.SeverityError: red, record.SeverityWarning: yellow, record.SeverityInfo: dim}[severity]
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// paint colours text for stdout, if that is a terminal and NO_COLOR is not set.
func (a *app) paint(c colour, text string) string {
	if text == "" || os.Getenv("NO_COLOR") != "" || !isTerminal(a.stdout) {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

var painted = pattern.New("\x1b\\[[0-9]+m")

func (a *app) table(rows [][]string) { a.printf("%s", formatTable(rows)) }

// formatTable aligns rows in columns. Cells may be painted, and may hold wide
// characters. The last cell of a row may have several lines.
func formatTable(rows [][]string) string {
	width := func(text string) int { return runewidth.StringWidth(painted().ReplaceAllString(text, "")) }
	var widths []int
	for _, row := range rows {
		for i, text := range row[:len(row)-1] {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], width(text))
		}
	}
	var out strings.Builder
	for _, row := range rows {
		line := ""
		for i, text := range row[:len(row)-1] {
			line += text + strings.Repeat(" ", widths[i]-width(text)+2)
		}
		line += strings.ReplaceAll(row[len(row)-1], "\n", "\n"+strings.Repeat(" ", width(line)))
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return out.String()
}
