package secret_test

import (
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/secret"
)

func TestAStreamIsMaskedWhereverItBreaks(t *testing.T) {
	text := "one hunter22\n" + pemLine("BEGIN") + "\n" + fake(64) + "\nFake==\n" + pemLine("END") +
		"\ntoken: |\n  abc\n  def\ndb:\n  password:\r\n    abc\n    def\nlast \x1b[1mtoken=abc"
	want := secret.Mask(text, "hunter22")
	for at := range len(text) {
		stream := secret.Stream{Known: []secret.Value{"hunter22"}}
		if got := stream.Next(text[:at]) + stream.Next(text[at:]) + stream.Flush(); got != want {
			t.Fatalf("broken after %q: got %q, want %q", text[:at], got, want)
		}
	}
}

func TestAStreamHoldsNoWholeOrdinaryLine(t *testing.T) {
	if got := new(secret.Stream).Next("one\n50%\rtw"); got != "one\n50%\r" {
		t.Errorf("got %q", got)
	}
}

func TestAStreamHoldsNoOrdinaryHeading(t *testing.T) {
	const text = "Traceback:\n  one\n"
	if got := new(secret.Stream).Next(text); got != text {
		t.Errorf("got %q", got)
	}
}

func TestLinesAreMaskedBeforeTheyAreCut(t *testing.T) {
	const longestLine = 1000
	lead := strings.Repeat("x", longestLine-20)
	got := secret.MaskLines([]string{lead + " https://me:fake-password@host/" + lead, "end"})
	if len(got) != 2 || strings.Contains(got[0], "fake") || len([]rune(got[0])) != longestLine {
		t.Errorf("got %q", got)
	}
}
