package loop

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// unsettledAfter is how many applies in a row must leave an address with
	// changes before it is reported.
	unsettledAfter = 3
	// maxHoldDoublings caps the hold at 16 intervals. A certificate that is
	// always about to expire must still be renewed.
	maxHoldDoublings = 4
)

// holdUnsettled blocks a plan that would only repeat the last few applies.
func (p *pass) holdUnsettled(proposal *proposal, now time.Time) error {
	unsettled := p.record.unsettled()
	fresh := func(c Change) bool { return p.record.Streaks[c.Address] < unsettledAfter }
	if proposal.destroy || len(unsettled) == 0 || !now.Before(p.record.HoldUntil) ||
		slices.ContainsFunc(p.result.Changes, fresh) || p.identity() != p.record.Retained {
		return nil
	}
	return &BlockedError{GateConvergence, fmt.Errorf("every apply leaves %s with changes, so the next waits until %s",
		some(unsettled), p.record.HoldUntil.Format(time.RFC3339))}
}

// noteLeftovers records the changes that a plan had straight after an apply.
func (r *record) noteLeftovers(left []Change, interval time.Duration, now time.Time) {
	streaks, longest := map[string]int{}, 0
	for _, change := range left {
		streaks[change.Address] = r.Streaks[change.Address] + 1
		longest = max(longest, streaks[change.Address])
	}
	r.Streaks, r.HoldUntil = streaks, time.Time{}
	if longest >= unsettledAfter {
		r.HoldUntil = now.UTC().Add(interval << min(longest-unsettledAfter+1, maxHoldDoublings))
	}
}

func (r *record) unsettled() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Streaks)), func(a string) bool { return r.Streaks[a] < unsettledAfter })
}
