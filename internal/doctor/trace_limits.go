package doctor

import (
	"cmp"
	"errors"

	"github.com/clawsup/clawsup/internal/unitfile"
)

// The bounds on tracing one command, since scripts can call each other and words can double.
const (
	// maxWork is counted in bytes of code read and of words made.
	maxWork = 16 << 20
	// commandWork is what looking up a program counts for, and wordWork is what a word counts for besides its bytes.
	commandWork = 512
	wordWork    = 16
	// maxDepth is counted in nodes of shell syntax, through functions and scripts.
	maxDepth = 10_000
)

var errTooMuchWork = errors.New("it runs too many commands")

// spend counts work, and reports whether tracing goes on.
func (t *tracer) spend(work int, c callContext) bool {
	t.work += work
	if t.work > maxWork {
		t.giveUp(c, errTooMuchWork)
	}
	return !t.gaveUp
}

// descend goes one node deeper, and reports whether tracing goes on.
func (t *tracer) descend(c callContext) bool {
	t.depth++
	if t.depth > maxDepth {
		t.giveUp(c, unitfile.ErrTooDeep)
	}
	return !t.gaveUp
}

func (t *tracer) giveUp(c callContext, why error) {
	if !t.gaveUp {
		t.reportIncomplete(c, why)
	}
	t.gaveUp = true
}

func (t *tracer) reportIncomplete(c callContext, why error) {
	t.reportUnknown(t.subject, "all of "+cmp.Or(c.script, "the command"), why)
}

func workOf(words []string) (work int) {
	for _, word := range words {
		work += wordWork + len(word)
	}
	return work
}
