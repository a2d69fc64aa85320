package bench

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/settle/settle"
)

// The ways of doing an operation, as -ways and the report name them.
const (
	wayFloor          = "floor"
	wayRead           = "floor, the read alone"
	wayNative         = "native"
	wayReuse          = "native, plan reuse"
	wayLinked         = "native, linked"
	wayLinkedRead     = "linked, the read alone"
	wayLinkedReuse    = "native, linked, plan reuse"
	wayCLIShared      = "CLI engine, shared"
	wayCLI            = "CLI engine"
	wayBaselineShared = "baseline, shared"
	wayBaseline       = "baseline"
)

var (
	processWays = []string{wayFloor, wayRead, wayNative, wayReuse}
	linkedWays  = []string{wayLinkedRead, wayLinked, wayLinkedReuse}
	cliWays     = []string{wayCLIShared, wayCLI, wayBaselineShared, wayBaseline}
	ways        = slices.Concat(processWays, linkedWays, cliWays)
	// checkWays create nothing in a way of their own.
	checkWays = []string{wayRead, wayReuse, wayLinkedRead, wayLinkedReuse}
)

// contender makes the rows of one way.
type contender interface {
	// checks creates an object, and returns the row that checks it.
	checks(name string, ops int) row
	creates(name func(i int) string, ops int) row
}

func (s subject) has(way string) bool {
	switch {
	case !regexp.MustCompile(*waysPattern).MatchString(way):
		return false
	case slices.Contains(linkedWays, way):
		return s.link != nil
	case runsCLI(way):
		return s.commands > 0
	}
	return s.start != nil
}

func runsCLI(way string) bool { return slices.Contains(cliWays, way) }

func (s subject) contender(tb testing.TB, way string, fx fixture) contender {
	// A row with fewer checks than the TTL pays for a whole recycling all the same.
	ttl, reuse := settle.WithSchedulerOptions(settle.WithTTL(min(s.checks, defaultTTL))), settle.WithPlanReuse(time.Hour)
	switch way {
	case wayFloor:
		return newFloor(tb, s.kind, fx)
	case wayRead:
		return readFloor{newFloor(tb, s.kind, fx)}
	case wayLinkedRead:
		return readFloor{newFloor(tb, s.kind, s.link())}
	case wayNative:
		return newStore(tb, s.kind, fx, tb.TempDir(), ttl)
	case wayReuse:
		return newStore(tb, s.kind, fx, tb.TempDir(), ttl, reuse)
	case wayLinked:
		return newStore(tb, s.kind, s.link(), tb.TempDir())
	case wayLinkedReuse:
		return newStore(tb, s.kind, s.link(), tb.TempDir(), reuse)
	case wayBaseline, wayBaselineShared:
		return newBaseline(tb, s.kind, fx, way == wayBaselineShared)
	}
	return newCLIStore(tb, s.kind, fx, way == wayCLIShared)
}

// comparison is the costs of one resource type, by way.
type comparison struct {
	check, create map[string]cost
	idleHeap      int // for each workspace of the native engine
	// saving is the wall time that a native create spends in its storage, and syncs how many it makes.
	saving time.Duration
	syncs  int
}

func BenchmarkCompare(b *testing.B) {
	for _, s := range subjects {
		b.Run(s.kind, func(b *testing.B) { results.compared[s.kind] = compare(b, s) })
	}
}

func compare(tb testing.TB, s subject) comparison {
	var fx fixture
	if s.start != nil {
		fx = s.start(tb)
	}
	m := newMeter(tb)
	var c comparison
	if s.has(wayNative) {
		c.idleHeap = m.idleHeap(s.kind, fx, 3*s.creates)
	}
	var (
		checks, creates []row
		native          *store
	)
	for at, way := range ways {
		if !s.has(way) {
			continue
		}
		contender, checkOps, createOps := s.contender(tb, way, fx), s.checks, s.creates
		if runsCLI(way) {
			checkOps, createOps = s.commands, (s.commands+1)/2
		} else if way == wayNative {
			native = contender.(*store)
		}
		check := contender.checks(fmt.Sprintf("way%d", at), checkOps)
		check.name = way
		if checks = append(checks, check); !slices.Contains(checkWays, way) {
			create := contender.creates(func(i int) string { return fmt.Sprintf("way%d-%d", at, i) }, createOps)
			create.name = way
			creates = append(creates, create)
		}
	}
	c.check = m.interleave(20+s.checks/100, checks...)
	if native != nil {
		native.storage.spent.Store(0)
	}
	c.create = m.interleave(10, creates...)
	if native != nil {
		c.saving, c.syncs = time.Duration(native.storage.spent.Load())/time.Duration(s.creates), syncsOfACreate(tb, s.kind, fx)
	}
	return c
}
