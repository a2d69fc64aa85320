package managed

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"time"
)

// longTurn is how long a turn keeps others waiting.
const longTurn = 10 * time.Second

// turns has only a few accounts served at a time while there are more of them than provider
// processes, since starting a process costs as much as a hundred checks. The objects of the
// others gather in their lines. The lock of [accounts] guards it.
type turns struct {
	workers int
	// width is how many may have their turn at once, until crowdedUntil. It is half of the
	// processes, which leaves the rest to those that have ended, or are guests.
	width        int
	crowdedUntil time.Time

	current, waiting []*account
	// ended names the last few whose turns have ended. They still have their processes, and
	// so need not wait for another.
	ended []string
}

// turn is what [turns] knows of one account.
type turn struct {
	hasTurn bool
	// hasGuest means that a pass has gone on from this account to another, which was given
	// a turn for that.
	hasGuest bool
	// busySince is when its first seat was taken.
	busySince time.Time
}

func (t *turns) isCrowded() bool { return time.Now().Before(t.crowdedUntil) }

// hasRoom reports whether a worker and a process are left for one more account. One that is
// large, or hangs, stops counting after a while.
func (t *turns) hasRoom() bool {
	var processes, workers int
	for _, a := range t.current {
		if a.busySince.IsZero() || time.Since(a.busySince) < longTurn {
			processes, workers = processes+1, workers+max(a.called, 1)
		}
	}
	return !t.isCrowded() || processes < t.width && workers < t.workers
}

// tryTurn reports whether it is a's turn, which it begins if no other account is ahead.
func (t *turns) tryTurn(a *account) bool {
	if !a.hasTurn && (len(t.waiting) == 0 && t.hasRoom() || slices.Contains(t.ended, a.name)) {
		t.begin(a)
	}
	return a.hasTurn
}

// letsIn reports whether a pass that nobody has called may use a now. previous is the account
// that the pass has used before, if any. That may bring in one other, since to end the pass
// would waste what it has done.
func (t *turns) letsIn(a, previous *account) bool {
	if !t.tryTurn(a) && previous != nil && previous.hasTurn && !previous.hasGuest {
		previous.hasGuest = true
		t.begin(a)
	}
	// Until the first that it has called has come, an account has no process to keep warm.
	return a.hasTurn && (a.called == 0 || !a.busySince.IsZero() || !t.isCrowded())
}

func (t *turns) begin(a *account) {
	t.waiting = slices.DeleteFunc(t.waiting, func(other *account) bool { return other == a })
	a.hasTurn, t.current = true, append(t.current, a)
}

// await puts a among the accounts that wait for a turn.
func (t *turns) await(a *account) {
	if !slices.Contains(t.waiting, a) {
		t.waiting = append(t.waiting, a)
	}
}

// next begins the turn of an account that waits, if there is room. One with an edit in its
// line goes first.
func (t *turns) next() *account {
	if len(t.waiting) == 0 || !t.hasRoom() {
		return nil
	}
	a := t.waiting[max(slices.IndexFunc(t.waiting, func(a *account) bool { return len(a.urgent) > 0 }), 0)]
	t.begin(a)
	return a
}

// isRush reports whether so many accounts wait with edits that none is an exception. Their
// objects are then called behind all that are in the queue, so that the lines fill first.
func (t *turns) isRush() bool {
	var edited int
	for _, a := range t.waiting {
		if len(a.urgent) > 0 {
			edited++
		}
	}
	return edited > t.width
}

func (t *turns) end(a *account) {
	t.current = slices.DeleteFunc(t.current, func(other *account) bool { return other == a })
	if a.hasTurn {
		t.ended = append(slices.DeleteFunc(t.ended, func(name string) bool { return name == a.name }), a.name)
		t.ended = t.ended[max(len(t.ended)-t.width, 0):]
	}
}

// shiftToPhase returns what to add to a wait of one period, so that all objects of the same
// accounts come due at one moment. It is at most a tenth, so they get there within five periods.
func shiftToPhase(accounts []string, now time.Time, period time.Duration) time.Duration {
	digest := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(accounts)), "\x00")))
	phase := time.Duration(binary.BigEndian.Uint16(digest[:])) * (period >> 16)
	shift := (phase-time.Duration(now.UnixNano())%period+period+period/2)%period - period/2
	return min(max(shift, -period/10), period/10)
}
