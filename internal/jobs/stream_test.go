package jobs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"syscall"
	"testing"
)

// failingWriter refuses every write.
type failingWriter struct{ err error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.err }

func TestOutputIsCapturedWhateverItsReaderDoes(t *testing.T) {
	var forwarded bytes.Buffer
	for name, tt := range map[string]struct {
		dest io.Writer
		lost error
	}{
		"no reader":              {nil, nil},
		"a reader":               {&forwarded, nil},
		"a reader that has gone": {failingWriter{syscall.EPIPE}, nil},
		"a full disk":            {failingWriter{syscall.ENOSPC}, syscall.ENOSPC},
	} {
		var captured bytes.Buffer
		s, err := newStream(&captured, tt.dest)
		check(t, err)
		fmt.Fprint(s.writeEnd, "hello")
		drain([]*stream{s})
		<-s.forwarded
		check(t, s.detach())
		if captured.String() != "hello" || !errors.Is(s.lost, tt.lost) {
			t.Errorf("%s: captured %q, and lost %v", name, captured.String(), s.lost)
		}
	}
	if forwarded.String() != "hello" {
		t.Errorf("forwarded %q", forwarded.String())
	}
}

func TestSearchFindsAMatchAcrossWrites(t *testing.T) {
	for expr, want := range map[string]bool{`Posted \d+`: true, "Failed": false} {
		s := startSearch(expr)
		for _, chunk := range []string{"Pos", "ted 3", " notes\n", "Done\n"} {
			fmt.Fprint(s, chunk)
		}
		if got := s.end(); got != want {
			t.Errorf("%q: got %t", expr, got)
		}
	}
}
