package main

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/testbed/cluster"
	"github.com/settle/settle/internal/upgrade"
	"github.com/settle/settle/managed"
)

// TestUpgradeOfACluster is the part of "make upgrade" that needs a cluster.
func TestUpgradeOfACluster(t *testing.T) {
	release, checkout := upgrade.Modules(t)
	first, present := release.Build(t, "./examples/operator"), checkout.Build(t, "./examples/operator")

	t.Run("manifests first", func(t *testing.T) {
		t.Parallel()
		h := newHandover(t, release, first)
		h.applyManifests(checkout)
		h.replaceOperator(present)
		h.finishTenants()
		h.change()
		h.finishRollout()
		h.checkThatRecreationShows()
		h.deleteAll()
		assert.NotContains(t, h.operator.said(), "forbidden")
	})
	t.Run("image first", func(t *testing.T) {
		t.Parallel()
		h := newHandover(t, release, first)
		h.replaceOperator(present)
		// The operator's account has the roles of all controllers, and this user has one.
		h.kubectl("create", "clusterrolebinding", "alone", "--clusterrole=settle-rollout", "--user=alone")
		alone := h.launch(h.As("alone"), "-controllers=rollout", "-leader-elect=false")
		h.kubectl("delete", "-n", home, "space/leaving", "--wait=false")
		h.finishTenants()
		h.change()

		t.Log("what cannot go on says which right it lacks")
		cluster.Eventually(t, func(ct *assert.CollectT) {
			assert.Contains(ct, h.kubectl("events", "--for=rolloutorchestrator/web"), `cannot list resource "endpointslices"`)
			assert.Contains(ct, h.kubectl("get", "-n", home, "space/leaving", "-o", "jsonpath={.status.conditions[*].message}"), `cannot get resource "customresourcedefinitions"`)
			assert.Contains(ct, alone.said(), "operator: failed to wait for settle-rollout caches to sync")
		})
		assert.Contains(t, alone.said(), `cannot list resource \"effectivehorizontalpodautoscalers\"`)
		// The revision that has traffic gets the rest, and the other is then not scaled away.
		cluster.Eventually(t, func(ct *assert.CollectT) { assert.Equal(ct, "0 100", h.weights()) })
		assert.Regexp(t, "^[1-9] 4$", h.kubectl("get", "deployments", "web-v1", "web-v2", "-o", "jsonpath={.items[*].status.readyReplicas}"))
		assert.Equal(t, "Active", h.kubectl("get", "namespace/leaving-dev", "-o", "jsonpath={.status.phase}"))

		h.applyManifests(checkout)
		h.replaceOperator(present)
		h.kubectl("wait", "--for=delete", "namespace/leaving-dev", timeout)
		h.finishRollout()
		h.deleteAll()
	})
}

// handover is a site at which the first release has been stopped in the middle of its work.
type handover struct {
	*site
	operator operator
	// before is what there was at that moment, less what is to be deleted.
	before map[string]string
}

// Each of these Tenants is stopped before one of its writes. A record's first write is an
// intent, and its second saves what the provider has done.
var (
	stoppedCreating = map[string]phase{"t1": {"password", 2}, "t2": {"role", 2}, "t3": {"database", 1}, "t4": {"database", 2}, "t5": {"connection", 1}}
	stoppedChanging = map[string]phase{"t6": {"role", 2}, "t7": {"database", 2}} // an update and a delete
)

// The first release has no writer's Lease, so its intents stay Busy for this timeout.
var handoverFlags = []string{"-leader-elect=false", "-tenant-timeout=45s", "-tenant-resync=10s"}

