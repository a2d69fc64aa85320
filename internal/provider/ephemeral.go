package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/native"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/redact"
	"github.com/settle/settle/internal/timeout"
	"github.com/settle/settle/internal/tree"
)

const (
	// upkeepTimeout bounds a renewal or a close, which no caller can cancel.
	upkeepTimeout = 30 * time.Second
	// leastRenewal spaces out the renewals of a provider that asks for them in the past.
	leastRenewal = 100 * time.Millisecond
)

// ephemeral is an ephemeral resource from its open to its close.
//
// It is open while anybody holds it. Its first holder is the [Scope] that it was opened
// in. The others find it through the marks on its values: each operation that has one
// among its inputs, and each ephemeral resource that was opened with one. So work that
// outlasts its caller keeps its credentials, and a resource is closed before those that
// it depends on. The last to let go closes it, on its own goroutine.
//
// Renewals and the close go to the process that opened it, which it keeps a lease on.
type ephemeral struct {
	engine  *native.Engine
	lease   *Lease
	secrets *redact.Secrets
	log     logr.Logger
	timeout time.Duration
	// close makes the provider's call and lets go of all else, once.
	close func() error

	// ticket belongs to keepRenewed until stopped is closed.
	ticket        *native.Ticket
	stop, stopped chan struct{}

	mu      sync.Mutex
	holders int
	// lapsed is the failure of a renewal, after which the values are not to be trusted.
	lapsed error
}

// OpenEphemeral opens an ephemeral resource in scope, and returns its attributes, marked.
// inputs are the origins of the ephemeral values in config and in the setup. The session
// is of no further use.
func (s *Session) OpenEphemeral(ctx context.Context, config *engine.Config, inputs []tree.Origin, scope *Scope) (any, error) {
	if err := s.Validate(ctx, config, record.Locator{}); err != nil {
		return nil, err
	}
	releaseInputs, err := KeepOpen(inputs)
	if err != nil {
		return nil, err
	}

	// Without the reply, what the provider has opened could never be closed.
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(s.host.options.Grace, giveUp) })()
	var attributes any
	var ticket *native.Ticket
	err = s.callProvider(patient, func(ctx context.Context) (err error) {
		attributes, ticket, err = s.engine.(*native.Engine).Open(ctx, config.Value)
		return err
	})
	if ticket == nil {
		releaseInputs()
		return nil, err
	}

	s.job.Secrets.SeePlan(tree.Hide(attributes))
	e := s.newEphemeral(ticket, releaseInputs)
	if err == nil {
		err = ctx.Err()
	}
	if err == nil {
		err = scope.add(e)
	}
	if err != nil {
		logUnclosed(e.log, e.release()) // the caller has most often left by now
		return nil, err
	}
	return tree.Ephemeral(attributes, e), nil
}

// newEphemeral passes the session's lease on to a resource that has just been opened. Its
// place within the setup's limits stays with the session, since it does next to no work.
func (s *Session) newEphemeral(ticket *native.Ticket, releaseInputs func()) *ephemeral {
	s.leasePassed = true
	e := &ephemeral{
		engine: s.nativeEngine(s.lease, nil), lease: s.lease, secrets: s.job.Secrets,
		log: s.host.options.Log.WithValues("type", s.job.Type), timeout: min(s.job.ReadTimeout, upkeepTimeout),
		ticket: ticket, stop: make(chan struct{}), stopped: make(chan struct{}), holders: 1,
	}
	open, forget := &s.host.ephemerals, s.lease.Process.logs.remember(e.secrets)
	e.close = sync.OnceValue(func() error {
		defer open.remove(e)
		defer releaseInputs()
		defer e.lease.Release()
		defer forget()
		close(e.stop)
		<-e.stopped
		return errors.Join(e.lapsed, e.call("close", e.engine.Close))
	})
	open.add(e)
	go e.keepRenewed()
	return e
}

