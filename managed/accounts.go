package managed

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// seatPatience is how long a worker waits for a seat before it moves on to another
// object. A healthy account frees one sooner, so that its passes are not cut short.
const seatPatience = 250 * time.Millisecond

// accounts keeps one account from holding all the workers. It is a semaphore for each
// account, whose units are seats, with a queue that blocks no worker.
//
// A pass needs a seat of an account in order to reach its provider. If it gets none, it
// ends, and its object waits in that account's line. When a seat is free, the account
// calls the next object in its line: it enqueues the object, whose pass then goes past the
// line. While provider processes are short, an account also needs one of the [turns].
type accounts struct {
	workers int
	resync  time.Duration
	wake    func(object types.NamespacedName, urgent bool)

	mu     sync.Mutex
	taken  int
	turns  turns
	byName map[string]*account
	// queued has the account in whose line each object is, and called the one that has
	// woken it. Only the next pass of an object that was called may go past a line.
	queued map[types.NamespacedName]*account
	called map[types.NamespacedName]call
	// alarm runs review while any object waits.
	alarm *time.Timer
}

// A call is an account's enqueueing of an object from its line.
type call struct {
	by *account
	at time.Time
}

// callPatience is how long an account waits for an object that it has called. One that has
// gone may never come, under a controller that looks for it first.
const callPatience = 5 * time.Minute

type account struct {
	name string
	// taken counts its seats that are in use, called the objects that it has woken and whose
	// passes have not ended, and visits the running passes that have had a seat.
	taken, called, visits int
	turn
	// waiters are the workers that wait for a seat. Closing one's channel gives it that.
	waiters []chan struct{}
	// The line is urgent, then routine. An entry counts only if queued agrees.
	urgent, routine []types.NamespacedName
}

func (a *account) hasLine() bool { return len(a.urgent)+len(a.routine) > 0 }

func newAccounts(workers int, resync time.Duration, wake func(types.NamespacedName, bool)) *accounts {
	return &accounts{
		workers: workers, resync: resync, wake: wake, byName: map[string]*account{}, turns: turns{workers: workers},
		queued: map[types.NamespacedName]*account{}, called: map[types.NamespacedName]call{},
	}
}

// hasRoom gives an account half of the workers, and fewer as the free ones run out, so
// that two which hang still leave some. The caller holds mu.
func (s *accounts) hasRoom(a *account) bool {
	return a.taken == 0 || a.taken < s.workers/2 && a.taken < 2*(s.workers-s.taken)
}

// A visit is one pass, as the accounts see it.
type visit struct {
	object types.NamespacedName
	// urgent puts the object before routine checks in a line.
	urgent bool
	// caller is the account that has called the object, if any.
	caller *account
	// seated has the accounts that have given it a seat.
	seated []string
}

// last returns the last account that has given v a seat, or "".
func (v *visit) last() string {
	if len(v.seated) == 0 {
		return ""
	}
	return v.seated[len(v.seated)-1]
}

// begin starts a visit, which the caller must end.
func (s *accounts) begin(object types.NamespacedName) *visit {
	s.mu.Lock()
	defer s.mu.Unlock()
	caller := s.called[object].by
	delete(s.called, object)
	return &visit{object: object, caller: caller}
}

func (s *accounts) end(v *visit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range v.seated {
		a := s.byName[name]
		a.visits--
		s.advance(a)
	}
	if v.caller != nil {
		v.caller.called--
		s.advance(v.caller)
	}
}

// noteCrowding says that a call has found all of so many provider processes taken. That is
// remembered for long enough to happen again.
func (s *accounts) noteCrowding(processes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turns.width, s.turns.crowdedUntil = max(processes/2, 1), time.Now().Add(2*s.resync)
}

// shift returns [shiftToPhase] for a visit's accounts, if there are too few processes for all
// to keep theirs. Otherwise it is better that an account's checks are spread out.
func (s *accounts) shift(v *visit, period time.Duration) (_ time.Duration, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.turns.isCrowded() || len(v.seated) == 0 {
		return 0, false
	}
	return shiftToPhase(v.seated, time.Now(), period), true
}

// take takes a seat of the named account, or else puts the object in its line.
func (s *accounts) take(v *visit, name string) (seated bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.account(name)
	if v.caller != nil || !a.hasLine() && s.turns.letsIn(a, s.byName[v.last()]) {
		granted := make(chan struct{})
		a.waiters = append(a.waiters, granted)
		if s.advance(a); slices.Contains(a.waiters, granted) {
			s.mu.Unlock()
			select {
			case <-granted:
			case <-time.After(seatPatience):
			}
			s.mu.Lock()
		}
		i := slices.Index(a.waiters, granted)
		if i < 0 {
			if !slices.Contains(v.seated, name) {
				v.seated, a.visits = append(v.seated, name), a.visits+1
			}
			return true
		}
		a.waiters = slices.Delete(a.waiters, i, i+1)
	}
	switch isQueued := s.queued[v.object] == a; {
	case (v.urgent || v.caller != nil) && (!isQueued || !slices.Contains(a.urgent, v.object)):
		a.urgent = append(a.urgent, v.object)
	case !isQueued:
		a.routine = append(a.routine, v.object)
	}
	s.queued[v.object] = a
	s.advance(a)
	return false
}

// release gives back a seat that take has given.
func (s *accounts) release(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.byName[name]
	a.taken, s.taken = a.taken-1, s.taken-1
	s.advance(a)
}

func (s *accounts) account(name string) *account {
	if s.byName[name] == nil {
		s.byName[name] = &account{name: name}
	}
	return s.byName[name]
}

// advance serves a, and then each account whose turn has come. The caller holds mu.
func (s *accounts) advance(a *account) {
	for ; a != nil; a = s.turns.next() {
		s.serve(a)
	}
	if s.alarm == nil && len(s.queued)+len(s.called) > 0 {
		s.alarm = time.AfterFunc(time.Second, s.review)
	}
}

// review sees to what only the passing of time brings: a turn that has grown long, and a
// call that is not answered.
func (s *accounts) review() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alarm = nil
	for object, c := range s.called {
		if time.Since(c.at) >= callPatience {
			delete(s.called, object)
			c.by.called--
			s.advance(c.by)
		}
	}
	s.advance(s.turns.next())
}

// serve gives an account's free seats to the workers that wait, and then calls objects
// from its line. It forgets an account that is at rest.
func (s *accounts) serve(a *account) {
	for len(a.waiters) > 0 && s.hasRoom(a) {
		close(a.waiters[0])
		a.waiters, a.taken, s.taken = a.waiters[1:], a.taken+1, s.taken+1
		if a.hasTurn && a.busySince.IsZero() {
			a.busySince = time.Now()
		}
	}
	if a.hasLine() && !s.turns.tryTurn(a) {
		s.turns.await(a)
		return
	}
	for a.hasLine() && s.hasRoom(a) && a.called < max(s.workers/2, 1) {
		line, urgent := &a.urgent, len(a.urgent) > 0
		if !urgent {
			line = &a.routine
		}
		next := (*line)[0]
		if *line = (*line)[1:]; s.queued[next] != a {
			continue
		}
		if delete(s.queued, next); s.called[next].by == nil {
			s.called[next], a.called = call{a, time.Now()}, a.called+1
			s.wake(next, urgent && !s.turns.isRush())
		}
	}
	if a.taken == 0 && a.called == 0 && a.visits == 0 && !a.hasLine() {
		s.turns.end(a)
		delete(s.byName, a.name)
	}
}
