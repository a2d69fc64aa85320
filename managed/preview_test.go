package managed_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testbed/cluster"
	"github.com/settle/settle/managed"
)

func TestPreviewOfTheFleetGroupsLikePlansAndWritesNothing(t *testing.T) {
	w := newWorld(t)
	w.kind.ApprovalPolicy = managed.ApprovalDestructive
	r := w.stepper()
	for _, o := range []struct {
		name string
		spec WidgetSpec
	}{{"a", WidgetSpec{Size: "1"}}, {"b", WidgetSpec{Size: "2", Uses: managed.Reference{Name: "a"}}}, {"c", WidgetSpec{Size: "big", Zone: "old"}}, {"paused", WidgetSpec{}}, {"stuck", WidgetSpec{}}} {
		w.about(o.name).create(o.spec)
		r.on(w.about(o.name)).expect(managed.ReasonReconciled)
	}
	w.about("paused").annotate(managed.AnnotationPaused, "true")
	w.about("stuck").edit(func(obj *Widget) { obj.Spec.Token = managed.SecretKeyRef{Name: "absent", Key: "value"} })
	r.on(w.about("stuck")).expect(managed.ReasonNotFound)

	cfg, writes := cluster.CountWrites(asController(t))
	onlyWidgets, changes := runtime.NewScheme(), len(w.cloud.Changes())
	require.NoError(t, addToScheme(onlyWidgets))
	reader, err := client.New(cfg, client.Options{Scheme: onlyWidgets})
	require.NoError(t, err)
	preview := func(amend func(*settle.Resource)) managed.FleetPlan {
		w.amend = amend
		kind := w.kind
		kind.Gate = func(context.Context, *Widget, settle.PlanResult) error { panic("a preview asks no gate") }
		fleet, err := managed.PlanFleet(t.Context(), reader, w.home, kind, managed.WithNamespaces(w.ns))
		require.NoError(t, err)
		return fleet
	}
	grow := func(disk *settle.Resource) { disk.Parameters["size"] = "big" }
	move := func(disk *settle.Resource) {
		if grow(disk); disk.Parameters["zone"] == "old" {
			disk.Parameters["zone"] = "n\new"
		}
	}
	assert.Equal(t, 0, preview(nil).ExitStatus())
	assert.Equal(t, 3, preview(grow).ExitStatus())
	refused := preview(move)
	assert.Equal(t, 1, refused.ExitStatus())
	assert.Contains(t, refused.String(), "1 failed, with the reason ReplacementRefused: "+w.ns+"/c\n")

	waiting := w.kind
	waiting.Ensure = func(context.Context, *Widget, *managed.Group) error { return settle.ErrPending }
	stalled, err := managed.PlanFleet(t.Context(), reader, w.home, waiting, managed.WithNamespaces(w.ns))
	require.NoError(t, err)
	assert.Contains(t, stalled.String(), "2 skipped, 3 failed", "a build that waits where the deployed one does not")

	fleet := preview(func(disk *settle.Resource) { move(disk); replaceable(disk) })
	assert.Equal(t, 4, fleet.ExitStatus())
	assert.Equal(t, `Widget.test.settle.dev: 0 unchanged, 3 to change (1 with deletions or replacements), 2 skipped, 0 failed

1 to change, once approved: c
  replace test_disk "disk"
    zone: old -> n\new (forces replacement)

2 to change: a, b
  update test_disk "disk"
    size: (differs by object)

1 skipped, since the annotation settle.dev/paused is set: paused

1 skipped, since it is stuck already, with the reason NotFound: stuck`, strings.ReplaceAll(fleet.String(), w.ns+"/", ""))
	assert.Empty(t, writes.List())
	assert.Len(t, w.cloud.Changes(), changes)

	t.Log("the preview's digest approves the plan once that build is deployed")
	c := w.about("c")
	c.annotate(managed.AnnotationApprove, fleet.Objects[2].Plan.Digest)
	r.on(c).expect(managed.ReasonReconciled)
	assert.Equal(t, "n\new", c.ownDisk()["zone"])

	t.Log("an object whose target has just been edited waits under any build")
	w.about("a").edit(func(obj *Widget) { obj.Spec.Size = "3" })
	assert.Equal(t, "it is waiting for something", preview(w.amend).Objects[1].Skipped)
}