// keepRenewed renews the resource whenever its provider has asked for that. As with the
// CLIs, a renewal that fails is the last.
func (e *ephemeral) keepRenewed() {
	defer close(e.stopped)
	for !e.ticket.RenewAt.IsZero() {
		select {
		case <-e.stop:
			return
		case <-time.After(max(time.Until(e.ticket.RenewAt), leastRenewal)):
		}
		if err := e.call("renew", e.engine.Renew); err != nil {
			e.log.Error(err, "an ephemeral resource has lapsed")
			e.mu.Lock()
			defer e.mu.Unlock()
			e.lapsed = err
			return
		}
	}
}

func (e *ephemeral) call(verb string, method func(context.Context, *native.Ticket) error) error {
	ctx, cancel := timeout.With(context.Background(), verb, e.timeout)
	defer cancel()
	err := method(ctx, e.ticket)
	if err == nil {
		return nil
	}
	if timeout.Passed(ctx) {
		e.lease.Retire() // it may be hung
	}
	return fmt.Errorf("%s the ephemeral %s: %w", verb, e.engine.Type, redact.Error(err, e.secrets))
}

// Hold implements [tree.Origin].
func (e *ephemeral) Hold() (release func(), _ error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.holders == 0:
		return nil, errs.Invalidf("a value of the ephemeral %s is used after that was closed: open it again", e.engine.Type)
	case e.lapsed != nil:
		return nil, e.lapsed
	}
	e.holders++
	return func() { logUnclosed(e.log, e.release()) }, nil
}

// release lets go of one hold. If that was the last, it returns how the close went.
func (e *ephemeral) release() error {
	e.mu.Lock()
	e.holders--
	last := e.holders == 0
	e.mu.Unlock()
	if !last {
		return nil
	}
	return e.close()
}

// logUnclosed reports the failure of a close that no caller waits for. err may be nil.
func logUnclosed(log logr.Logger, err error) {
	if err != nil {
		log.Error(err, "an ephemeral resource did not end cleanly")
	}
}

// KeepOpen keeps all of origins open until release is called, or else none.
func KeepOpen(origins []tree.Origin) (release func(), _ error) {
	if len(origins) == 0 {
		return func() {}, nil
	}
	releaseFirst, err := origins[0].Hold()
	if err != nil {
		return nil, err
	}
	releaseRest, err := KeepOpen(origins[1:])
	if err != nil {
		releaseFirst()
		return nil, err
	}
	return func() { releaseRest(); releaseFirst() }, nil
}

// Scope is what ephemeral resources are opened for: a group's pass, a caller's function,
// or a login. The zero value is ready for use, and is safe for concurrent use.
type Scope struct {
	mu     sync.Mutex
	ended  bool
	opened []*ephemeral
}

// ErrScopeEnded is the error of an open that has outlasted its scope, and was undone.
var ErrScopeEnded = errors.New("what it was opened for has ended")

func (s *Scope) add(e *ephemeral) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return ErrScopeEnded
	}
	s.opened = append(s.opened, e)
	return nil
}

// End lets go of the scope's resources, the latest first. It returns the failures of those
// that it has closed, and leaves the others to their last holders.
func (s *Scope) End() (err error) {
	s.mu.Lock()
	opened := s.opened
	s.opened, s.ended = nil, true
	s.mu.Unlock()
	for _, e := range slices.Backward(opened) {
		err = errors.Join(err, e.release())
	}
	return err
}

// ephemerals are those of a host that are open, in the order in which they were opened.
type ephemerals struct {
	mu   sync.Mutex
	open []*ephemeral
}

func (all *ephemerals) add(e *ephemeral) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open = append(all.open, e)
}

func (all *ephemerals) remove(e *ephemeral) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open = slices.DeleteFunc(all.open, func(other *ephemeral) bool { return other == e })
}

func (all *ephemerals) list() []*ephemeral {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Clone(all.open)
}

// closeAll closes those that are still held, while their processes still run.
func (all *ephemerals) closeAll() {
	for _, e := range slices.Backward(all.list()) {
		logUnclosed(e.log, e.close())
	}
}

// AddTo implements [redact.Source].
func (all *ephemerals) AddTo(set *redact.Set) {
	for _, e := range all.list() {
		e.secrets.AddTo(set)
	}
}
