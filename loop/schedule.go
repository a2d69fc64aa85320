package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"time"
)

// maxJitter is the fraction by which a wait may vary, so that configurations that
// started together spread out.
const maxJitter = 0.1

// An entry is a configuration's place in the schedule. Loop.mu guards it.
type entry struct {
	name      string
	inputs    inputs
	approvals approvals
	// known means that the source or the state directory has had the configuration, and
	// missed counts the listings in a row that have lacked it.
	known  bool
	missed int

	running   bool
	triggered time.Time // zero if it is not
	ended     time.Time
	jitter    float64 // this wait's share of maxJitter, from -1 to 1
	failures  int
	last      Result

	// urgent means that the running pass was triggered, so its dependents wait for it.
	urgent bool
	// waiting means that its pass was, or may yet be, blocked for the sake of another entry.
	waiting bool
	// published identifies the outputs that the last pass left for its dependents.
	published string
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

// due returns when the entry's next pass should start. It is worked out each time,
// so that new options move it.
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
	return e.ended.Add(wait).Add(time.Duration(float64(wait) * maxJitter * e.jitter))
}

// dispatch starts the passes that are due, the longest overdue first, and
// returns how long it is until the next.
func (l *Loop) dispatch(ctx context.Context, workers *sync.WaitGroup) (wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, now := l.shared.settings.Load(), time.Now()
	wait = time.Hour // Anything sooner comes with a wake-up.
	var ready []*entry
	behind := map[*entry]bool{}
	for _, e := range l.entries {
		if e.running || !e.known || e.missed > 0 && e.missed < withdrawnAfter || l.isBehind(e, behind) {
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
		e.running, e.urgent, e.triggered = true, !e.triggered.IsZero(), time.Time{}
		runner := &Runner{shared: l.shared, name: e.name, inputs: e.inputs, approvals: &e.approvals}
		do := (*pass).reconcile
		if e.missed > 0 {
			// It counts as waiting from now, in case its last dependent goes during the pass.
			do, e.waiting = (*pass).withdraw, true
		}
		workers.Go(func() { l.runPass(ctx, e, runner, do) })
	}
	return wait
}

// isBehind reports whether e should let something that it depends on, however indirectly,
// go first. The bottom of a diamond then has one pass, with all its inputs new. Passes
// that are only due hold nobody up, or a short interval would starve their dependents.
func (l *Loop) isBehind(e *entry, known map[*entry]bool) bool {
	if behind, ok := known[e]; ok || e.missed > 0 || e.inputs.invalid != nil { // A cycle is invalid.
		return behind
	}
	known[e] = slices.ContainsFunc(e.inputs.dependsOn, func(d Dependency) bool {
		first := l.entries[d.Name]
		return first != nil && first.known && first.missed == 0 &&
			(!first.triggered.IsZero() || first.running && first.urgent || l.isBehind(first, known))
	})
	return known[e]
}

// triggerDependents triggers the entries that wait on the pass that e has just made: those
// that take its outputs, and those whose destroy it may have held up.
func (l *Loop) triggerDependents(e *entry, outcome Outcome, published string) {
	changed := published != "" && (published != e.published || outcome == OutcomeApplied)
	letGo := outcome != OutcomeBlocked && outcome != OutcomeFailed && (e.urgent || outcome != OutcomeUnchanged)
	e.published = published
	for _, other := range l.entries {
		isDependent := other.missed == 0 && slices.ContainsFunc(other.inputs.dependsOn, func(d Dependency) bool { return d.Name == e.name })
		awaitsDestroy := other.missed >= withdrawnAfter && other.waiting
		if other != e && (changed && isDependent || letGo && awaitsDestroy) {
			other.trigger()
		}
	}
}

// runPass makes one pass that dispatch has started, reports its result, and puts the
// entry back in the schedule.
func (l *Loop) runPass(ctx context.Context, e *entry, runner *Runner, do job) {
	before := l.shared.settings.Load()
	result := runner.run(ctx, do)
	if ctx.Err() != nil && result.abandoned() {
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
	published := publishedDigest(l.shared.stateDir, e.name)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.triggerDependents(e, result.Outcome, published)
	e.waiting = result.waiting()
	l.running--
	e.running, e.ended, e.jitter = false, time.Now(), 2*rand.Float64()-1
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
	switch {
	case result.waiting():
		log.Info("pass ended", "reason", result.errorText())
	case result.Err != nil:
		log.Error(result.Err, "pass ended")
	case result.Outcome == OutcomeUnchanged:
		log.V(1).Info("pass ended")
	default:
		log.Info("pass ended", "add", result.Add, "change", result.Change, "destroy", result.Destroy)
	}
	l.shared.report(result)
}

// withdrawnAfter is how many listings in a row must lack a configuration. A
// checkout or a rename can hide one from a single listing.
const withdrawnAfter = 2

// watch lists the source until ctx ends.
func (l *Loop) watch(ctx context.Context) {
	for {
		if err := l.list(ctx); err != nil && ctx.Err() == nil {
			l.shared.metrics.listErrors.Inc()
			l.announce(Result{Outcome: OutcomeFailed, Err: fmt.Errorf("list the configurations: %w", err)})
		}
		for last, due := time.Now(), false; !due; {
			select {
			case <-ctx.Done():
				return
			case <-l.relist: // The interval may have changed.
			case <-time.After(time.Until(last.Add(l.shared.settings.Load().listInterval))):
				due = true
			}
		}
	}
}

// list asks the source once, and triggers the entries that are new, have changed or
// are now withdrawn.
func (l *Loop) list(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, l.shared.settings.Load().timeout)
	defer cancel()
	configurations, err := l.source.List(ctx)
	if err != nil {
		return err
	}
	listed := make(map[string]inputs, len(configurations))
	for _, c := range configurations {
		if _, twice := listed[c.Name]; twice {
			return invalid("two configurations are named %q", c.Name)
		}
		listed[c.Name] = c.inputs()
	}
	for name, in := range listed {
		in.invalid = cmp.Or(in.invalid, checkCycle(name, func(name string) []string { return listed[name].dependencyNames() }))
		listed[name] = in
	}
	// Some may have been withdrawn while no loop was running.
	var stored []Result
	if !l.listed { // Only this goroutine writes the field.
		if stored, err = LastResults(l.shared.stateDir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.listed = true
	for _, result := range stored {
		if result.Outcome != OutcomeOrphaned {
			l.entry(result.Name).known = true
		}
	}
	for name, in := range listed {
		e := l.entry(name)
		if !e.known || e.missed > 0 || !reflect.DeepEqual(e.inputs, in) {
			e.failures = 0
			e.trigger()
		}
		e.known, e.missed, e.inputs = true, 0, in
	}
	for name, e := range l.entries {
		if _, ok := listed[name]; ok {
			continue
		}
		if !e.known {
			delete(l.entries, name)
		} else if e.missed++; e.missed == withdrawnAfter {
			e.failures = 0
			e.trigger()
		}
	}
	wake(l.reschedule)
	return nil
}
