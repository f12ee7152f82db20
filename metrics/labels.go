package metrics

import (
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/secret"
)

const (
	// maxLabelLength is more than any job's name has.
	maxLabelLength = 250
	// maxCachedLabels is far more values than one page has.
	maxCachedLabels = 10000
)

// safeLabels makes label values fit for a page that every account can read. The gateway and its agent choose some of them.
type safeLabels struct {
	secrets []secret.Value
	// cache has what each value became, since every page has the same ones.
	cache map[string]string
}

// setSecrets sets the secrets for the next page.
func (l *safeLabels) setSecrets(known []secret.Value) {
	if l.cache == nil || len(l.cache) > maxCachedLabels || !slices.Equal(l.secrets, known) {
		l.secrets, l.cache = known, map[string]string{}
	}
}

// sanitize returns the safe values. It also makes values UTF-8, since one that is not has Prometheus reject the whole page.
func (l *safeLabels) sanitize(values []string) (key labelValues) {
	for i, value := range values {
		safe, seen := l.cache[value]
		if !seen {
			safe = prose.Truncate(strings.ToValidUTF8(secret.Mask(value, l.secrets...), "\uFFFD"), maxLabelLength)
			l.cache[value] = safe
		}
		key[i] = safe
	}
	return key
}