func newHandover(t *testing.T, release upgrade.Module, program string) *handover {
	h := &handover{site: bareSite(t)}
	h.applyManifests(release)
	h.useProgram(t, program)
	h.addDatabase(t)
	door := h.newDoor()
	h.operator = h.start(door.config, handoverFlags...)

	// The rollout is stopped once it has moved some of the traffic.
	p := &phases{map[string]phase{}, map[string][]phase{}, map[string]bool{}}
	var routed, stalled bool
	door.locked(func() {
		door.holds = func(req *http.Request, body []byte) bool {
			if strings.Contains(req.URL.Path, "/deployments/web-") {
				stalled = routed
				return stalled
			}
			routed = routed || strings.Contains(req.URL.Path, "/httproutes/") && movesTraffic.Match(body)
			return p.holds(req, body)
		}
	})
	h.kubectl("apply", "-f", release.Path("examples", "operator", "samples"))
	h.Apply(t, home, "{apiVersion: space.settle.dev/v1alpha1, kind: Space, metadata: {name: leaving}, spec: {targetCluster: local, tierName: base}}")
	for _, name := range []string{"t6", "t7"} {
		h.applyTenant("default", name, "")
	}
	h.awaitAll("tenants,spaces,effectivehorizontalpodautoscalers")
	cluster.Eventually(t, func(ct *assert.CollectT) { door.locked(func() { assert.True(ct, stalled) }) })

	door.locked(func() {
		clear(p.seen)
		maps.Copy(p.stopAt, stoppedCreating)
		maps.Copy(p.stopAt, stoppedChanging)
	})
	for name := range stoppedCreating {
		h.applyTenant("default", name, "")
	}
	h.applyTenant("default", "t6", "connectionLimit: 6")
	h.kubectl("delete", "tenant/t7", "--wait=false")
	cluster.Eventually(t, func(ct *assert.CollectT) {
		door.locked(func() {
			for name := range p.stopAt {
				assert.True(ct, p.stopped[name], name)
			}
		})
	})
	h.awaitIdleDatabase()
	assert.Equal(t, []string{"t1/password", "t2/role", "t4/database", "t6/role", "t7/database"}, h.openIntents())
	assert.Regexp(t, `^[1-9]\d [1-9]\d$`, h.weights(), "the rollout is in flight")
	h.before = h.identities()
	maps.DeleteFunc(h.before, func(name, _ string) bool { return strings.Contains(name, "t7") || strings.Contains(name, "leaving") })
	return h
}

var movesTraffic = regexp.MustCompile(`"web-v2"[^{}]*"weight":[1-9]`)

// applyManifests runs the command at the top of deploy.yaml.
func (h *handover) applyManifests(m upgrade.Module) {
	h.kubectl("apply", "--server-side", "-f", m.Path("config", "crd"), "-f", m.Path("config", "rbac"), "-f", m.Path("examples", "operator", "deploy.yaml"))
	h.kubectl("wait", "--for=condition=Established", "crd", "--all", timeout)
	h.usePod(home)
}

func (h *handover) replaceOperator(program string) {
	h.operator.kill()
	h.useProgram(h.t, program)
	h.operator = h.start(h.account, handoverFlags...)
}

// awaitAll waits until every object of the kinds is Ready.
func (h *handover) awaitAll(kinds string) {
	h.t.Helper()
	h.kubectl("wait", "--for=condition=Ready", kinds, "--all", "-A", timeout)
}

func (h *handover) finishTenants() {
	t := h.t
	h.kubectl("wait", "--for=delete", "tenant/t7", timeout)
	h.awaitAll("tenants")
	assert.Empty(t, h.openIntents())
	tenants := []string{"acme", "t1", "t2", "t3", "t4", "t5", "t6"}
	assert.Len(t, h.made("default"), 2*len(tenants))
	for _, name := range tenants {
		h.assertUsable("default", name)
	}
	assert.Equal(t, 6, h.connectionLimit("t6"))
	assert.Empty(t, h.recreated())
	t.Logf("%d objects are the ones that the first release made", len(h.before))
}

// change has the controllers act on a Tenant, an autoscaler and a Space of the first release.
func (h *handover) change() {
	h.applyTenant("default", "t6", "connectionLimit: 7")
	h.kubectl("patch", "-n", home, "effectivehorizontalpodautoscaler/storefront", "--type=merge", "-p", `{"spec":{"maxReplicas":9}}`)
	h.Apply(h.t, home, "{apiVersion: space.settle.dev/v1alpha1, kind: SpaceBinding, metadata: {name: org-kim}, spec: {space: org, masterUserRecord: kim, spaceRole: viewer}}")
	cluster.Eventually(h.t, func(ct *assert.CollectT) {
		assert.Equal(ct, 7, h.connectionLimit("t6"))
		assert.Equal(ct, "9", h.kubectl("get", "hpa", "-n", home, "-o", "jsonpath={.items[*].spec.maxReplicas}"))
		assert.Contains(ct, h.kubectl("get", "rolebindings", "-n", "team-a-dev", "-o", "jsonpath={.items[*].subjects[*].name}"), "kim")
	})
	h.awaitAll("tenants,effectivehorizontalpodautoscalers")
	h.kubectl("wait", "--for=condition=Ready", "-n", home, "space/org", "space/team-a", timeout)
	assert.Empty(h.t, h.recreated())
}

