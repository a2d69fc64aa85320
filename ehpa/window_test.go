package ehpa_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/ehpa"
)

// utc reads "2026-03-08 07:00".
func utc(text string) time.Time {
	t, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		panic(err)
	}
	return t
}

func TestWindowsOpenAndCloseOnTheSecond(t *testing.T) {
	const newYork = "America/New_York"
	for _, c := range []struct {
		name, start, end, zone string
		from, to               string // in UTC
		open                   bool   // at from
		flips                  []string
	}{
		{"weekday starts with daily ends rest at the weekend", "30 6 * * 1-5", "10 22 * * *", "Europe/Prague", "2026-01-09 21:10", "2026-01-12 06:00", false, []string{"2026-01-12 05:30"}},
		{"across midnight", "0 22 * * *", "0 6 * * *", "", "2026-01-05 12:00", "2026-01-06 12:00", false, []string{"2026-01-05 22:00", "2026-01-06 06:00"}},
		{"repeated starts do not break it", "0 8 28-31 * *", "0 20 1 * *", "UTC", "2026-01-02 00:00", "2026-02-27 00:00", false, []string{"2026-01-28 08:00", "2026-02-01 20:00"}},
		{"a start in the gap", "30 2 * * *", "0 4 * * *", newYork, "2026-03-08 05:00", "2026-03-09 04:00", false, []string{"2026-03-08 07:00", "2026-03-08 08:00"}},
		{"all within the gap", "15 2 * * *", "45 2 * * *", newYork, "2026-03-08 05:00", "2026-03-09 04:00", false, nil},
		{"an end in the gap, before the start", "0 3 * * *", "30 2 * * *", newYork, "2026-03-08 05:00", "2026-03-09 04:00", true, nil},
		{"a start in the repeated hour", "30 1 * * *", "0 3 * * *", newYork, "2026-11-01 04:00", "2026-11-02 05:00", false, []string{"2026-11-01 05:30", "2026-11-01 08:00"}},
		{"an end in the repeated hour", "0 22 * * *", "30 1 * * *", newYork, "2026-11-01 04:00", "2026-11-02 02:00", true, []string{"2026-11-01 05:30"}},
		{"hourly through the repeated hour", "0 * * * *", "30 * * * *", newYork, "2026-11-01 04:45", "2026-11-01 06:45", false, []string{"2026-11-01 05:00", "2026-11-01 05:30", "2026-11-01 06:00", "2026-11-01 06:30"}},
		{"the last day of a leap February", "0 9 L * ?", "0 17 * * *", "", "2028-02-01 00:00", "2028-03-02 00:00", false, []string{"2028-02-29 09:00", "2028-02-29 17:00"}},
		{"a start seven years ago", "0 0 29 FEB *", "0 12 29 Feb *", "", "2103-06-01 00:00", "2104-03-01 00:00", false, []string{"2104-02-29 00:00", "2104-02-29 12:00"}},
		{"the end of a leap year, past the zone's table", "0 23 31 12 *", "0 1 1 1 *", newYork, "2040-12-30 00:00", "2041-01-02 00:00", false, []string{"2041-01-01 04:00", "2041-01-01 06:00"}},
		{"a tie is closed", "0 8 * * *", "0 8,12 * * tue", "", "2026-01-05 09:00", "2026-01-07 09:00", true, []string{"2026-01-06 08:00", "2026-01-07 08:00"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			window := ehpa.CronSpec{Start: c.start, End: c.end, TimeZone: c.zone}
			was, next, err := window.Open(utc(c.from))
			require.NoError(t, err)
			assert.Equal(t, c.open, was)
			var flips []string
			for at := next; at.Before(utc(c.to)); at = next {
				before, _, _ := window.Open(at.Add(-time.Nanosecond))
				require.Equal(t, was, before, "just before %s", at)
				was, next, _ = window.Open(at)
				if was != before {
					flips = append(flips, at.UTC().Format("2006-01-02 15:04"))
				}
			}
			assert.Equal(t, c.flips, flips)
		})
	}
}

