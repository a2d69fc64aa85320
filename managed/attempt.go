package managed

import (
	"context"
	"errors"

	"github.com/settle/settle"
)

// attempt makes the pass's call to the store, with the context and the options
// that converging and destroying share.
func (p *Pass[T]) attempt(ctx context.Context, call func(context.Context, []settle.WorkspaceOption) error) error {
	resolutions, err := p.resolutions()
	if err != nil {
		return err
	}
	// A manager that stops must not interrupt a create until the drain is over.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(p.r.drained, cancel)()
	err = call(ctx, []settle.WorkspaceOption{
		settle.WithGate(p.gate), settle.WithResolution(resolutions...),
		settle.WithAsync(p.r.settings.asyncAfter, func(context.Context, error) error {
			p.r.watcher.wake(p.name)
			return nil
		}),
	})
	if unchecked, ok := errors.AsType[uncheckedError](err); ok {
		return unchecked
	}
	return p.explainLoss(ctx, err)
}
