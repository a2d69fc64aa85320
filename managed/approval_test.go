package managed_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testbed/cluster"
	"github.com/settle/settle/managed"
	"github.com/settle/settle/settletest"
)

func replaceable(r *settle.Resource) { r.Replace = settle.ReplaceDestroyFirst }

func TestDestructivePlanWaitsUntilItIsApproved(t *testing.T) {
	w := newWorld(t)
	w.kind.ApprovalPolicy, w.amend = managed.ApprovalDestructive, replaceable
	r := w.stepper()
	w.putSecret(w.ns, "token", "value", "first-hush")
	w.create(WidgetSpec{Spec: managed.Spec{ApprovalPolicy: managed.ApprovalNever}, Size: "1", Zone: "a", Backup: true, Token: managed.SecretKeyRef{Name: "token", Key: "value"}})
	r.expect(managed.ReasonReconciled)
	w.edit(func(obj *Widget) { obj.Spec.Size = "2" })
	r.expect(managed.ReasonReconciled)
	made, password := len(w.cloud.Changes()), w.disk()["password"]

	w.putSecret(w.ns, "token", "value", "second-hush")
	w.edit(func(obj *Widget) { obj.Spec.Zone = "b" })
	message, status := r.expect(managed.ReasonAwaitingApproval), w.get().Status
	assert.Equal(t, "the plan is to replace disk (zone, token); update backup (disk). To approve it: "+status.PendingPlan.Command, message)
	assert.Equal(t, []string{
		`replace test_disk "disk"`, `  zone: a -> b (forces replacement)`, `  token: (sensitive) -> (sensitive)`,
		`update test_backup "backup"`, `  disk: test_disk-1 -> (known after apply)`,
	}, status.PendingPlan.Changes)
	assert.Equal(t, managed.StatePending, status.Resources[0].State)
	assert.False(t, w.ready())
	w.awaitEvent(managed.ReasonAwaitingApproval, status.PendingPlan.Digest)
	assert.Greater(t, r.step().Minutes(), 8.0, "waiting does not spin")
	assert.Equal(t, status, w.get().Status)
	assert.Len(t, w.cloud.Changes(), made)
	assert.Equal(t, password, string(w.secrets(w.ns)[1].Data["password"]))

	w.obey(status.PendingPlan.Command)
	r.expect(managed.ReasonReconciled)
	assert.Equal(t, "b", w.disk()["zone"])
	assert.Nil(t, w.get().Status.PendingPlan)
	assert.Empty(t, w.get().Annotations)
	w.awaitEvent("Approved", status.PendingPlan.Digest)

	w.delete()
	message = r.expect(managed.ReasonAwaitingApproval)
	assert.Contains(t, message, "delete backup; delete disk")
	require.Len(t, w.disks(), 1)
	w.obey(message)
	r.step()
	assert.True(t, w.gone())
	assert.Empty(t, w.disks())
}

func TestOnlyTheResourceThatStopsAPlanHasFailed(t *testing.T) {
	w := newWorld(t)
	w.kind.ApprovalPolicy = managed.ApprovalDestructive
	w.kind.Ensure = func(ctx context.Context, obj *Widget, g *managed.Group) error {
		disk, err := g.Ensure(ctx, settle.Resource{Key: "disk", Type: "test_disk"}, w.cloud.Setup())
		if err == nil && obj.Spec.Backup {
			_, err = g.Ensure(ctx, settle.Resource{Key: "backup", Type: "test_backup", Parameters: map[string]any{"dsik": 1}}, w.cloud.Setup())
		} else if err == nil {
			_, err = disk.Get("id").Text()
		}
		return err
	}
	r := w.stepper()
	states := func() (states []managed.ResourceState) {
		for _, resource := range w.get().Status.Resources {
			states = append(states, resource.State)
		}
		return states
	}
	w.create(WidgetSpec{})
	assert.Contains(t, r.expect(managed.ReasonFailed), "id is not known")
	assert.Equal(t, []managed.ResourceState{managed.StatePending}, states())
	w.edit(func(obj *Widget) { obj.Spec.Backup = true })
	r.expect(managed.ReasonInvalid)
	assert.Equal(t, []managed.ResourceState{managed.StatePending, managed.StateFailed}, states())
}

func TestApprovalHoldsForWhatRemainsAndAnyOtherChangeVoidsIt(t *testing.T) {
	w := newWorld(t)
	r := w.stepper()
	resize := func(size string) { w.edit(func(obj *Widget) { obj.Spec.Size = size }) }
	w.create(WidgetSpec{Spec: managed.Spec{ApprovalPolicy: managed.ApprovalAlways}, Size: "1", Backup: true})
	first := r.expect(managed.ReasonAwaitingApproval)
	assert.False(t, w.get().Status.Resources[0].Recorded)

	t.Log("an edit that overtakes the approval voids it, even if it is undone")
	w.obey(first)
	resize("2")
	assert.NotEqual(t, first, r.expect(managed.ReasonAwaitingApproval))
	w.awaitEvent("ApprovalVoid", "is not the digest of the present plan")
	resize("1")
	require.Equal(t, first, r.expect(managed.ReasonAwaitingApproval))
	assert.Empty(t, w.cloud.Changes())

	t.Log("half a plan is finished by another replica, which asks nobody")
	full := true
	w.cloud.Intercept(func(_ context.Context, call settletest.Call) error {
		if call.Type == "test_backup" && full {
			return errors.New("no room")
		}
		return nil
	})
	w.obey(first)
	r.expect(managed.ReasonFailed)
	full = false
	w.stepper().expect(managed.ReasonReconciled)

	t.Log("a plan that has been begun is void too, once another has come up")
	resize("3")
	w.obey(r.expect(managed.ReasonAwaitingApproval))
	w.cloud.FailNext(settletest.Update, errors.New("no room"))
	r.expect(managed.ReasonFailed)
	resize("4")
	r.expect(managed.ReasonAwaitingApproval)
	resize("3")
	w.obey(r.expect(managed.ReasonAwaitingApproval))
	r.expect(managed.ReasonReconciled)

	t.Log("the same plan again needs another approval")
	for range 2 {
		require.NoError(t, w.cloud.Set("test_disk", w.disks()[0], map[string]any{"size": "9"}))
		w.obey(r.expect(managed.ReasonAwaitingApproval))
		assert.Contains(t, w.get().Status.PendingPlan.Changes, `  size: 9 -> 3 (drift)`)
		r.expect(managed.ReasonReconciled)
	}

	w.edit(func(obj *Widget) { obj.Spec.ApprovalPolicy = "Sometimes" })
	assert.Contains(t, r.expect(managed.ReasonInvalid), "must be Never, Destructive or Always")
}

