package notify

import (
	"time"

	"github.com/clawsup/clawsup/internal/secret"
)

// outcome is how one attempt to send ended.
type outcome int

const (
	failed    outcome = iota // it may work next time
	delivered                // by the service's own definition
	refused                  // trying again cannot help until someone mends something
	postponed                // the way is closed, which is not the destination's fault
	needless                 // there is nobody to tell, or another copy tells them
)

// result is what one attempt found out.
type result struct {
	outcome outcome
	answer  string        // the service's words, or the error
	wait    time.Duration // how long the service asks to be left alone
}

const answerLimit = 300

// scrubbed makes the answer one short line without secrets. Services echo
// the request in their errors, and the request is the secret.
func (r result) scrubbed(known ...secret.Value) result {
	r.answer = secret.Line(r.answer, answerLimit, known...)
	return r
}
