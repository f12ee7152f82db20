package schedule

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"golang.org/x/text/width"

	"github.com/clawsup/clawsup/internal/pattern"
)

const (
	maxLength = 500
	// starBit is how the cron library marks a field that was written as "*".
	starBit  = 1 << 63
	allHours = 1<<24 - 1
)

// Parse reads a crontab's five time fields, a shorthand such as "@daily", or "@every 5m".
func Parse(text string, zone *time.Location) (Schedule, error) {
	if len(text) > maxLength {
		return Schedule{}, fmt.Errorf("the schedule is longer than %d bytes", maxLength)
	}
	s, err := parse(strings.Fields(strings.ToLower(width.Fold.String(text))))
	if err != nil {
		return Schedule{}, fmt.Errorf("cannot use the schedule %q: %w", text, err)
	}
	s.zone = zone
	return s, nil
}

func parse(fields []string) (Schedule, error) {
	switch {
	case len(fields) > 0 && strings.Contains(fields[0], "tz="):
		return Schedule{}, errors.New("give the time zone in the timezone key")
	case len(fields) > 0 && fields[0] == "@every":
		every, err := time.ParseDuration(strings.Join(fields[1:], ""))
		if err != nil || every < time.Second || every%time.Second != 0 {
			return Schedule{}, errors.New(`@every needs whole seconds, minutes or hours with their unit, such as "@every 5m"`)
		}
		return Schedule{every: every}, nil
	case len(fields) == 1 && fields[0] == "@reboot":
		return Schedule{}, errors.New("@reboot is not a time: keep that line in the crontab, and wrap its command in `clawsup run`")
	case len(fields) == 1 && fields[0][0] == '@':
	case len(fields) == 5:
		fields[3] = abbreviate(fields[3])
		fields[4] = sundayAsZero(abbreviate(fields[4]))
	default:
		return Schedule{}, fmt.Errorf(`it needs 5 fields (minute, hour, day, month, weekday) as in "50 6 * * *", and has %d`, len(fields))
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return Schedule{}, err
	}
	wall, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return Schedule{}, errors.New("it is not a cron expression")
	}
	wall.Location = time.UTC
	// As in cron itself, day and weekday must both match when either begins with a star, even "*/2".
	if len(fields) == 5 && (fields[2][0] == '*' || fields[4][0] == '*') {
		wall.Dom |= starBit
	}
	if wall.Minute == 0 || wall.Hour == 0 || wall.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return Schedule{}, errors.New("that time never comes: check the day and the month")
	}
	return Schedule{wall: wall}, nil
}

var longName = pattern.New(`[a-z]{4,}`)

// abbreviate turns "monday" and "sept" into the three letters that cron knows.
func abbreviate(field string) string {
	return longName().ReplaceAllStringFunc(field, func(word string) string {
		for i := range 12 {
			for _, name := range []string{time.Month(i + 1).String(), time.Weekday(i % 7).String()} {
				if strings.HasPrefix(strings.ToLower(name), word) {
					return word[:3]
				}
			}
		}
		return word
	})
}

// sundayAsZero rewrites weekdays that end the week with Sunday, such as "7" and
// "fri-sun", for a parser whose week ends on Saturday. It leaves mistakes for the parser to name.
func sundayAsZero(field string) string {
	if field == "*" {
		return field
	}
	asNumbers := strings.NewReplacer("sun", "0", "mon", "1", "tue", "2", "wed", "3", "thu", "4", "fri", "5", "sat", "6")
	items := strings.Split(asNumbers.Replace(field), ",")
	for i, item := range items {
		span, stepText, stepped := strings.Cut(item, "/")
		if !stepped {
			stepText = "1"
		}
		from, to, ranged := strings.Cut(span, "-")
		if !ranged {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		step, stepErr := strconv.Atoi(stepText)
		endsWeek := last == 7 || last == 0 && first > 0
		if errors.Join(firstErr, lastErr, stepErr) != nil || !endsWeek || first > 7 || step < 1 || step > 7 {
			continue
		}
		var days []string
		for day := first; day <= 7; day += step {
			days = append(days, strconv.Itoa(day%7))
		}
		items[i] = strings.Join(days, ",")
	}
	return strings.Join(items, ",")
}
