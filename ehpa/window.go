package ehpa

import (
	"errors"
	"fmt"
	"time"
	_ "time/tzdata" // images built from scratch have no zone files
)

// Open reports whether the window is open at now, and when its start or end
// next fires. Nothing changes before then.
//
// A window is open when its latest start is later than its latest end, and a
// tie is closed. A firing that daylight saving skips takes effect as the gap
// ends. One that it repeats fires in the first pass only, unless its schedule
// covers every hour.
func (c CronSpec) Open(now time.Time) (open bool, next time.Time, err error) {
	zone, err := loadZone(c.TimeZone)
	if err != nil {
		return false, next, err
	}
	start, err := parseSchedule(c.Start)
	if err != nil {
		return false, next, fmt.Errorf("start %q %w", c.Start, err)
	}
	end, err := parseSchedule(c.End)
	if err != nil {
		return false, next, fmt.Errorf("end %q %w", c.End, err)
	}
	if start.equal(end) {
		return false, next, errors.New("start and end are the same schedule, so it would never open")
	}
	started, nextStart := start.around(now, zone)
	ended, nextEnd := end.around(now, zone)
	return started.compare(ended) > 0, earliest(nextStart, nextEnd), nil
}

func loadZone(name string) (*time.Location, error) {
	// The second is a link that some systems keep among their zone files.
	if name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("timezone %q depends on where the controller runs: use an IANA name, such as Europe/Prague", name)
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("timezone %q is unknown: use an IANA name, such as Europe/Prague", name)
	}
	return zone, nil
}

// applyWindows raises the floor to that of each valid, open window.
func (d *Decision) applyWindows(spec *EffectiveHorizontalPodAutoscalerSpec, now time.Time) {
	var errs []error
	seen := map[string]bool{}
	for _, c := range spec.Crons {
		open, next, err := c.Open(now)
		switch lowest := max(1, spec.minReplicas()); {
		case c.Name == "":
			err = errors.New("it needs a name")
		case seen[c.Name]:
			err = errors.New("an earlier window has the same name")
		case c.TargetReplicas < lowest:
			err = fmt.Errorf("targetReplicas is %d, and windows only raise the floor: use at least %d, or lower minReplicas and schedule the busy hours instead", c.TargetReplicas, lowest)
		}
		seen[c.Name] = true
		if err != nil {
			errs = append(errs, fmt.Errorf("cron window %q: %w", c.Name, err))
			continue
		}
		d.requeueWithin(next.Sub(now))
		if open {
			d.raise(c.TargetReplicas, "cron window "+c.Name)
		}
	}
	d.InvalidWindows = errors.Join(errs...)
}
