package spacectrl

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/internal/testbed/cluster"
	"github.com/settle/settle/space"
)

func TestTheSamplesRunWithHostAndMemberInOneManager(t *testing.T) {
	t.Parallel()
	c := clusters(t)[0]
	w := &world{t: t, host: c, ns: c.Namespace(t)}
	opts := c.ManagerOptions(t, w.ns)
	opts.Scheme = runtime.NewScheme() // Setup adds its own types
	mgr, err := manager.New(c.UnderRole(t, "space"), opts)
	require.NoError(t, err)
	here := Cluster{Config: mgr.GetConfig(), Namespace: w.ns}
	require.NoError(t, Setup(mgr, w.ns, map[string]Cluster{"local": here}, patient))
	require.NoError(t, SetupMember(mgr, w.ns, here, patient))
	cluster.Run(t, mgr)

	// The Spaces come before their tier, as they do from a directory.
	for _, name := range []string{"space.yaml", "space-tier.yaml"} {
		manifest := readFile(t, cluster.Root("examples", "operator", "samples", name))
		c.Apply(t, w.ns, strings.NewReplacer("settle-system", w.ns, "${SPACE_NAME}", w.ns+"-${SPACE_NAME}").Replace(manifest))
	}
	w.awaitReady("org")
	cluster.Eventually(t, func(ct *assert.CollectT) {
		var bindings rbacv1.RoleBindingList
		require.NoError(ct, c.Client.List(t.Context(), &bindings, client.InNamespace(w.dev("team-a"))))
		roles := map[string]string{}
		for _, b := range bindings.Items {
			roles[b.Subjects[0].Name] = b.RoleRef.Name
		}
		assert.Equal(ct, map[string]string{"ada": "edit", "lin": "view"}, roles)
	})
	w.awaitReady("team-a")
	out, err := c.Kubectl(t, "get", "spaces", "-n", w.ns, "--field-selector=spec.parentSpace=org")
	require.NoError(t, err, out)
	assert.Regexp(t, `team-a +True +Provisioned +local +base +org`, out)
}

func TestWhatAnyReleaseStoredIsReadWhole(t *testing.T) {
	t.Parallel()
	clusters(t)[0].CheckStored(t, space.GroupVersion, "../testdata/v1alpha1.yaml", "../testdata/policies-v1alpha1.yaml")
}

func TestBadSettingsFailSetup(t *testing.T) {
	for want, opt := range map[string]Option{
		"tier update interval must not be negative": WithTierUpdateInterval(-time.Second),
		"resync period must be positive":            WithResync(0),
		"workers must be at least 1":                WithWorkers(0),
	} {
		_, err := NewReconciler(nil, "host", opt)
		assert.ErrorContains(t, err, want)
	}
}

func TestNilOptionIsIgnored(t *testing.T) {
	_, err := NewReconciler(nil, "host", nil, WithRegisterer(nil))
	assert.NoError(t, err)
}
