package loop

import (
	"context"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// jitter is the fraction by which each wait varies, so that configurations that
// started together spread out.
const jitter = 0.1

// An entry is a configuration's place in the schedule. Loop.mu guards it.
type entry struct {
	name      string
	inputs    inputs
	approvals approvals
	// known means that the source or the state directory has had it, and missed
	// counts the listings since.
	known  bool
	missed int

	running   bool
	triggered time.Time // zero if it is not
	ended     time.Time
	luck      float64 // from -1 to 1: this wait's share of the jitter
	failures  int
	last      Result
}

func (l *Loop) entry(name string) *entry {
	if l.entries[name] == nil {
		l.entries[name] = &entry{name: name}
	}
	return l.entries[name]
}

func (e *entry) trigger() {
	if e.triggered.IsZero() {
		e.triggered = time.Now()
	}
}

// heldBack reports whether other options might let its last plan through.
func (e *entry) heldBack() bool {
	return e.last.Outcome == OutcomeBlocked || e.last.Outcome == OutcomePlanned
}

// due is worked out each time, so that new options move it.
func (e *entry) due(s *settings) time.Time {
	if !e.triggered.IsZero() {
		return e.triggered
	}
	wait := s.resyncOf(e.inputs)
	if e.failures > 0 {
		wait = min(wait, s.firstRetry)
		for i := 1; i < e.failures && wait < s.lastRetry; i++ {
			wait += min(wait, s.lastRetry-wait)
		}
	}
	return e.ended.Add(wait).Add(time.Duration(float64(wait) * jitter * e.luck))
}

// dispatch starts the passes that are due, the longest overdue first, and
// returns how long it is until the next.
func (l *Loop) dispatch(ctx context.Context, workers *sync.WaitGroup) (wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, now := l.shared.settings.Load(), time.Now()
	wait = time.Hour // anything sooner comes with a wake-up
	var ready []*entry
	for _, e := range l.entries {
		if e.running || !e.known || e.missed > 0 && e.missed < withdrawnAfter {
			continue
		}
		if until := e.due(s).Sub(now); until > 0 {
			wait = min(wait, until)
		} else {
			ready = append(ready, e)
		}
	}
	slices.SortFunc(ready, func(a, b *entry) int { return a.due(s).Compare(b.due(s)) })
	for _, e := range ready {
		if l.running >= s.workers || l.stopped || ctx.Err() != nil {
			break
		}
		l.shared.metrics.waits.Observe(now.Sub(e.due(s)).Seconds())
		l.running++
		e.running, e.triggered = true, time.Time{}
		runner := &Runner{shared: l.shared, name: e.name, inputs: e.inputs, approvals: &e.approvals}
		work := (*pass).reconcile
		if e.missed > 0 {
			work = (*pass).withdraw
		}
		workers.Go(func() { l.serve(ctx, e, runner, work) })
	}
	return wait
}

func (l *Loop) serve(ctx context.Context, e *entry, runner *Runner, work func(*pass, context.Context) (Outcome, error)) {
	before := l.shared.settings.Load()
	result := runner.run(ctx, work)
	if ctx.Err() != nil && abandoned(result) {
		return
	}
	// The entry is current before the callback, which may approve this result,
	// and busy until after it, which keeps the calls in order.
	l.mu.Lock()
	l.shared.metrics.count(e.last, -1)
	l.shared.metrics.count(result, +1)
	e.last = Result{Outcome: result.Outcome, Drift: result.Drift}
	if e.failures++; result.Outcome != OutcomeFailed {
		e.failures = 0
	}
	if e.heldBack() && l.shared.settings.Load() != before {
		e.trigger()
	}
	l.mu.Unlock()

	l.announce(result)
	gone := result.Outcome == OutcomeDestroyed || result.Outcome == OutcomeOrphaned ||
		checkName(e.name) != nil || !exists(filepath.Join(l.shared.stateDir, e.name, recordFile))

	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	e.running, e.ended, e.luck = false, time.Now(), 2*rand.Float64()-1
	if gone && e.missed > 0 {
		l.shared.metrics.count(e.last, -1)
		delete(l.entries, e.name)
	}
	wake(l.reschedule)
}

// announce logs a result, since no caller is there to return it to, and
// reports it.
func (l *Loop) announce(result Result) {
	log := l.shared.settings.Load().log.WithValues("configuration", result.Name, "outcome", result.Outcome)
	switch result.Outcome {
	case OutcomeFailed, OutcomeBlocked:
		log.Error(result.Err, "pass ended")
	case OutcomeUnchanged:
		log.V(1).Info("pass ended")
	default:
		log.Info("pass ended", "add", result.Add, "change", result.Change, "destroy", result.Destroy)
	}
	l.shared.report(result)
}
