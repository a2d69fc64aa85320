package spacectrl

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/testbed/cluster"
)

func TestTheSamplesRunWithHostAndMemberInOneManager(t *testing.T) {
	t.Parallel()
	c := clusters(t)[0]
	w := &world{t: t, host: c, ns: c.Namespace(t)}
	mgr := c.NewManager(t, c.UnderRole(t, "space"), w.ns)
	here := Cluster{Config: mgr.GetConfig(), Namespace: w.ns}
	require.NoError(t, Setup(mgr, w.ns, map[string]Cluster{"local": here}))
	require.NoError(t, SetupMember(mgr, w.ns, here))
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

func TestWhatTheFirstReleaseStoredIsReadWhole(t *testing.T) {
	t.Parallel()
	c := clusters(t)[0]
	ns := c.Namespace(t)
	for document := range strings.SplitSeq(readFile(t, "testdata/stored-v1alpha1.yaml"), "---\n") {
		want := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(document), want))
		stored := c.Apply(t, ns, document)[0]
		if stored.Object["status"] = want.Object["status"]; want.Object["status"] != nil {
			require.NoError(t, c.Client.Status().Update(t.Context(), stored))
		}

		typed, err := c.Client.Scheme().New(want.GroupVersionKind())
		require.NoError(t, err)
		require.NoError(t, c.Client.Get(t.Context(), client.ObjectKeyFromObject(stored), typed.(client.Object)))
		got, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
		require.NoError(t, err)
		assert.Equal(t, want.Object["spec"], got["spec"])
		assert.Equal(t, want.Object["status"], got["status"])
	}
}

func TestBadSettingsFailSetup(t *testing.T) {
	for want, opt := range map[string]Option{
		"tier update interval is negative": WithTierUpdateInterval(-time.Second),
		"resync period is negative":        WithResync(-time.Second),
		"workers must be at least 1":       WithWorkers(0),
	} {
		_, err := NewReconciler(nil, "host", opt)
		assert.ErrorContains(t, err, want)
	}
}
