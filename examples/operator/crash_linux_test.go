package main

import (
	"flag"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/examples/operator/internal/tenant"
	"github.com/settle/settle/internal/testbed/cluster"
	"github.com/settle/settle/managed"
)

var everyPhase = flag.Bool("every-phase", false, "kill the operator at every write, and not only at one of each sort")

// phase is the moment before the nth write of a Tenant to one target.
type phase struct {
	target string
	nth    int
}

// phases follows each Tenant's writes, and stops it for good at the phase given.
type phases struct {
	stopAt  map[string]phase
	seen    map[string][]phase
	stopped map[string]bool
}

// subject finds the Tenant, and which of its records or Secrets is meant, in the
// name that a request has in its path or its body.
var subject = regexp.MustCompile(`\b(t\d\d?)\b(?:-(owner|password|role|database|grant|key|request|certificate|connection)\b)?`)

func (p *phases) holds(req *http.Request, body []byte) bool {
	found := subject.FindStringSubmatch(req.URL.Path + " " + string(body))
	if found == nil || strings.Contains(req.URL.Path, "/events") {
		return false
	}
	name, now := found[1], phase{target: found[2], nth: 1}
	switch {
	case p.stopped[name]:
		return true
	case strings.HasSuffix(req.URL.Path, "/status"):
		now.target = "status"
	case req.Method == http.MethodPatch:
		now.target = "finalizer"
	case now.target == "":
		now.target = "inventory"
	}
	for slices.Contains(p.seen[name], now) {
		now.nth++
	}
	p.seen[name] = append(p.seen[name], now)
	p.stopped[name] = p.stopAt[name] == now
	return p.stopped[name]
}

// Nothing outside the operator can tell a write that is held back from a death
// just before it. So one kill serves for all phases, with a Tenant stopped at each.
func TestKillAtAnyPhaseDuplicatesAndLosesNothing(t *testing.T) {
	s := newSite(t)
	door, ns := s.newDoor(), s.Namespace(t)
	// A change that is cut off is left alone for its timeout, so that is short for
	// an operator that is to be killed. The others are not hurried.
	start := func(timeout string) operator {
		return s.start(door.config, "-controllers=tenant", "-leader-elect=false", "-tenant-workers=64", "-tenant-timeout="+timeout)
	}
	follow := func(stopAt map[string]phase) *phases {
		p := &phases{stopAt, map[string][]phase{}, map[string]bool{}}
		door.locked(func() { door.holds = p.holds })
		return p
	}
	ready := func() (ready map[string]bool) {
		var list tenant.TenantList
		require.NoError(t, s.Client.List(t.Context(), &list, client.InNamespace(ns)))
		ready = map[string]bool{}
		for _, item := range list.Items {
			ready[item.Name] = meta.IsStatusConditionTrue(item.Status.Conditions, managed.ConditionSynced)
		}
		return ready
	}
	operator := start("1h")

	// One Tenant's life shows which phases there are.
	learn := func(live func()) (learnt []phase) {
		p := follow(nil)
		live()
		door.locked(func() { learnt = slices.Clone(p.seen["t0"]) })
		return slices.DeleteFunc(learnt, func(p phase) bool {
			usual := p.target == "database" || p == phase{"grant", 2} ||
				p.nth == 1 && slices.Contains([]string{"finalizer", "owner", "inventory", "connection", "status"}, p.target)
			return !usual && !*everyPhase
		})
	}
	creating := learn(func() { s.applyTenant(ns, "t0", ""); s.awaitReady(ns, "t0") })
	deleting := learn(func() { s.kubectl("delete", "-n", ns, "tenant/t0", timeout) })
	require.Subset(t, creating, []phase{{"finalizer", 1}, {"owner", 1}, {"inventory", 1}, {"database", 1}, {"database", 2}, {"connection", 1}})
	require.Subset(t, deleting, []phase{{"status", 1}, {"database", 1}, {"database", 2}, {"database", 3}, {"owner", 1}, {"finalizer", 1}})
	var names []string
	for i := range max(len(creating), len(deleting)) {
		names = append(names, fmt.Sprint("t", i+1))
	}

	crash := func(at []phase, begin func(name string), finished func(ready map[string]bool, name string) bool) {
		stopAt := map[string]phase{}
		for i, phase := range at {
			stopAt[names[i]] = phase
		}
		p := follow(stopAt)
		for _, name := range names {
			// One at a time, so that a busy machine does not run into the timeout.
			begin(name)
			cluster.Eventually(t, func(ct *assert.CollectT) {
				done := finished(ready(), name)
				door.locked(func() { assert.True(ct, done || p.stopped[name], name) })
			})
		}
		operator.kill()
		follow(nil)
		var reached []phase
		for name, phase := range stopAt {
			if p.stopped[name] {
				reached = append(reached, phase)
			} else {
				// These have more writes when a change is slow enough to go to the background.
				assert.Contains(t, []string{"status", "inventory"}, phase.target)
			}
		}
		t.Logf("killed at %d of %d phases: %v", len(reached), len(at), reached)
	}

	operator.kill()
	operator = start("10s")
	crash(creating, func(name string) { s.applyTenant(ns, name, "") }, func(ready map[string]bool, name string) bool { return ready[name] })
	before := s.made(ns)
	operator = start("10s")
	s.kubectl("wait", "--for=condition=Ready", "-n", ns, "tenants", "--all", timeout)
	assert.Len(t, s.made(ns), 2*len(names))
	assert.Subset(t, s.made(ns), before, "what was made before the kill is kept, OID and all")
	for _, name := range names {
		s.assertUsable(ns, name)
	}

	crash(deleting, func(name string) {
		obj := &tenant.Tenant{}
		obj.Namespace, obj.Name = ns, name
		require.NoError(t, s.Client.Delete(t.Context(), obj))
	}, func(ready map[string]bool, name string) bool {
		_, present := ready[name]
		return !present
	})
	start("1h")
	cluster.Eventually(t, func(ct *assert.CollectT) { assert.Empty(ct, ready()) })
	s.assertNothingIsLeft(ns)
}
