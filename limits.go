package settle

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// limiters enforces the Limits of each handle.
type limiters struct {
	mu       sync.Mutex
	byHandle map[limiterKey]*limiter
}

type limiterKey struct {
	handle ProviderHandle
	limits Limits
}

type limiter struct {
	users int
	rate  *rate.Limiter // nil for no limit
	seats chan struct{} // likewise
}

// enter waits until the setup's limits let the operation start. A caller who is
// waiting too is not held up for long: others' changes may take an hour.
func (r *run) enter() error {
	ctx, limits := r.ctx, r.w.setup.Limits
	if limits.Concurrency <= 0 && limits.PerSecond <= 0 {
		return nil
	}
	if !r.detached {
		patience := r.timeouts.Read
		if async := r.w.options.async; async != nil {
			patience = max(async.wait, time.Second)
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	done, err := r.store.limiters.admit(ctx, r.w.handle, limits)
	switch {
	case err == nil:
		r.cleanup = append(r.cleanup, done)
	case r.ctx.Err() == nil:
		err = fmt.Errorf("%w: its provider is at its limits", ErrBusy)
	}
	return err
}

// admit waits until an operation may start, and returns what ends it.
func (ls *limiters) admit(ctx context.Context, handle ProviderHandle, limits Limits) (done func(), err error) {
	l := ls.join(limiterKey{handle, limits})
	seated := false
	done = func() {
		if seated {
			<-l.seats
		}
		ls.mu.Lock()
		defer ls.mu.Unlock()
		l.users--
	}
	if l.seats != nil {
		select {
		case l.seats <- struct{}{}:
			seated = true
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if err == nil && l.rate != nil {
		err = l.rate.Wait(ctx)
	}
	if err != nil {
		done()
		return nil, fmt.Errorf("wait within the provider's limits: %w", err)
	}
	return done, nil
}

func (ls *limiters) join(key limiterKey) *limiter {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byHandle[key]
	if l == nil {
		// Rotating credentials make ever new handles, so drop those at rest.
		maps.DeleteFunc(ls.byHandle, func(_ limiterKey, l *limiter) bool {
			return l.users == 0 && (l.rate == nil || l.rate.TokensAt(time.Now()) >= float64(l.rate.Burst()))
		})
		l = &limiter{}
		if key.limits.Concurrency > 0 {
			l.seats = make(chan struct{}, key.limits.Concurrency)
		}
		if key.limits.PerSecond > 0 {
			l.rate = rate.NewLimiter(rate.Limit(key.limits.PerSecond), max(key.limits.Burst, 1))
		}
		ls.byHandle[key] = l
	}
	l.users++
	return l
}
