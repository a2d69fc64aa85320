package pool

import (
	"time"
)

const (
	// leastWork keeps a small TTL a plain count of leases: so few leak little,
	// whatever they do.
	leastWork = 2000
	// lateReplyTimeout is how long a process lives on for leases that have all been
	// aborted. It may only just have been told to stop, and can still reply to them.
	lateReplyTimeout = time.Minute
)

// member is one process. The pool's lock guards it.
type member[P Process] struct {
	process P
	entry   *entry[P]

	// began is when its start began, and upSince when that ended.
	began, upSince time.Time
	// lifetime is how long after began it takes new leases.
	lifetime time.Duration
	// since is when it last became idle, or when all its leases were aborted.
	since time.Time
	// yielded is when it was told to drain and give up its seat, or zero.
	yielded time.Time
	// timer runs review at the next of its deadlines.
	timer *time.Timer

	uses   int // leases ever taken
	leases int // leases held
	wanted int // those of them that were not interrupted
	waited int // those of them that were not aborted

	seated, stopping, interrupted bool
	// served means that some lease has ended without a failure.
	served bool
	// diedShared means that it had several leases when it died.
	diedShared bool
}

func (m *member[P]) isCurrent() bool { return m.entry.current == m }
func (m *member[P]) isIdle() bool    { return m.leases == 0 && m.isCurrent() }

// dueForSuccessor says why m should be replaced soon, if it should. Leases that make
// many calls, as all do after a restart, use a process up before its TTL.
func (m *member[P]) dueForSuccessor(limits Limits) Reason {
	switch {
	case m.entry.name == "":
	case m.uses >= limits.TTL || m.process.WorkDone() >= max(limits.TTL, leastWork):
		return UsedUp
	case time.Since(m.began) >= m.lifetime/5*4:
		return Aged
	}
	return ""
}

// putInService makes a process that has come up the key's current one, and serves those who
// wait for it.
func (p *Pool[P]) putInService(e *entry[P], process P, began time.Time) {
	m := &member[P]{process: process, entry: e, seated: true, began: began, upSince: time.Now(), since: time.Now(), lifetime: p.limits.MaxAge}
	if expires := process.Expires(); !expires.IsZero() {
		// The last quarter is left to the operations that are still running.
		m.lifetime = min(m.lifetime, expires.Sub(began)/4*3)
	}
	m.timer = time.AfterFunc(m.lifetime, func() { p.locked(func() { p.review(m) }) })
	p.members[m] = struct{}{}
	p.seats++
	predecessors := []*member[P]{e.current}
	if family := e.family; family != "" {
		if last := p.families[family]; last != nil && last != e {
			predecessors = append(predecessors, last.current)
		}
		p.families[family] = e
	}
	for _, old := range predecessors {
		if old != nil {
			p.dismiss(old, Rotated)
			p.unseat(old)
			p.review(old)
		}
	}
	e.current, e.why = m, ""
	p.serve(e, nil)
	p.work.Go(func() {
		<-process.Done()
		p.locked(func() { p.review(m) })
	})
	p.review(m)
}

func (p *Pool[P]) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

// review does whatever is due to m, now that time has passed or its leases have changed.
func (p *Pool[P]) review(m *member[P]) {
	e, now := m.entry, time.Now()
	retires, givenUp := m.began.Add(m.lifetime), m.leases > 0 && m.waited == 0
	switch {
	case m.stopping:
	case m.process.Err() != nil:
		if m.diedShared = m.leases > 1; m.isCurrent() {
			e.why, e.failure = Crashed, m.process.Err()
			if e.restarts.note(firstBackoff, maxBackoff); e.restarts.count == 1 {
				e.restarts.notBefore = now // one crash is no pattern
			}
		}
		p.stop(m)
	case m.isCurrent() && !now.Before(retires):
		p.retire(m, Aged)
	case p.life.Err() != nil,
		m.leases == 0 && (!m.isCurrent() || e.name == "" || now.Sub(m.since) >= p.limits.Idle),
		givenUp && now.Sub(m.since) >= lateReplyTimeout:
		p.stop(m)
	case m.leases == 0:
		m.timer.Reset(min(retires.Sub(now), p.limits.Idle-now.Sub(m.since)))
	case m.wanted == 0:
		if givenUp {
			m.timer.Reset(lateReplyTimeout - now.Sub(m.since))
		}
		if !m.interrupted {
			// Stop cancels every call in a process, so it waits for the last
			// one that anybody still wants.
			m.interrupted = true
			p.work.Go(func() { m.process.Interrupt(p.life) })
		}
	}
}

// retire takes m out of service, and frees its seat. It stops when its leases have ended.
func (p *Pool[P]) retire(m *member[P], why Reason) {
	if m.isCurrent() {
		p.dismiss(m, why)
		p.unseat(m)
		defer p.schedule()
	}
	p.review(m)
}

// dismiss has m, which is in service, take no more leases.
func (p *Pool[P]) dismiss(m *member[P], why Reason) {
	m.entry.current, m.entry.why = nil, why
	p.forgetLater(m.entry)
}

func (p *Pool[P]) unseat(m *member[P]) {
	m.seated = false
	p.seats--
	p.standing++
}

func (p *Pool[P]) stop(m *member[P]) {
	if m.stopping {
		return
	}
	m.stopping = true
	m.timer.Stop()
	if m.isCurrent() {
		p.dismiss(m, m.entry.why)
	}
	p.work.Go(func() {
		m.process.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.members, m)
		if m.seated {
			p.seats--
		} else {
			p.standing--
		}
		p.schedule()
	})
}
