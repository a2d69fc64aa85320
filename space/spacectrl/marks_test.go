package spacectrl

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/internal/testbed/fixture"
	"github.com/settle/settle/space"
)

func TestStoredLabelsAndAnnotationsLeadARestoredSetToItsObjects(t *testing.T) {
	stored := fixture.Open[map[string]*unstructured.Unstructured](t, "testdata/marks-v1.yaml")
	assert.Equal(t, "org", stored["space"].GetLabels()[space.LabelParent])
	fixture.Check[[]space.Holder](t, stored["binding"].GetAnnotations()[annotationHolders])

	set := &space.NSTemplateSet{ObjectMeta: metav1.ObjectMeta{Namespace: "settle-system", Name: "team"}}
	p := &memberPass{set: set, ownership: ownershipOf(set, "a-new-uid")}
	for _, name := range []string{"namespace", "retained", "binding"} {
		p.addToInventory(stored[name])
	}
	require.Len(t, set.Status.Inventory, 2)
	assert.Equal(t, "team-dev", set.Status.Inventory[0].Name)
	assert.Equal(t, []space.Holder{{Role: "admin", Username: "ada"}, {Role: "viewer", Group: "auditors"}}, set.Status.Inventory[1].Holders)
	assert.Contains(t, kindsIn(stored["namespace"]), "ResourceQuota")
	assert.Equal(t, additionsAllow, additionsPolicy(space.Object{Unstructured: stored["binding"]}))
}
