package ehpa

import (
	"cmp"
	"time"
)

// firing is one occurrence of a schedule. The zero firing precedes all others.
type firing struct {
	at time.Time // when it takes effect
	// wall is the reading of the clock that it was set for, as if in UTC. It
	// orders the firings that a daylight-saving gap pushes to one instant.
	wall time.Time
}

func (f firing) compare(other firing) int {
	return cmp.Or(f.at.Compare(other.at), f.wall.Compare(other.wall))
}

// longestWait is the most days between two firings: 29 February skips 2100.
const longestWait = 8*366 + 2

// around returns the latest firing at or before now, and the time of the first
// one after it.
func (s schedule) around(now time.Time, zone *time.Location) (latest firing, next time.Time) {
	visit := func(f firing) {
		switch {
		case f.at.After(now):
			next = earliest(next, f.at)
		case f.compare(latest) > 0:
			latest = f
		}
	}
	// Clocks can go back across midnight, so neighbouring dates can overlap.
	// Each search therefore goes one date past the first that gives an answer.
	y, m, d := now.In(zone).Date()
	today := time.Date(y, m, d, 0, 0, 0, 0, time.UTC)
	for n, done := 0, false; !done && n < longestWait; n++ {
		done = !latest.at.IsZero()
		s.firings(today.AddDate(0, 0, -n), zone, visit)
	}
	for n, done := 1, false; !done && n < longestWait; n++ {
		done = !next.IsZero()
		s.firings(today.AddDate(0, 0, n), zone, visit)
	}
	return latest, next
}

// firings visits the firings of one date.
func (s schedule) firings(date time.Time, zone *time.Location, visit func(firing)) {
	if !s.firesOn(date) {
		return
	}
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	// No zone changes its offset twice in three days.
	before, after := offsetAt(date.Add(-day)), offsetAt(date.Add(2*day))
	for hour := range members(s.hours) {
		for minute := range members(s.minutes) {
			wall := date.Add(hour*time.Hour + minute*time.Minute)
			first, second := wall.Add(-before), wall.Add(-after)
			switch {
			case before == after:
				visit(firing{first, wall})
			case offsetAt(first) == before:
				visit(firing{first, wall})
				// An hourly schedule keeps its rhythm through a repeated hour.
				if s.hours == allHours && offsetAt(second) == after {
					visit(firing{second, wall})
				}
			case offsetAt(second) == after:
				visit(firing{second, wall})
			default: // the clocks skip this reading
				gapEnd, _ := first.In(zone).ZoneBounds()
				visit(firing{gapEnd.UTC(), wall})
			}
		}
	}
}

// earliest returns the earlier of two times, where the zero time means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