func TestWeekdaySpellings(t *testing.T) {
	for field, want := range map[string]string{
		"0": "Sun", "7": "Sun", "SUN": "Sun", "7-7": "Sun", "sun-sun": "Sun", "5-7": "Fri Sat Sun", "Fri-Sun": "Fri Sat Sun",
		"1-7/2": "Mon Wed Fri Sun", "2-7/2": "Tue Thu Sat", "*/3": "Wed Sat Sun", "mon,3-4": "Mon Wed Thu", "0-7": "Mon Tue Wed Thu Fri Sat Sun",
	} {
		var days []string
		for n := range 7 {
			at := utc("2026-01-05 10:00").AddDate(0, 0, n)
			open, _, err := ehpa.CronSpec{Start: "0 9 * * " + field, End: "0 17 * * *"}.Open(at)
			require.NoError(t, err, field)
			if open {
				days = append(days, at.Format("Mon"))
			}
		}
		assert.Equal(t, want, strings.Join(days, " "), field)
	}
}

func TestInvalidWindowsAreNamedWithTheirCause(t *testing.T) {
	for want, edit := range map[string]func(*ehpa.CronSpec){
		`start "0 8 * *" needs 5 fields`:      func(c *ehpa.CronSpec) { c.Start = "0 8 * *" },
		`start "@daily" needs 5 fields`:       func(c *ehpa.CronSpec) { c.Start = "@daily" },
		`end "0 24 * * *" has a bad hour`:     func(c *ehpa.CronSpec) { c.End = "0 24 * * *" },
		`end "0 9 * * 8" has a bad day of we`: func(c *ehpa.CronSpec) { c.End = "0 9 * * 8" },
		`end "*/0 9 * * *" has a bad minute`:  func(c *ehpa.CronSpec) { c.End = "*/0 9 * * *" },
		`end "1,,2 9 * * *" has a bad minute`: func(c *ehpa.CronSpec) { c.End = "1,,2 9 * * *" },
		`end "TZ=x 9 * * *" has a bad minute`: func(c *ehpa.CronSpec) { c.End = "TZ=x 9 * * *" },
		`start "0 8 30 2 *" never fires`:      func(c *ehpa.CronSpec) { c.Start = "0 8 30 2 *" },
		`start and end are the same schedule`: func(c *ehpa.CronSpec) { c.Start, c.End = "0 8 * * *", "0 8 1-31 * sun-sat" },
		`timezone "Mars/Olympus" is unknown`:  func(c *ehpa.CronSpec) { c.TimeZone = "Mars/Olympus" },
		`timezone "Local" depends on where`:   func(c *ehpa.CronSpec) { c.TimeZone = "Local" },
		`targetReplicas is 0, and windows on`: func(c *ehpa.CronSpec) { c.TargetReplicas = 0 },
		`targetReplicas is 1, and windows on`: func(c *ehpa.CronSpec) { c.TargetReplicas = 1 },
		`an earlier window has the same name`: func(c *ehpa.CronSpec) { c.Name = "good" },
	} {
		bad := window("bad", 8, 18, 9)
		edit(&bad)
		d := plan(t, autoscaler(window("good", 8, 18, 5), bad), ehpa.Observed{})
		assert.ErrorContains(t, d.InvalidWindows, fmt.Sprintf("cron window %q: %s", bad.Name, want))
		assert.EqualValues(t, 5, d.Floor, want)
	}
}

// modelSchedule is a schedule as lists of numbers. A nil list is *, and day 0 is L.
type modelSchedule struct{ minutes, hours, days, weekdays []int }

func (s modelSchedule) String() string {
	field := func(numbers []int, zero string) string {
		if numbers == nil {
			return "*"
		}
		var items []string
		for _, n := range numbers {
			if items = append(items, strconv.Itoa(n)); n == 0 {
				items[len(items)-1] = zero
			}
		}
		return strings.Join(items, ",")
	}
	return strings.Join([]string{field(s.minutes, "0"), field(s.hours, "0"), field(s.days, "L"), "*", field(s.weekdays, "7")}, " ")
}

func (s modelSchedule) matches(wall time.Time) bool {
	in := func(numbers []int, n int) bool { return numbers == nil || slices.Contains(numbers, n) }
	if !in(s.minutes, wall.Minute()) || !in(s.hours, wall.Hour()) {
		return false
	}
	byDay := in(s.days, wall.Day()) || wall.AddDate(0, 0, 1).Day() == 1 && in(s.days, 0)
	byWeekday := in(s.weekdays, int(wall.Weekday()))
	if s.days != nil && s.weekdays != nil {
		return byDay || byWeekday
	}
	return byDay && byWeekday
}

