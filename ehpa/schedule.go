package ehpa

import (
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// schedule is a parsed cron expression. Bit n of a set stands for the number n.
type schedule struct {
	minutes, hours, days, months, weekdays uint64

	lastDay bool // the day of the month includes L
	// eitherDay is set if both day fields are restricted, so that one match is enough.
	eitherDay bool
}

const (
	// unrestricted is the bit with which robfig/cron marks a field that is * or ?.
	unrestricted = 1 << 63
	allHours     = 1<<24 - 1
)

func parseSchedule(text string) (schedule, error) {
	fields := strings.Fields(strings.ToLower(text))
	if len(fields) != 5 {
		return schedule{}, fmt.Errorf("needs 5 fields (minute, hour, day of month, month, day of week), and has %d", len(fields))
	}
	var s schedule
	for i, field := range []struct {
		name  string
		set   *uint64
		parse func(item string) (uint64, error)
	}{
		{"minute", &s.minutes, func(item string) (uint64, error) { return parseItem(cron.Minute, item) }},
		{"hour", &s.hours, func(item string) (uint64, error) { return parseItem(cron.Hour, item) }},
		{"day of month", &s.days, func(item string) (uint64, error) {
			if item == "l" {
				s.lastDay = true
				return 0, nil
			}
			return parseItem(cron.Dom, item)
		}},
		{"month", &s.months, func(item string) (uint64, error) { return parseItem(cron.Month, item) }},
		{"day of week", &s.weekdays, parseWeekdays},
	} {
		for item := range strings.SplitSeq(fields[i], ",") {
			set, err := field.parse(item)
			if err != nil {
				return schedule{}, fmt.Errorf("has a bad %s: %w", field.name, err)
			}
			*field.set |= set
		}
	}
	s.eitherDay = (s.days|s.weekdays)&unrestricted == 0
	s.minutes &^= unrestricted
	s.hours &^= unrestricted

	for date := range everyKindOfDate {
		if s.firesOn(date) {
			return s, nil
		}
	}
	return schedule{}, errors.New("never fires, because no such date exists")
}

// itemSyntax is a number, a name, a range or *, with an optional step. It is
// stricter than robfig/cron, which reads "*-5" as "*".
var itemSyntax = regexp.MustCompile(`^(?:[*?]|(\d+|[a-z]{3})(?:-(\d+|[a-z]{3}))?)(/\d{1,2})?$`)

// parseItem parses one element of a field's list.
func parseItem(field cron.ParseOption, item string) (uint64, error) {
	if !itemSyntax.MatchString(item) {
		return 0, fmt.Errorf("%q is not a number, a three-letter name, a range or *", item)
	}
	parsed, err := cron.NewParser(field).Parse(item)
	if err != nil {
		return 0, err
	}
	s := parsed.(*cron.SpecSchedule)
	return map[cron.ParseOption]uint64{
		cron.Minute: s.Minute, cron.Hour: s.Hour, cron.Dom: s.Dom, cron.Month: s.Month, cron.Dow: s.Dow,
	}[field], nil
}

// parseWeekdays adds Sunday as the end of the week: "7", "5-7" and "fri-sun".
func parseWeekdays(item string) (uint64, error) {
	const sunday = 1 << time.Sunday
	parts := itemSyntax.FindStringSubmatch(item)
	if parts == nil {
		return parseItem(cron.Dow, item)
	}
	from, to, step := parts[1], parts[2], parts[3]
	endsOnSunday := to == "7" || to == "sun" && from != "sun" && from != "0"
	switch {
	case from == "7" && (to == "" || endsOnSunday):
		return parseItem(cron.Dow, "0-0"+step)
	case !endsOnSunday:
		return parseItem(cron.Dow, item)
	}
	set, err := parseItem(cron.Dow, from+"-6"+step)
	if err != nil {
		return 0, err
	}
	every, _ := strconv.Atoi(strings.TrimPrefix(step, "/")) // 0 without a step
	if (7-bits.TrailingZeros64(set))%max(1, every) == 0 {
		set |= sunday
	}
	return set, nil
}

// everyKindOfDate yields 28 years, in which each date meets each weekday.
func everyKindOfDate(yield func(time.Time) bool) {
	date := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	for range 28*365 + 7 {
		if !yield(date) {
			return
		}
		date = date.Add(day)
	}
}

// firesOn reports whether the schedule fires on a date, given as midnight UTC.
func (s schedule) firesOn(date time.Time) bool {
	_, month, n := date.Date()
	if s.months&(1<<month) == 0 {
		return false
	}
	byDay := s.days&(1<<n) != 0 || s.lastDay && date.Add(day).Day() == 1
	byWeekday := s.weekdays&(1<<date.Weekday()) != 0
	if s.eitherDay {
		return byDay || byWeekday
	}
	return byDay && byWeekday
}

// equal reports whether two schedules fire together, however they are spelled.
func (s schedule) equal(other schedule) bool {
	if s.minutes != other.minutes || s.hours != other.hours {
		return false
	}
	for date := range everyKindOfDate {
		if s.firesOn(date) != other.firesOn(date) {
			return false
		}
	}
	return true
}

// members yields the numbers in a set.
func members(set uint64) iter.Seq[time.Duration] {
	return func(yield func(time.Duration) bool) {
		for rest := set; rest != 0; rest &= rest - 1 {
			if !yield(time.Duration(bits.TrailingZeros64(rest))) {
				return
			}
		}
	}
}
