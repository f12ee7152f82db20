package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a small container has no zone files

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/regular"
)

const (
	zoneAdvice      = `use its IANA name, with capitals, such as "Asia/Shanghai" or "America/New_York"`
	maxZoneFileSize = 10 << 20 // as in package time
)

var (
	// posixRule matches the name and the offset that begin a rule such as "CST-8".
	posixRule = pattern.New(`^(?:[A-Za-z]{3,}|<[A-Za-z0-9+-]{3,}>)[+-]?(?:[01]?\d|2[0-4])(?:\D|$)`)
	// ambiguousOffset matches what people write for east of Greenwich, and POSIX reads as west.
	ambiguousOffset = pattern.New(`(?i)^(?:UTC|GMT)[+-]0*[1-9]`)
)

// Zone returns the time zone with this IANA name or POSIX rule. No name means the machine's zone.
func Zone(name string) (*time.Location, error) {
	if name == "" {
		return time.Local, nil
	}
	if ambiguousOffset().MatchString(name) {
		return nil, fmt.Errorf("the time zone %q could be east or west of Greenwich: %s", name, zoneAdvice)
	}
	if zone := findZone(name); zone != nil {
		return zone, nil
	}
	return nil, fmt.Errorf("unknown time zone %q: %s", name, zoneAdvice)
}

// MachineZone returns the zone that the variable TZ gives every other program. Go by itself takes a POSIX
// rule for UTC. With a TZ that means nothing it returns UTC, as those programs have, and an error.
func MachineZone(tz string) (*time.Location, error) {
	if name := strings.TrimPrefix(tz, ":"); name == "" || name == "/etc/localtime" {
		return time.Local, nil
	}
	zone := findZone(tz)
	if zone == nil {
		return time.UTC, fmt.Errorf("TZ is %q, which is no time zone, so schedules, dates and times are in UTC: %s", tz, zoneAdvice)
	}
	return zone, nil
}

// findZone reads a name, a file or a rule, in any form that TZ takes. It returns nil for anything else.
func findZone(name string) *time.Location {
	name = strings.TrimPrefix(name, ":")
	switch {
	case strings.EqualFold(name, "UTC"):
		return time.UTC
	case strings.HasPrefix(name, "/"):
		data, _ := regular.ReadFile(name, maxZoneFileSize) // a file that cannot be read gives no data, and so no zone
		zone, _ := time.LoadLocationFromTZData(name, data)
		return zone
	}
	named, _ := time.LoadLocation(name) // it may be a rule
	return cmp.Or(named, zoneByRule(name))
}

// zoneByRule has Go evaluate a POSIX rule, which it does only at the end of a zone file (RFC 8536).
func zoneByRule(rule string) *time.Location {
	if !posixRule().MatchString(rule) {
		return nil
	}
	// The file has no transitions, and one type with no name, which Go falls back on if the rule is malformed.
	header := slices.Concat([]byte("TZif"), make([]byte, 32), []byte{0, 0, 0, 1, 0, 0, 0, 1})
	zone, err := time.LoadLocationFromTZData(rule, slices.Concat(header, make([]byte, 7), []byte("\n"+rule+"\n")))
	if err != nil {
		return nil
	}
	if name, _ := time.Unix(0, 0).In(zone).Zone(); name == "" {
		return nil
	}
	return zone
}
