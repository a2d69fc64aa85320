package managed_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testbed/cluster"
	"github.com/settle/settle/managed"
	"github.com/settle/settle/settletest"
)

func TestObjectIsCreatedUpdatedPrunedAndDestroyed(t *testing.T) {
	w := newWorld(t)
	r := w.stepper()
	w.create(WidgetSpec{Size: "1", Backup: true})
	r.expect("Reconciled")
	assert.True(t, w.ready())
	assert.Equal(t, []managed.ResourceStatus{
		{Key: "disk", Type: "test_disk", ID: w.disks()[0], State: managed.StateReady, Recorded: true},
		{Key: "backup", Type: "test_backup", ID: w.cloud.IDs("test_backup")[0], State: managed.StateReady, Recorded: true},
	}, w.get().Status.Resources)
	assert.Equal(t, 1.0, count(t, w.registry, "settle_managed_objects", "Reconciled"))
	w.awaitEvent("Changed", "create: disk, backup")

	w.edit(func(obj *Widget) { obj.Spec.Size, obj.Spec.Backup = "2", false })
	r.expect("Reconciled")
	assert.Equal(t, "2", w.disk()["size"])
	assert.Empty(t, w.cloud.IDs("test_backup"))
	assert.Len(t, w.get().Status.Resources, 1)
	assert.EqualValues(t, 2, w.get().Status.ObservedGeneration)
	w.awaitEvent("Changed", "delete: backup; update: disk")

	w.delete()
	r.step()
	assert.True(t, w.gone())
	assert.Empty(t, w.disks())
	assert.Empty(t, w.records())
	assert.Zero(t, count(t, w.registry, "settle_managed_objects", "Reconciled"))
}

func TestLastResourceOfAProviderIsPruned(t *testing.T) {
	w := newWorld(t)
	w.kind.Ensure = func(ctx context.Context, obj *Widget, g *managed.Group) error {
		if obj.Spec.Size == "none" {
			return nil
		}
		return w.ensure(ctx, obj, g)
	}
	r := w.stepper()
	w.create(WidgetSpec{})
	r.expect("Reconciled")
	w.edit(func(obj *Widget) { obj.Spec.Size = "none" })
	r.expect("Reconciled")
	assert.Empty(t, w.disks())
	assert.Empty(t, w.secrets(w.ns), "with no details, there is no connection Secret")
}

func TestQuietPollWritesNothingAndHasJitter(t *testing.T) {
	w := newWorld(t)
	r := w.stepper(managed.WithResync(100 * time.Second))
	w.putSecret(w.ns, "token", "value", "hush")
	w.create(WidgetSpec{Backup: true, Token: managed.SecretKeyRef{Name: "token", Key: "value"}})
	r.expect("Reconciled")
	w.awaitEvent("Changed", "")
	w.awaitEvent("Reconciled", "")

	w.writes.Reset()
	waits := map[time.Duration]bool{}
	for _, r := range []stepper{r, r, r, w.stepper(managed.WithResync(100 * time.Second))} {
		wait := r.step()
		assert.InDelta(t, 100, wait.Seconds(), 10)
		waits[wait] = true
	}
	assert.Empty(t, w.writes.List())
	assert.Greater(t, len(waits), 1)
}

func TestOrphanedResourcesOutliveTheirObject(t *testing.T) {
	for name, spec := range map[string]managed.Spec{"policy": {DeletionPolicy: managed.DeletionOrphan}, "observeOnly": {ObserveOnly: true}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			r := w.stepper()
			w.create(WidgetSpec{})
			r.expect("Reconciled")
			w.edit(func(obj *Widget) { obj.Spec.Spec = spec })
			w.delete()
			r.step()
			assert.True(t, w.gone())
			assert.Len(t, w.disks(), 1)
			assert.Empty(t, w.records())
		})
	}
}

func TestObserveOnlyReportsAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	r := w.stepper()
	w.create(WidgetSpec{Spec: managed.Spec{ObserveOnly: true}, Size: "1"})
	assert.Contains(t, r.expect("Drifted"), "create")
	assert.False(t, w.ready())
	assert.Equal(t, managed.StateMissing, w.get().Status.Resources[0].State)

	require.NoError(t, w.cloud.Set("test_disk", "theirs", map[string]any{"size": "7", "zone": ""}))
	w.edit(func(obj *Widget) { obj.Spec.Adopt = "theirs" })
	assert.Contains(t, r.expect("Drifted"), "size")
	assert.True(t, w.ready())
	assert.Equal(t, []managed.ResourceStatus{{Key: "disk", Type: "test_disk", ID: "theirs", State: managed.StateDrifted}}, w.get().Status.Resources)

	w.edit(func(obj *Widget) { obj.Spec.Size = "7" })
	r.expect("Reconciled")
	assert.Empty(t, w.records())

	w.edit(func(obj *Widget) { obj.Spec.ObserveOnly = false })
	r.expect("Reconciled")
	w.awaitEvent("Changed", "import: disk")
	assert.Empty(t, w.cloud.Changes())
}

func TestPauseStopsRepairsAndDeletion(t *testing.T) {
	w := newWorld(t)
	r := w.stepper()
	w.create(WidgetSpec{Size: "1"})
	r.expect("Reconciled")
	require.NoError(t, w.cloud.Set("test_disk", w.disks()[0], map[string]any{"size": "9"}))

	w.annotate(managed.AnnotationPaused, " True")
	r.expect("Paused")
	assert.True(t, w.ready())
	w.annotate(managed.AnnotationPaused, "yes")
	assert.Contains(t, r.expect("Invalid"), "must be true or false")
	w.annotate(managed.AnnotationPaused, "true")
	w.delete()
	r.expect("Paused")
	assert.Equal(t, "9", w.disk()["size"])

	w.annotate(managed.AnnotationPaused, "false")
	r.step()
	assert.Empty(t, w.disks())
}

func TestRefusedChangesWaitForAPerson(t *testing.T) {
	w := newWorld(t)
	w.kind.Gate = func(_ context.Context, obj *Widget, plan settle.PlanResult) error {
		if plan.Action != settle.ActionCreate && obj.Labels["approved"] == "" {
			return errors.New("not approved")
		}
		return nil
	}
	r := w.stepper()
	w.create(WidgetSpec{Size: "1", Zone: "a"})
	r.expect("Reconciled")

	w.edit(func(obj *Widget) { obj.Spec.Zone = "b" })
	assert.Contains(t, r.expect("ReplacementRefused"), "zone")
	w.edit(func(obj *Widget) { obj.Spec.Size, obj.Spec.Zone = "2", "a" })
	assert.Contains(t, r.expect("Refused"), "not approved")
	assert.False(t, w.ready())
	assert.Greater(t, r.step(), 8*time.Minute, "a lasting error does not spin")
	w.delete()
	r.expect("Refused")
	assert.Len(t, w.cloud.Changes(), 1)

	w.edit(func(obj *Widget) { obj.Labels = map[string]string{"approved": "yes"} })
	r.step()
	assert.Empty(t, w.disks())
}

func TestSlowChangeFreesItsWorkerAndRequeuesWhenItEnds(t *testing.T) {
	w := newWorld(t)
	proceed := make(chan struct{})
	w.cloud.Intercept(func(_ context.Context, call settletest.Call) error {
		if call.Type == "test_backup" && call.Op != settletest.Read {
			select {
			case <-proceed:
			case <-t.Context().Done():
			}
		}
		return nil
	})
	w.run(managed.WithAsyncAfter(time.Millisecond), managed.WithWorkers(1), managed.WithResync(time.Hour))
	w.create(WidgetSpec{Backup: true})
	cluster.Eventually(t, func(ct *assert.CollectT) {
		resources := w.get().Status.Resources
		require.Len(ct, resources, 2)
		assert.Equal(ct, managed.StatePending, resources[1].State)
	})
	require.NoError(t, w.Client.Create(t.Context(), &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, Name: "other"}}))
	cluster.Eventually(t, func(ct *assert.CollectT) { assert.Len(ct, w.disks(), 2) })
	w.await("Pending")

	proceed <- struct{}{}
	w.await("Reconciled")
	w.delete()
	w.await("Deleting")
	assert.False(t, w.ready())
	proceed <- struct{}{}
	cluster.Eventually(t, func(ct *assert.CollectT) { assert.True(ct, w.gone()) })
}

