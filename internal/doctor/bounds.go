package doctor

import (
	"cmp"
	"errors"

	"github.com/clawsup/clawsup/internal/unitfile"
)

// The bounds on following one command, since scripts can call each other and words can double.
const (
	// maxWork is counted in bytes of code read and of words made.
	maxWork = 16 << 20
	// commandWork is what looking up a program counts for, and wordWork what a word does besides its bytes.
	commandWork = 512
	wordWork    = 16
	// maxDepth is counted in nodes of shell syntax, through functions and scripts.
	maxDepth = 10_000
)

var errTooMuchWork = errors.New("it runs too many commands")

// spend counts work, and reports whether the trail goes on.
func (t *trail) spend(work int, c setting) bool {
	if t.work += work; t.work > maxWork {
		t.giveUp(c, errTooMuchWork)
	}
	return !t.gaveUp
}

// descend goes one node deeper, and reports whether the trail goes on.
func (t *trail) descend(c setting) bool {
	if t.depth++; t.depth > maxDepth {
		t.giveUp(c, unitfile.ErrTooDeep)
	}
	return !t.gaveUp
}

func (t *trail) giveUp(c setting, why error) {
	if !t.gaveUp {
		t.cannotRead(c, why)
	}
	t.gaveUp = true
}

func (t *trail) cannotRead(c setting, why error) {
	t.unknown(t.s.subject, "all of "+cmp.Or(c.script, "the command"), why)
}

func workOf(words []string) (work int) {
	for _, word := range words {
		work += wordWork + len(word)
	}
	return work
}
