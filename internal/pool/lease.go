package pool

import (
	"time"
)

// The bounds on how often failed calls bring a key a fresh process. While the fresh
// ones serve nobody either, the fault is the API's, and starting more is no help.
const (
	firstRefresh       = time.Second
	longestRefresh     = 10 * time.Second
	longestVainRefresh = 2 * time.Minute
)

// Lease is the use of a process by one operation.
type Lease[P Process] struct {
	Process P

	pool                                   *Pool[P]
	member                                 *member[P]
	released, interrupted, aborted, failed bool
}

func (p *Pool[P]) lease(m *member[P]) *Lease[P] {
	m.uses++
	m.leases++
	m.wanted++
	m.waited++
	return &Lease[P]{Process: m.process, pool: p, member: m}
}

// Release ends the lease. Further calls do nothing.
func (l *Lease[P]) Release() {
	p, m := l.pool, l.member
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.released {
		return
	}
	if m.process.Err() != nil {
		p.review(m) // while this lease still counts
	} else if m.isCurrent() && m.dueForSuccessor(p.limits) == "" {
		m.entry.restarts = backoff{} // once a successor is due, the failures are its own
	}
	l.released, m.served, m.since = true, m.served || !l.failed, time.Now()
	if m.leases--; !l.interrupted {
		m.wanted--
	}
	if !l.aborted {
		m.waited--
	}
	p.review(m)
	p.schedule()
}

// Fail says that the provider has failed a call. With refresh set, the process is
// retired, in case the cause is a login or a cache of its own, unless the key is
// backing off from an earlier refresh. Fail reports whether the next lease gets
// another process.
func (l *Lease[P]) Fail(refresh bool) (fresh bool) {
	p, m, e := l.pool, l.member, l.member.entry
	p.mu.Lock()
	defer p.mu.Unlock()
	l.failed = true
	longest := longestVainRefresh
	if m.served {
		longest = longestRefresh
	}
	// A wait that began while nothing worked is cut short once something has.
	if waited := time.Since(e.refreshed); refresh && m.isCurrent() && (e.refreshes.remaining() == 0 || waited >= longest) {
		e.refreshes.note(firstRefresh, longest)
		e.refreshed = time.Now()
		p.retire(m, Failed)
	}
	return !m.isCurrent()
}

// Retire has the process take no more leases.
func (l *Lease[P]) Retire() {
	l.pool.locked(func() { l.pool.retire(l.member, "") })
}

// Crashed is for a lease whose process has died. It reports whether the process had
// other leases then. With isolated set, the caller will keep its work away from the
// key's next process, which therefore need not back off.
func (l *Lease[P]) Crashed(isolated bool) (shared bool) {
	p, m := l.pool, l.member
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.review(m); isolated {
		m.entry.restarts = backoff{}
	}
	return m.diedShared
}

// Interrupt retires the process, and has it cut its calls short as soon as no
// other lease wants it.
func (l *Lease[P]) Interrupt() {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	if !l.released && !l.interrupted {
		l.interrupted = true
		l.member.wanted--
		l.pool.retire(l.member, Interrupted)
	}
}

// Abort says that an interrupted lease waits no longer. If no other lease does, it
// ends the process at once, and reports that it did.
func (l *Lease[P]) Abort() bool {
	l.pool.mu.Lock()
	if l.interrupted && !l.aborted && !l.released {
		l.aborted = true
		l.member.waited--
	}
	alone := l.aborted && l.member.waited == 0
	if alone {
		l.pool.stop(l.member)
	}
	l.pool.mu.Unlock()
	if alone {
		<-l.Process.Done()
	}
	return alone
}
