package config

import (
	"path"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/doctor/finding"
)

// Doctor is the [doctor] table.
type Doctor struct {
	Silence []Silence `toml:"silence"`
}

// Silence is one [[doctor.silence]]: findings that the owner has accepted.
type Silence struct {
	// Subject may have * and ? in it, and may leave out .service, .timer or .plist.
	Subject string         `toml:"subject"`
	Codes   []finding.Code `toml:"codes"`
}

func (d *Doctor) check(c checker) {
	var codes []finding.Code
	for _, kind := range finding.Catalogue() {
		codes = append(codes, kind.Code)
	}
	for i, s := range d.Silence {
		c := c.entry("silence", i, s.Subject)
		if _, err := path.Match(s.Subject, ""); err != nil || s.Subject == "" {
			c.fail("subject", `must be a subject as doctor prints it, such as "backup.service", or "*" for all`)
		}
		if len(s.Codes) == 0 {
			c.fail("codes", `must list what to silence, such as ["path_unstable"]`)
		}
		for n := range s.Codes {
			oneOf(c, "codes", &s.Codes[n], codes...)
		}
	}
}

// Silenced reports whether the owner has silenced code for subject.
func (d Doctor) Silenced(code finding.Code, subject string) bool {
	bare := subject
	if ext := path.Ext(subject); slices.Contains([]string{".service", ".timer", ".plist"}, ext) {
		bare = strings.TrimSuffix(subject, ext)
	}
	return slices.ContainsFunc(d.Silence, func(s Silence) bool {
		whole, _ := path.Match(s.Subject, subject) // check has passed the pattern
		stem, _ := path.Match(s.Subject, bare)
		return (whole || stem || s.Subject == "*" || s.Subject == subject) && slices.Contains(s.Codes, code)
	})
}
