package settletest

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// A call that fails with one of these takes effect all the same.
var (
	// ErrLostReply leaves settle without an answer, as a crash would.
	ErrLostReply = errors.New("the reply was lost")
	// ErrHalfway reports a failure beside the new state, so a create is tainted.
	ErrHalfway = errors.New("the call failed halfway")
)

// Intercept runs hook before every call from now on, after any earlier hooks. It
// may block, and should then return when ctx ends. Its error fails the call.
func (p *Provider) Intercept(hook func(ctx context.Context, call Call) error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hooks = append(p.hooks, hook)
}

// FailNext fails the next call of a kind with err.
func (p *Provider) FailNext(op Op, err error) {
	var used atomic.Bool
	p.Intercept(func(_ context.Context, call Call) error {
		if call.Op == op && used.CompareAndSwap(false, true) {
			return err
		}
		return nil
	})
}

// Delay makes every call of a kind take d longer.
func (p *Provider) Delay(op Op, d time.Duration) {
	p.Intercept(func(ctx context.Context, call Call) error {
		if call.Op != op {
			return nil
		}
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}
