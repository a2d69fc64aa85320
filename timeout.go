package settle

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// timeoutError is the cause with which one of our own deadlines ends a context.
type timeoutError struct {
	step  string
	after time.Duration
}

func (e timeoutError) Error() string {
	return fmt.Sprintf("the %s timeout of %s passed", e.step, e.after)
}
func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

func timedOut(ctx context.Context) bool {
	_, ok := errors.AsType[timeoutError](context.Cause(ctx))
	return ok
}

// reading returns the context for one step that changes no object.
func (c *claim) reading() (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(c.ctx, c.timeouts.Read, timeoutError{"read", c.timeouts.Read})
}
