package bench

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/settle/settle"
)

// The ways of doing an operation, as -ways and the report name them.
const (
	wayFloor          = "floor"
	wayNative         = "native"
	wayLinked         = "native, linked"
	wayCLIShared      = "CLI engine, shared"
	wayCLI            = "CLI engine"
	wayBaselineShared = "baseline, shared"
	wayBaseline       = "baseline"
)

var ways = []string{wayFloor, wayNative, wayLinked, wayCLIShared, wayCLI, wayBaselineShared, wayBaseline}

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
	case way == wayLinked:
		return s.kind == twinString
	}
	return s.commands > 0 || !runsCLI(way)
}

func runsCLI(way string) bool { return !slices.Contains([]string{wayFloor, wayNative, wayLinked}, way) }

func (s subject) contender(tb testing.TB, way string, fx fixture) contender {
	switch way {
	case wayFloor:
		return newFloor(tb, s.kind, fx)
	case wayNative:
		// A row with fewer checks than the TTL pays for a whole recycling all the same.
		ttl := settle.WithTTL(min(s.checks, defaultTTL))
		return newStore(tb, s.kind, fx, tb.TempDir(), settle.WithSchedulerOptions(ttl))
	case wayLinked:
		return newStore(tb, s.kind, linkTwin(tb), tb.TempDir())
	case wayBaseline, wayBaselineShared:
		return newBaseline(tb, s.kind, fx, way == wayBaselineShared)
	}
	return newCLIStore(tb, s.kind, fx, way == wayCLIShared)
}

// comparison is the costs of one resource type, by way.
type comparison struct {
	check, create map[string]cost
	idleHeap      int // for each workspace of the native engine
}

func BenchmarkCompare(b *testing.B) {
	for _, s := range subjects {
		b.Run(s.kind, func(b *testing.B) { results.compared[s.kind] = compare(b, s) })
	}
}

func compare(tb testing.TB, s subject) comparison {
	fx := s.start(tb)
	m := newMeter(tb)
	var checks, creates []row
	for at, way := range ways {
		if !s.has(way) {
			continue
		}
		c, checkOps, createOps := s.contender(tb, way, fx), s.checks, s.creates
		if runsCLI(way) {
			checkOps, createOps = s.commands, (s.commands+1)/2
		}
		check := c.checks(fmt.Sprintf("way%d", at), checkOps)
		create := c.creates(func(i int) string { return fmt.Sprintf("way%d-%d", at, i) }, createOps)
		check.name, create.name = way, way
		checks, creates = append(checks, check), append(creates, create)
	}
	c := comparison{check: m.interleave(20+s.checks/100, checks...), create: m.interleave(10, creates...)}
	if s.has(wayNative) {
		c.idleHeap = m.idleHeap(s.kind, fx, 3*s.creates)
	}
	return c
}