// The model watches a wall clock tick, and flips a switch at each firing.
func TestWindowsAgreeWithAMinuteByMinuteModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	some := func(from ...int) []int {
		return []int{from[random.IntN(len(from))], from[random.IntN(len(from))]}[:1+random.IntN(2)]
	}
	maybe := func(oneIn int, numbers []int) []int {
		if random.IntN(oneIn) == 0 {
			return numbers
		}
		return nil
	}
	for _, change := range []struct{ zone, at string }{
		{"America/New_York", "2026-03-08 07:00"},
		{"America/New_York", "2026-11-01 06:00"},
		{"Europe/Prague", "2026-03-29 01:00"},
		{"Europe/Prague", "2026-10-25 01:00"},
		{"America/Santiago", "2025-09-07 04:00"},    // midnight is skipped
		{"America/Santiago", "2025-04-06 03:00"},    // the hour before it is repeated
		{"America/St_Johns", "2006-10-29 02:31"},    // back from 00:01 into yesterday
		{"Australia/Lord_Howe", "2026-04-04 15:00"}, // by half an hour
		{"Australia/Lord_Howe", "2026-10-03 15:30"},
		{"Pacific/Apia", "2011-12-30 10:00"}, // a whole day is skipped
		{"Asia/Kathmandu", "2028-02-29 18:15"},
	} {
		zone, err := time.LoadLocation(change.zone)
		require.NoError(t, err)
		middle := utc(change.at)
		wallAt := func(at time.Time) time.Time {
			_, offset := at.In(zone).Zone()
			return at.Add(time.Duration(offset) * time.Second)
		}
		schedule := func() modelSchedule {
			s := modelSchedule{minutes: some(0, 0, 15, 30, 59), weekdays: maybe(3, some(0, 0, 1, 5, 6))}
			if random.IntN(5) > 0 {
				s.hours = some(0, 1, 2, 2, 3, 12, 23)
			}
			if s.weekdays != nil { // so that it fires within the model's first week
				s.days = maybe(2, some(0, 1, wallAt(middle).Day()))
			}
			return s
		}

		for range 5 {
			e := autoscaler()
			var starts, ends []modelSchedule
			for len(starts) < 3 {
				start, end := schedule(), schedule()
				c := ehpa.CronSpec{Name: strconv.Itoa(len(starts)), TimeZone: change.zone, Start: start.String(), End: end.String(), TargetReplicas: 3 + random.Int32N(9)}
				if _, _, err := c.Open(middle); err != nil {
					require.ErrorContains(t, err, "same schedule")
					continue
				}
				starts, ends, e.Spec.Crons = append(starts, start), append(ends, end), append(e.Spec.Crons, c)
			}

			var open [3]bool
			var d ehpa.Decision
			var planned time.Time
			from := middle.AddDate(0, 0, -10)
			furthest := wallAt(from)
			for at := from; at.Before(middle.AddDate(0, 0, 2)); at = at.Add(time.Minute) {
				tick := func(wall time.Time, repeated bool) {
					for i := range open {
						fires := func(s modelSchedule) bool { return (!repeated || s.hours == nil) && s.matches(wall) }
						open[i] = (open[i] || fires(starts[i])) && !fires(ends[i])
					}
				}
				wall := wallAt(at)
				if !wall.After(furthest) {
					tick(wall, true)
				}
				for furthest.Before(wall) {
					furthest = furthest.Add(time.Minute)
					tick(furthest, false)
				}
				if at.Before(middle.AddDate(0, 0, -2)) {
					continue
				}

				want := *e.Spec.MinReplicas
				for i, c := range e.Spec.Crons {
					if open[i] {
						want = max(want, c.TargetReplicas)
					}
				}
				// A plan is kept until its requeue, as by a controller, or redone as
				// after a restart. Either way it must be right in every minute.
				if !at.Before(planned.Add(d.RequeueAfter)) || random.IntN(300) == 0 {
					planned = at.Add(time.Duration(random.Int64N(2)) * 59 * time.Second)
					d, err = ehpa.Plan(e, ehpa.Observed{}, planned)
					require.NoError(t, err)
				}
				if d.Floor != want {
					require.Equal(t, want, d.Floor, "at %s with %+v", at, e.Spec.Crons)
				}
			}
		}
	}
}