// finishRollout sees the rollout to its end, and then goes back.
func (h *handover) finishRollout() {
	h.awaitAll("rolloutorchestrators")
	assert.Equal(h.t, "100", strings.TrimPrefix(h.weights(), "0 "))
	assert.Equal(h.t, "0 4", h.kubectl("get", "deployments", "web-v1", "web-v2", "-o", "jsonpath={.items[*].spec.replicas}"))
	assert.Empty(h.t, h.recreated())

	h.kubectl("patch", "rolloutorchestrator/web", "--type=merge", "-p", `{"spec":{"targetRevisions":[{"revisionName":"web-v1","percent":100}]}}`)
	h.awaitAll("rolloutorchestrators")
	assert.Equal(h.t, "4 0", h.kubectl("get", "deployments", "web-v1", "web-v2", "-o", "jsonpath={.items[*].spec.replicas}"))
}

func (h *handover) checkThatRecreationShows() {
	h.before = h.identities()
	maps.DeleteFunc(h.before, func(name, _ string) bool { return strings.HasPrefix(name, "Pod ") }) // some are on their way out
	h.kubectl("delete", "-n", "org-dev", "resourcequota/tier")
	cluster.Eventually(h.t, func(ct *assert.CollectT) { // it gives up if the operator's session is slow to end
		_, err := h.pg.DB.Exec("DROP DATABASE default_acme WITH (FORCE)")
		assert.NoError(ct, err)
	})
	cluster.Eventually(h.t, func(ct *assert.CollectT) {
		assert.Subset(ct, slices.Collect(maps.Keys(h.identities())), slices.Collect(maps.Keys(h.before)))
	})
	assert.Equal(h.t, []string{"ResourceQuota org-dev/tier", "database:default_acme"}, h.recreated())
}

func (h *handover) deleteAll() {
	h.kubectl("delete", "tenants,spaces,rolloutorchestrators,effectivehorizontalpodautoscalers", "--all", "-A", timeout)
	h.kubectl("wait", "--for=delete", "namespace/org-dev", "namespace/team-a-dev", timeout)
	h.assertNothingIsLeft("default")
}

func (h *handover) weights() string {
	return h.kubectl("get", "httproute/web", "-o", "jsonpath={.spec.rules[0].backendRefs[*].weight}")
}

func (h *handover) connectionLimit(name string) (limit int) {
	assert.NoError(h.t, h.pg.DB.QueryRow("SELECT rolconnlimit FROM pg_roles WHERE rolname = $1", "default_"+name).Scan(&limit))
	return limit
}

func (h *handover) openIntents() (members []string) {
	const prefix = "example.settle.dev/Tenant/default/"
	storage := managed.NewSecretStorage(h.Client, home)
	keys, err := storage.List(h.t.Context(), prefix)
	require.NoError(h.t, err)
	for _, key := range keys {
		record, err := storage.Load(h.t.Context(), key)
		require.NoError(h.t, err)
		if strings.Contains(string(record.Metadata), `"intent":`) {
			members = append(members, strings.TrimPrefix(key, prefix))
		}
	}
	return members
}

// identities returns what would be different if a thing were made again: the UIDs of
// objects, the OIDs of roles and databases, and digests of passwords and certificates.
func (h *handover) identities() map[string]string {
	const (
		kinds = "namespaces,secrets,resourcequotas,networkpolicies,rolebindings,nstemplatesets,deployments,httproutes,hpa,timeseriespredictions"
		lines = `jsonpath={range .items[*]}{.kind} {.metadata.namespace}/{.metadata.name}={.metadata.uid}{"\n"}{end}`
	)
	identities := map[string]string{}
	for line := range strings.Lines(h.kubectl("get", kinds, "-A", "-o", lines) + h.kubectl("get", "pods", "-l", "version=v2", "-o", lines)) {
		name, uid, _ := strings.Cut(line, "=")
		identities[name] = uid
	}
	for _, made := range h.made("default") {
		identities[made[:strings.LastIndex(made, ":")]] = made
	}
	for _, name := range []string{"acme", "t6"} {
		identities["the connection of "+name] = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, h.connection("default", name))))
	}
	return identities
}

// recreated returns what is gone, or is not what it was.
func (h *handover) recreated() (names []string) {
	now := h.identities()
	for name, identity := range h.before {
		if now[name] != identity {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
