// Package pool shares provider processes among operations, and replaces them
// without making anybody wait.
package pool

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// ErrClosed is the error of a pool that has been closed.
var ErrClosed = errors.New("closed")

const (
	startTimeout = 5 * time.Minute // a provider may log in while it starts
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 30 * time.Second
)

// Process is what a pool runs.
type Process interface {
	Done() <-chan struct{}
	Err() error
	// Wear is the work that it has done, counted in typical leases.
	Wear() int
	Interrupt(context.Context)
	Close()
}

// Reason says why a process takes the place of an earlier one.
type Reason string

// The reasons for a restart. It is empty for a first start.
const (
	Expired     Reason = "ttl"
	Crashed     Reason = "crash"
	Interrupted Reason = "interrupt"
)

// Starter starts a process that is ready for use. ctx bounds only the start.
type Starter[P Process] func(ctx context.Context, why Reason) (P, error)

// Limits bound a pool.
type Limits struct {
	// TTL is the number of leases after which a process is replaced.
	TTL int
	// Idle is how long a process is kept without a lease.
	Idle time.Duration
	// Max caps the processes that take new leases. As many again may be in
	// the course of being replaced.
	Max int
}

// Pool keeps at most one process in service for each key.
type Pool[P Process] struct {
	limits Limits
	life   context.Context
	end    context.CancelFunc
	work   sync.WaitGroup

	mu       sync.Mutex
	entries  map[string]*entry[P]
	members  map[*member[P]]struct{}
	seats    int           // processes that count towards Max, starting or stopping ones too
	standing int           // the others: successors that are starting, predecessors that drain
	changed  chan struct{} // closed and renewed when a waiter should look again
}

// entry is the state of one key.
type entry[P Process] struct {
	key      string
	single   bool // it serves one lease, and is in no map
	current  *member[P]
	starting bool
	waiters  int
	why      Reason

	failures  int
	failure   error
	notBefore time.Time
}

// New returns an empty pool.
func New[P Process](limits Limits) *Pool[P] {
	p := &Pool[P]{
		limits: limits, changed: make(chan struct{}),
		entries: map[string]*entry[P]{}, members: map[*member[P]]struct{}{},
	}
	p.life, p.end = context.WithCancel(context.Background())
	return p
}

// Acquire leases the process for key, starting it if need be. An empty key
// gets a process to itself, which ends with the lease.
//
// It waits for a first start, and for room under the cap. While a key backs off
// after failures, it returns the last of them.
func (p *Pool[P]) Acquire(ctx context.Context, key string, start Starter[P]) (*Lease[P], error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.entries[key]
	if e == nil {
		if e = (&entry[P]{key: key, single: key == ""}); !e.single {
			p.entries[key] = e
		}
	}
	e.waiters++
	defer p.leave(e)

	for failures := e.failures; ; {
		if m := e.current; m != nil && m.process.Err() != nil {
			p.crashed(m)
		}
		backingOff := time.Until(e.notBefore)
		switch {
		case p.life.Err() != nil:
			return nil, ErrClosed
		case ctx.Err() != nil:
			return nil, fmt.Errorf("wait for a provider process: %w", context.Cause(ctx))
		case e.current != nil:
			lease := p.lease(e.current)
			if p.isSpent(e.current) && !e.single && !e.starting && backingOff <= 0 && p.standing < p.limits.Max {
				e.why = Expired
				p.launch(e, start, &p.standing)
			}
			return lease, nil
		case e.starting:
		case e.failures > failures && !e.notBefore.IsZero():
			return nil, e.failure
		case backingOff > 0:
			return nil, fmt.Errorf("not started again for %s: %w", backingOff.Round(time.Millisecond), e.failure)
		case p.seats < p.limits.Max:
			p.launch(e, start, &p.seats)
		default:
			p.evict()
		}
		p.wait(ctx)
	}
}

// wait lets go of the lock until something changes.
func (p *Pool[P]) wait(ctx context.Context) {
	changed := p.changed
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-changed:
	case <-ctx.Done():
	}
}

func (p *Pool[P]) notify() {
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *Pool[P]) leave(e *entry[P]) {
	e.waiters--
	if e.current != nil {
		p.settle(e.current)
	}
	p.forget(e)
}

// forget drops an entry with nothing left to remember. Rotating credentials
// make an endless supply of keys.
func (p *Pool[P]) forget(e *entry[P]) {
	remembersFailure := e.failures > 0 && time.Since(e.notBefore) < maxBackoff
	if e.current == nil && !e.starting && e.waiters == 0 && e.why == "" && !remembersFailure && p.entries[e.key] == e {
		delete(p.entries, e.key)
	}
}

// forgetLater gives the next start the time to learn why it is a restart, and
// how long it should back off.
func (p *Pool[P]) forgetLater(e *entry[P]) {
	time.AfterFunc(2*maxBackoff, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		e.why = ""
		p.forget(e)
	})
}

// launch starts a process in the background, charged to *count until it is up.
func (p *Pool[P]) launch(e *entry[P], start Starter[P], count *int) {
	why := e.why
	e.starting = true
	*count++
	p.work.Go(func() {
		ctx, cancel := context.WithTimeout(p.life, startTimeout)
		defer cancel()
		process, err := start(ctx, why)

		p.mu.Lock()
		defer p.mu.Unlock()
		defer p.notify()
		e.starting = false
		*count--
		if err != nil {
			e.fail(err)
			p.forgetLater(e)
			return
		}
		if e.current != nil {
			p.retire(e.current, "")
		}
		e.why = ""
		p.admit(e, process)
	})
}

func (e *entry[P]) fail(err error) {
	e.failures++
	e.failure = err
	e.notBefore = time.Now().Add(min(firstBackoff<<min(e.failures-1, 16), maxBackoff))
}

// evict makes room by stopping the process that has been idle longest, unless
// one is on its way out already.
func (p *Pool[P]) evict() {
	var oldest *member[P]
	for m := range p.members {
		if m.stopping && m.seated {
			return
		}
		if m.isIdle() && (oldest == nil || m.idleSince.Before(oldest.idleSince)) {
			oldest = m
		}
	}
	if oldest != nil {
		p.stop(oldest)
	}
}

// Close stops every process, leased or not, and waits until they are gone.
func (p *Pool[P]) Close() {
	p.mu.Lock()
	p.end()
	for m := range p.members {
		p.stop(m)
	}
	p.notify()
	p.mu.Unlock()
	p.work.Wait()
}
