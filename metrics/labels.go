package metrics

import (
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/secret"
)

const (
	// labelLength is more than any job's name has.
	labelLength = 250
	// labelsKept is far more values than one page has.
	labelsKept = 10000
)

// safeLabels makes label values fit for a page that every account can read. The gateway and its agent choose some of them.
type safeLabels struct {
	known []secret.Value
	// safe has what each value became, since every page has the same ones.
	safe map[string]string
}

// hide sets the secrets for the next page.
func (l *safeLabels) hide(known []secret.Value) {
	if l.safe == nil || len(l.safe) > labelsKept || !slices.Equal(l.known, known) {
		l.known, l.safe = known, map[string]string{}
	}
}

// of also makes values UTF-8, since one that is not has Prometheus reject the whole page.
func (l *safeLabels) of(values []string) (key labelValues) {
	for i, value := range values {
		safe, seen := l.safe[value]
		if !seen {
			safe = prose.Cut(strings.ToValidUTF8(secret.Mask(value, l.known...), "\uFFFD"), labelLength)
			l.safe[value] = safe
		}
		key[i] = safe
	}
	return key
}
