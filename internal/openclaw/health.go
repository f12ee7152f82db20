package openclaw

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/record"
)

// ReadHealth judges an answer from /readyz by its body, because the gateway
// answers 200 with a web page to any path that it does not know.
func ReadHealth(status int, body []byte) record.Health {
	var answer struct {
		Ready               *bool
		Failing, Suppressed []string
		UptimeMs            float64
	}
	detail := fmt.Sprintf("HTTP %d", status)
	if json.Unmarshal(body, &answer) != nil || answer.Ready == nil || *answer.Ready && status != http.StatusOK {
		return record.Health{Answer: record.AnswerForeign, Detail: detail + ", but not a gateway's answer"}
	}
	if len(answer.Failing) > 0 {
		detail += ", failing: " + strings.Join(answer.Failing, ", ")
	}
	if len(answer.Suppressed) > 0 {
		detail += ", suppressed: " + strings.Join(answer.Suppressed, ", ")
	}
	health := record.Health{Uptime: millis(answer.UptimeMs), Detail: detail}
	failing := slices.Concat(answer.Failing, answer.Suppressed)
	switch {
	case slices.Contains(failing, "gateway-draining"):
		health.Answer = record.AnswerDraining
	case slices.ContainsFunc(failing, func(reason string) bool { return strings.HasPrefix(reason, "startup") }):
		health.Answer = record.AnswerStarting
	case len(failing) > 0:
		health.Answer, health.Failing = record.AnswerDegraded, failing
	case *answer.Ready:
		health.Answer = record.AnswerReady
	default: // it gives no reasons to a caller that is not local
		health.Answer = record.AnswerUnready
	}
	return health
}
