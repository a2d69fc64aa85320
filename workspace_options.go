package settle

import (
	"context"
	"slices"
	"time"
)

// WorkspaceOption configures the operations of a workspace or a group.
type WorkspaceOption func(*workspaceOptions)

type workspaceOptions struct {
	gate        Gate
	async       *asyncOption
	resolutions []Resolution

	// group is the key of the group that the resource belongs to, and recorded
	// says that its inventory expects the resource to have a record.
	group    string
	recorded bool
}

type asyncOption struct {
	wait     time.Duration
	callback CallbackFn
}

func newOptions(opts []WorkspaceOption) workspaceOptions {
	if len(opts) == 0 {
		return workspaceOptions{}
	}
	var o workspaceOptions
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

func (o *workspaceOptions) resolution(intent string) (_ Resolution, found bool) {
	i := slices.IndexFunc(o.resolutions, func(r Resolution) bool { return r.Intent == intent })
	if i < 0 {
		return Resolution{}, false
	}
	return o.resolutions[i], true
}

// Gate sees each plan that would create, update, replace or delete an object,
// just before it is carried out. Its error stops that, and comes back wrapped in
// [ErrRefused].
type Gate func(ctx context.Context, plan PlanResult) error

// WithGate has gate approve every change. By default all are made.
func WithGate(gate Gate) WorkspaceOption {
	return func(o *workspaceOptions) { o.gate = gate }
}

// WithAsync keeps a slow change from holding up its caller. If a change has not
// ended after wait, the call returns [ErrPending], as do further ones while it
// goes on in the background, and callback, which may be nil, runs when it ends.
// If it fails, the next call returns its error in place of trying again.
//
// By default a call waits for its changes.
func WithAsync(wait time.Duration, callback CallbackFn) WorkspaceOption {
	return func(o *workspaceOptions) { o.async = &asyncOption{wait, callback} }
}

// WithResolution says what became of unconfirmed creates, so that the call can
// go on from there.
func WithResolution(resolutions ...Resolution) WorkspaceOption {
	return func(o *workspaceOptions) { o.resolutions = append(slices.Clip(o.resolutions), resolutions...) }
}