func TestStoppingManagerLetsACreateFinish(t *testing.T) {
	w := newWorld(t)
	started, stopping := make(chan struct{}), make(chan struct{})
	w.cloud.Intercept(func(ctx context.Context, call settletest.Call) error {
		if call.Op == settletest.Create {
			close(started)
			<-stopping
		}
		return ctx.Err()
	})
	mgr := w.NewManager(t, w.cfg, w.ns)
	r, err := managed.NewReconciler(mgr, w.home, w.kind, w.options(nil)...)
	require.NoError(t, err)
	stop := cluster.Run(t, mgr)
	<-mgr.Elected()
	w.create(WidgetSpec{})
	ctx, cancel := context.WithCancel(t.Context())
	go func() { _, _ = r.Reconcile(ctx, reconcile.Request{NamespacedName: w.name()}) }()
	<-started
	cancel()
	time.AfterFunc(300*time.Millisecond, func() { close(stopping) })
	stop()

	w.stepper().expect("Reconciled")
	assert.Len(t, w.cloud.Changes(), 1)
}

func TestFailuresBackOffEvenWhenTheyAreSlow(t *testing.T) {
	w := newWorld(t)
	fail := make(chan struct{})
	w.cloud.Intercept(func(context.Context, settletest.Call) error {
		select {
		case <-fail:
		case <-t.Context().Done():
		}
		return errors.New("quota exceeded")
	})
	r := w.stepper(managed.WithAsyncAfter(time.Nanosecond), managed.WithResync(6*time.Second))
	w.create(WidgetSpec{})
	for _, want := range []float64{1, 2, 4, 6} {
		r.expect("Pending")
		fail <- struct{}{}
		var wait time.Duration
		cluster.Eventually(t, func(ct *assert.CollectT) {
			wait = r.step()
			assert.Contains(ct, w.condition(managed.ConditionSynced).Message, "quota exceeded")
		})
		assert.InEpsilon(t, want, wait.Seconds(), 0.101)
	}
}

func TestFailedCheckLeavesReadyAndFailedRepairDoesNot(t *testing.T) {
	w := newWorld(t)
	r := w.stepper()
	w.create(WidgetSpec{Size: "1"})
	r.expect("Reconciled")

	w.cloud.FailNext(settletest.Read, errors.New("the API is down"))
	r.expect("Failed")
	assert.True(t, w.ready())

	w.cloud.Remove("test_disk", w.disks()[0])
	w.cloud.FailNext(settletest.Create, errors.New("no room"))
	r.expect("Failed")
	assert.False(t, w.ready())
	r.expect("Reconciled")
	assert.Equal(t, w.disks()[0], w.get().Status.Resources[0].ID)
}

func TestUpdateThatNeverConvergesBacksOff(t *testing.T) {
	w := newWorld(t)
	w.cloud.Intercept(func(_ context.Context, call settletest.Call) error {
		if call.Op == settletest.Read {
			return w.cloud.Set(call.Type, call.ID, map[string]any{"size": "LARGE"})
		}
		return nil
	})
	r := w.stepper()
	w.create(WidgetSpec{Size: "large"})
	for range 5 {
		r.step()
	}
	changes := len(w.cloud.Changes())
	assert.Contains(t, r.expect("NotConverging"), "size")
	assert.Less(t, r.step(), time.Minute)
	assert.Len(t, w.cloud.Changes(), changes)
}

func TestOwnStepsShareThePassAndItsStatus(t *testing.T) {
	w := newWorld(t)
	r := w.stepper()
	w.create(WidgetSpec{})
	pass, err := r.Begin(t.Context(), reconcile.Request{NamespacedName: w.name()})
	require.NoError(t, err)
	require.ErrorContains(t, pass.Finalize(t.Context()), "not being deleted")
	require.NoError(t, pass.Converge(t.Context()))
	assert.Equal(t, w.disks()[0], pass.Outcomes()[0].Attributes.ID())
	_, err = pass.Finish(t.Context(), errors.New("the migration failed"))
	require.NoError(t, err)

	assert.Equal(t, "the migration failed", w.condition(managed.ConditionReady).Message)
	assert.Equal(t, w.disks()[0], w.get().Status.Resources[0].ID)
	assert.Empty(t, w.secrets(w.ns))
}

