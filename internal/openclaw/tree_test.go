package openclaw

import (
	"errors"
	"strings"
	"testing"
)

func TestAConfigNestedWithoutBoundIsRefused(t *testing.T) {
	nested := func(depth int) []byte { return []byte(strings.Repeat("{a:", depth) + "1" + strings.Repeat("}", depth)) }
	if _, err := parseTree(nested(300_000)); !errors.Is(err, errTooDeep) {
		t.Errorf("got %v", err)
	}
	brackets := strings.Repeat("[", 1000)
	for _, text := range [][]byte{nested(maxNesting), []byte("{a: '" + brackets + "'} // " + brackets)} {
		if _, err := parseTree(text); err != nil {
			t.Error(err)
		}
	}
}
