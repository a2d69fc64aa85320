// Package pool shares provider processes among operations. It replaces a process
// before it grows stale, without making anybody wait, and has keys take turns when
// there are more of them than processes.
package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	// WorkDone is the work that it has done, counted in typical leases.
	WorkDone() int
	// Expires is when its credentials end, or the zero time.
	Expires() time.Time
	Interrupt(context.Context)
	Close()
}

// Reason says why a process takes the place of an earlier one.
type Reason string

// The reasons for a restart. It is empty for a first start.
const (
	UsedUp      Reason = "ttl"
	Aged        Reason = "age"
	Crashed     Reason = "crash"
	Interrupted Reason = "interrupt"
	Failed      Reason = "failure"
	Rotated     Reason = "rotation"
	Evicted     Reason = "eviction"
)

// Starter starts a process that is ready for use. ctx bounds only the start.
type Starter[P Process] func(ctx context.Context, why Reason) (P, error)

// Key says which process an operation can use.
type Key struct {
	// Name is equal for operations that share a process. An empty one gets a
	// process to itself, which ends with the lease.
	Name string
	// Family, if set, returns what is equal for names that differ only in their
	// credentials. Once the process of a new one is up, the last one's is retired.
	Family func() string
}

// Limits bound a pool.
type Limits struct {
	// TTL is the number of leases after which a process is replaced.
	TTL int
	// MaxAge is the age from which a process takes no new lease.
	MaxAge time.Duration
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
	families map[string]*entry[P] // the one whose process came up last
	members  map[*member[P]]struct{}
	seats    int // processes that count towards Max, starting or stopping ones too
	standing int // the others: successors that are starting, predecessors that drain
	// queue has the entries that wait for a seat, in the order in which they came.
	queue []*entry[P]
	// alarm runs schedule when the passing of time would let it make room.
	alarm *time.Timer
	// clock counts the calls of Acquire.
	clock int
}

// entry is the state of one key.
type entry[P Process] struct {
	name, family string
	current      *member[P]
	starting     bool
	waiters      []*waiter[P]
	why          Reason
	usage        usage
	// expiry drops the entry once it has been without a process for a while.
	expiry *time.Timer

	// restarts delays a start after crashes and failed starts, of which failure is the last.
	restarts backoff
	failure  error
	// refreshes spaces out the processes that are retired for a failed call.
	refreshes backoff
	refreshed time.Time
}

// waiter is one call of Acquire that found no process.
type waiter[P Process] struct {
	start Starter[P]
	done  chan struct{}
	lease *Lease[P] // these two are set before done is closed
	err   error
}

// backoff counts events that follow one another closely.
type backoff struct {
	count     int
	notBefore time.Time
}

// note counts an event, and doubles the wait that it brings, from first to longest.
func (b *backoff) note(first, longest time.Duration) {
	if time.Since(b.notBefore) > 2*longest {
		b.count = 0
	}
	b.notBefore = time.Now().Add(min(first<<min(b.count, 16), longest))
	b.count++
}

func (b *backoff) remaining() time.Duration { return max(time.Until(b.notBefore), 0) }

// New returns an empty pool.
func New[P Process](limits Limits) *Pool[P] {
	p := &Pool[P]{
		limits:  limits,
		entries: map[string]*entry[P]{}, families: map[string]*entry[P]{}, members: map[*member[P]]struct{}{},
	}
	p.life, p.end = context.WithCancel(context.Background())
	return p
}

// Acquire leases the process for key, starting it if need be.
//
// It waits for a first start, and for its turn under the cap. While a key backs
// off after failures, it returns the last of them.
func (p *Pool[P]) Acquire(ctx context.Context, key Key, start Starter[P]) (*Lease[P], error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.life.Err() != nil:
		return nil, ErrClosed
	case ctx.Err() != nil:
		return nil, errWait(ctx)
	}
	e := p.entry(key)
	p.clock++
	e.usage.note(p.clock)
	if e.current != nil {
		p.review(e.current)
	}
	if m := e.current; m != nil {
		lease := p.lease(m)
		if why := m.dueForSuccessor(p.limits); why != "" && !e.starting && e.restarts.remaining() == 0 && p.standing < p.limits.Max {
			e.why = why
			p.launch(e, start, &p.standing)
		}
		return lease, nil
	}
	if wait := e.restarts.remaining(); wait > 0 && !e.starting {
		return nil, fmt.Errorf("not started again for %s: %w", wait.Round(time.Millisecond), e.failure)
	}
	return p.await(ctx, e, start)
}

type fullKey struct{}