func TestSetupRefusesBadSettings(t *testing.T) {
	w := newWorld(t)
	mgr := w.NewManager(t, w.cfg, w.ns)
	for want, err := range map[string]error{
		"namespace":       managed.Setup(mgr, "", w.kind),
		"Ensure":          managed.Setup(mgr, w.home, managed.Kind[*Widget]{}),
		"resync":          managed.Setup(mgr, w.home, w.kind, managed.WithResync(0)),
		"workers":         managed.Setup(mgr, w.home, w.kind, managed.WithWorkers(0)),
		"no shard 2 of 2": managed.Setup(mgr, w.home, w.kind, managed.WithShard(managed.Shard{Index: 2, Count: 2})),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestSensitiveParameterIsWatchedAndNeverShown(t *testing.T) {
	w := newWorld(t)
	w.run(managed.WithResync(time.Hour))
	w.create(WidgetSpec{Token: managed.SecretKeyRef{Name: "token", Key: "value"}})
	w.await("NotFound")
	for _, value := range []string{"first-hush", "second-hush"} {
		w.putSecret(w.ns, "token", "value", value)
		cluster.Eventually(t, func(ct *assert.CollectT) {
			require.Len(ct, w.disks(), 1)
			assert.Equal(ct, value, w.disk()["token"])
		})
	}
	w.cloud.Intercept(func(_ context.Context, call settletest.Call) error {
		if call.Op == settletest.Update {
			return errors.New("the token third-hush is weak")
		}
		return nil
	})
	w.putSecret(w.ns, "token", "value", "third-hush")
	w.awaitEvent("Failed", "is weak")
	out, err := w.Kubectl(t, "get", "widgets,events", "-n", w.ns, "-o", "yaml")
	require.NoError(t, err)
	assert.NotContains(t, out, "-hush")
	assert.NotContains(t, out, w.disk()["password"])
}

func TestObjectCannotReadAnotherNamespaceOrARecord(t *testing.T) {
	w := newWorld(t)
	r := w.stepper()
	w.putSecret(w.home, "token", "value", "the controller's")
	w.create(WidgetSpec{})
	for name, reason := range map[string]string{
		"token": "NotFound", w.home + "/token": "Invalid", "../../" + w.home + "/secrets/token": "Invalid",
	} {
		w.edit(func(obj *Widget) { obj.Spec.Token = managed.SecretKeyRef{Name: name, Key: "value"} })
		r.expect(reason)
	}

	_, err := managed.NewSecretStorage(w.Client, w.ns).Save(t.Context(), "key", settle.Record{Metadata: []byte("{}")})
	require.NoError(t, err)
	w.edit(func(obj *Widget) {
		obj.Spec.Token = managed.SecretKeyRef{Name: w.secrets(w.ns)[0].Name, Key: "metadata"}
	})
	assert.Contains(t, r.expect("Invalid"), "is a record")
	assert.Empty(t, w.disks())
}

func TestConnectionSecretIsKeptAndAnothersIsNotTouched(t *testing.T) {
	w := newWorld(t)
	w.putSecret(w.ns, "w-connection", "password", "someone else's")
	w.run(managed.WithResync(time.Hour))
	w.create(WidgetSpec{})
	w.await("AlreadyExists")
	assert.Equal(t, "someone else's", string(w.secrets(w.ns)[0].Data["password"]))

	published := func(name string) {
		t.Helper()
		cluster.Eventually(t, func(ct *assert.CollectT) {
			secrets := w.secrets(w.ns)
			require.Len(ct, secrets, 1)
			assert.Equal(ct, name, secrets[0].Name)
			assert.Equal(ct, name, w.get().Status.ConnectionSecret)
			assert.Equal(ct, w.disk()["password"], string(secrets[0].Data["password"]))
			assert.True(ct, metav1.IsControlledBy(&secrets[0], w.get()))
		})
	}
	require.NoError(t, w.Client.Delete(t.Context(), &w.secrets(w.ns)[0]))
	published("w-connection")
	w.putSecret(w.ns, "w-connection", "password", "edited")
	published("w-connection")
	w.edit(func(obj *Widget) { obj.Spec.ConnectionSecretName = "renamed" })
	published("renamed")
}
