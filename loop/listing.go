package loop

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"time"
)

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
			case <-l.relist: // the interval may have changed
			case <-time.After(time.Until(last.Add(l.shared.settings.Load().listInterval))):
				due = true
			}
		}
	}
}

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
			return invalid("two are named %q", c.Name)
		}
		listed[c.Name] = c.inputs()
	}
	// Some may have been withdrawn while no loop was running.
	var stored []Result
	if !l.listed { // only this goroutine writes it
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