func TestApprovedReplacementIsMadeOnceHoweverLongTheRestOfItsPlanFails(t *testing.T) {
	w := newWorld(t)
	w.kind.ApprovalPolicy = managed.ApprovalDestructive
	// The disk's successor has the same ID, so that a second replacement has the same plan.
	w.cloud = settletest.NewProvider(
		settletest.Type{Name: "test_disk", Arguments: []string{"size", "zone"}, ForceNew: []string{"zone"}, IDFrom: "size", Computed: []string{"password"}},
		settletest.Type{Name: "test_backup", Arguments: []string{"disk"}},
	)
	w.amend = replaceable
	r := w.stepper()
	w.create(WidgetSpec{Size: "1", Zone: "a"})
	r.expect(managed.ReasonReconciled)
	w.cloud.Intercept(func(_ context.Context, call settletest.Call) error {
		if call.Type == "test_backup" {
			return errors.New("no room")
		}
		return nil
	})
	w.edit(func(obj *Widget) { obj.Spec.Zone, obj.Spec.Backup = "b", true })
	waiting := r.expect(managed.ReasonAwaitingApproval)
	w.obey(waiting)
	r.expect(managed.ReasonFailed)
	r.expect(managed.ReasonFailed)
	require.Equal(t, "b", w.disk()["zone"])

	require.NoError(t, w.cloud.Set("test_disk", "1", map[string]any{"zone": "a"}))
	assert.Equal(t, waiting, r.expect(managed.ReasonAwaitingApproval))
	assert.Equal(t, "a", w.disk()["zone"])
}

func TestPlanIsShownAndCarriedOutThoughEveryChangeOutlastsItsPass(t *testing.T) {
	w := newWorld(t)
	w.kind.ApprovalPolicy, w.amend = managed.ApprovalDestructive, replaceable
	for _, op := range []settletest.Op{settletest.Create, settletest.Update, settletest.Delete} {
		w.cloud.Delay(op, 60*time.Millisecond)
	}
	w.run(managed.WithAsyncAfter(20*time.Millisecond), managed.WithResync(time.Hour))
	w.create(WidgetSpec{Zone: "a", Backup: true})
	w.await(managed.ReasonReconciled)
	w.edit(func(obj *Widget) { obj.Spec.Zone = "b" })
	w.await(managed.ReasonAwaitingApproval)
	w.obey(w.get().Status.PendingPlan.Command)
	w.await(managed.ReasonReconciled)
	assert.Equal(t, "b", w.disk()["zone"])

	w.delete()
	w.await(managed.ReasonAwaitingApproval)
	w.obey(w.get().Status.PendingPlan.Command)
	cluster.Eventually(t, func(ct *assert.CollectT) { assert.True(ct, w.gone()) })
}

func TestLargePlanIsCutShortWithItsDeletionsFirstAndLeavesNoTraceInTheStatus(t *testing.T) {
	w := newWorld(t)
	w.kind.ApprovalPolicy = managed.ApprovalDestructive
	w.kind.Ensure = func(ctx context.Context, obj *Widget, g *managed.Group) error {
		disks := []settle.Resource{{Key: "old", Type: "test_disk"}}
		if obj.Spec.Size != "" {
			disks = make([]settle.Resource, 110)
			for i := range disks {
				disks[i] = settle.Resource{Key: fmt.Sprint("new", i, obj.Spec.Size), Type: "test_disk", Parameters: map[string]any{"size": obj.Spec.Size}}
			}
		}
		made, err := g.EnsureAll(ctx, w.cloud.Setup(), disks...)
		meta.SetStatusCondition(&obj.Status.Conditions, metav1.Condition{Type: "Own", Status: metav1.ConditionTrue, Reason: "Set", Message: made[0].ID()})
		return err
	}
	r := w.stepper(managed.WithStorage(settle.Dir(t.TempDir())))
	w.create(WidgetSpec{})
	r.expect(managed.ReasonReconciled)
	w.edit(func(obj *Widget) { obj.Spec.Size = strings.Repeat("é", 150) })
	assert.Less(t, len(r.expect(managed.ReasonAwaitingApproval)), 2500)

	lines := w.get().Status.PendingPlan.Changes
	require.Len(t, lines, 101)
	assert.Equal(t, `delete test_disk "old"`, lines[0])
	assert.Equal(t, "and 11 more resources; the whole plan deletes or replaces 1", lines[100])
	assert.LessOrEqual(t, len(lines[1]), 200)
	assert.Equal(t, w.disks()[0], w.condition("Own").Message, "what Ensure set while it planned is not saved")
}
