package settle

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/settle/settle/internal/findby"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/recovery"
	"github.com/settle/settle/internal/redact"
	"github.com/settle/settle/internal/timeout"
)

// UnconfirmedCreateError means that a create was begun and its result never
// arrived, so that an object may exist of which there is no record. settle has no
// way to look for it, or has found several. Nothing more is done to the resource
// until a [Resolution] says which way it went.
type UnconfirmedCreateError struct {
	// Intent identifies the create.
	Intent  string
	Started time.Time
	// Err is why the result was lost, if this process saw it happen, or else
	// which objects were found.
	Err error
}

func (e *UnconfirmedCreateError) Error() string {
	text := fmt.Sprintf("the create begun at %s is unconfirmed: find out whether the object exists, and resolve intent %s",
		e.Started.Format(time.RFC3339), e.Intent)
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

func (e *UnconfirmedCreateError) Unwrap() error { return e.Err }

func unconfirmed(open *record.Intent, cause error) error {
	return &UnconfirmedCreateError{Intent: open.Nonce, Started: open.Started, Err: cause}
}

// Resolution says what became of a create that is unconfirmed.
type Resolution struct {
	// Intent is that of the [*UnconfirmedCreateError]. A resolution applies to
	// no other, so it is harmless once it has been used.
	Intent string
	// Created means that the object exists, and is to be imported by ID.
	// Otherwise there is none, or it has been deleted, and it may be created again.
	Created bool
	ID      string
}

// WithResolution says what became of unconfirmed creates, so that the call can
// go on from there.
func WithResolution(resolutions ...Resolution) WorkspaceOption {
	return func(o *workspaceOptions) {
		for _, r := range resolutions {
			o.advice.Resolutions = append(slices.Clip(o.advice.Resolutions), recovery.Resolution(r))
		}
	}
}

// WithStoppedWriter says that the process which began an intent has ended. A call that would
// return [ErrBusy] until that intent's deadline then goes on as after a crash. The error
// has the intent's ID, and so does [WorkspaceStore.Describe].
func WithStoppedWriter(intent string) WorkspaceOption {
	return func(o *workspaceOptions) {
		o.advice.StoppedWriters = append(slices.Clip(o.advice.StoppedWriters), intent)
	}
}

// Finder returns the import IDs of the objects that a request describes: every such object,
// and no other. It usually reads a data source.
type Finder func(ctx context.Context, request FindRequest) (ids []string, err error)

// FindRequest is what a [Finder] is asked.
type FindRequest struct {
	// Store and Setup reach the resource's provider.
	Store *WorkspaceStore
	Setup Setup
	// Type is the resource's.
	Type string
	// By has the value at each path of [Resource.FindBy].
	By map[string]Value
}

// WithFinder has find serve [Resource.FindBy] for one resource type. By default the
// provider lists the type, if it can.
func WithFinder(resourceType string, find Finder) WorkspaceStoreOption {
	return func(o *storeOptions) { o.finders[resourceType] = find }
}

// finder returns the store's Finder for a type, as one operation calls it, or nil.
func (s *WorkspaceStore) finder(resourceType string, config *provider.Config, limit time.Duration, secrets *redact.Secrets) findby.Finder {
	find := s.finders[resourceType]
	if find == nil {
		return nil
	}
	return func(ctx context.Context, by map[string]string) ([]string, error) {
		request := FindRequest{Store: s, Setup: setupOf(config.Setup, nil), Type: resourceType, By: map[string]Value{}}
		request.Setup.Limits = Limits{} // the operation holds a place within them, which may be the only one
		for path, text := range by {
			request.By[path] = Value{tree: text}
		}
		ctx, cancel := timeout.With(ctx, "read", limit)
		defer cancel()
		ids, err := find(ctx, request)
		return ids, redact.Error(err, secrets)
	}
}