// WhenFull returns a context under which Acquire calls tell with the cap, if it needs a
// process and there is no room for one. tell must not call the pool.
func WhenFull(ctx context.Context, tell func(processes int)) context.Context {
	return context.WithValue(ctx, fullKey{}, tell)
}

func errWait(ctx context.Context) error {
	return fmt.Errorf("wait for a provider process: %w", context.Cause(ctx))
}

func (p *Pool[P]) entry(key Key) *entry[P] {
	e := p.entries[key.Name]
	if e == nil {
		if e = (&entry[P]{name: key.Name}); key.Name != "" {
			p.entries[key.Name] = e
		}
		if key.Family != nil {
			e.family = key.Family()
		}
	}
	return e
}

// await lets go of the lock until e's next process is up. All who wait for one key
// share its place in the queue, and are served together.
func (p *Pool[P]) await(ctx context.Context, e *entry[P], start Starter[P]) (*Lease[P], error) {
	w := &waiter[P]{start: start, done: make(chan struct{})}
	switch e.waiters = append(e.waiters, w); {
	case e.starting:
	case ctx.Value(startKey{}) == p:
		// A start that needs another process has a seat already, and all that have one may be waiting so.
		p.dequeue(e)
		p.launch(e, start, &p.standing)
	case len(e.waiters) == 1:
		if tell, ok := ctx.Value(fullKey{}).(func(int)); ok && p.seats >= p.limits.Max {
			tell(p.limits.Max)
		}
		p.queue = append(p.queue, e)
		p.schedule()
	}
	p.mu.Unlock()
	select {
	case <-w.done:
	case <-ctx.Done():
	case <-p.life.Done():
	}
	p.mu.Lock()
	if w.lease != nil || w.err != nil {
		return w.lease, w.err
	}
	if e.waiters = slices.DeleteFunc(e.waiters, func(other *waiter[P]) bool { return other == w }); len(e.waiters) == 0 {
		p.dequeue(e)
		p.forgetLater(e)
	}
	if p.life.Err() != nil {
		return nil, ErrClosed
	}
	return nil, errWait(ctx)
}

func (p *Pool[P]) dequeue(e *entry[P]) {
	p.queue = slices.DeleteFunc(p.queue, func(other *entry[P]) bool { return other == e })
}

// serve ends the wait of all who wait for e, with a lease on its process or with err.
func (p *Pool[P]) serve(e *entry[P], err error) {
	for _, w := range e.waiters {
		if w.err = err; err == nil {
			w.lease = p.lease(e.current)
		}
		close(w.done)
	}
	e.waiters = nil
}

// forgetLater drops an entry that stays without a process, since rotating credentials
// make an endless supply of keys. Until then it knows why its next start is a
// restart, how long that should back off, and how often the key is used.
func (p *Pool[P]) forgetLater(e *entry[P]) {
	if e.name == "" || p.life.Err() != nil {
		return
	}
	if e.expiry != nil {
		e.expiry.Stop()
	}
	e.expiry = time.AfterFunc(max(p.limits.Idle, 2*maxBackoff), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if e.current == nil && !e.starting && len(e.waiters) == 0 && p.entries[e.name] == e {
			delete(p.entries, e.name)
			if p.families[e.family] == e {
				delete(p.families, e.family)
			}
		}
	})
}

// startKey marks the context of a [Starter] with its pool.
type startKey struct{}

// launch starts a process in the background, charged to *count until it is up.
func (p *Pool[P]) launch(e *entry[P], start Starter[P], count *int) {
	why, began := e.why, time.Now()
	if last := p.families[e.family]; last != nil && last != e {
		why = Rotated
	}
	e.starting = true
	*count++
	p.work.Go(func() {
		ctx, cancel := context.WithTimeout(context.WithValue(p.life, startKey{}, p), startTimeout)
		defer cancel()
		process, err := start(ctx, why)

		p.mu.Lock()
		defer p.mu.Unlock()
		e.starting = false
		*count--
		if err == nil {
			p.putInService(e, process, began)
		} else {
			e.failure = err
			e.restarts.note(firstBackoff, maxBackoff)
			p.serve(e, err)
			p.forgetLater(e)
		}
		p.schedule()
	})
}

// Close stops every process, leased or not, and waits until they are gone.
func (p *Pool[P]) Close() {
	p.mu.Lock()
	p.end()
	if p.queue = nil; p.alarm != nil {
		p.alarm.Stop()
	}
	for _, e := range p.entries {
		if e.expiry != nil {
			e.expiry.Stop()
		}
	}
	for m := range p.members {
		p.stop(m)
	}
	p.mu.Unlock()
	p.work.Wait()
}
