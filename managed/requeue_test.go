package managed_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testbed/cluster"
	"github.com/settle/settle/managed"
	"github.com/settle/settle/settletest"
)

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

func TestSlowCheckWritesNothingAndItsFailureIsStillReported(t *testing.T) {
	w := newWorld(t)
	r := w.stepper(managed.WithAsyncAfter(time.Second))
	w.create(WidgetSpec{})
	r.until(managed.ReasonReconciled)
	settled, fail := w.get(), make(chan struct{})
	w.cloud.Intercept(func(context.Context, settletest.Call) error {
		select {
		case <-fail:
		case <-t.Context().Done():
		}
		return errors.New("no answer")
	})
	r.step()
	r.step()
	assert.Equal(t, settled, w.get())
	assert.Equal(t, 1.0, count(t, w.registry, "settle_managed_objects", managed.ReasonPending))

	close(fail)
	r.until(managed.ReasonFailed)
	assert.Equal(t, managed.StateFailed, w.get().Status.Resources[0].State)
}

func TestAChangeWhoseStatusWasNotWrittenDoesNotPassForASlowCheck(t *testing.T) {
	w := newWorld(t)
	r := w.stepper(managed.WithAsyncAfter(time.Second))
	w.create(WidgetSpec{})
	r.until(managed.ReasonReconciled)
	w.amend = func(disk *settle.Resource) { disk.Parameters["size"] = 99 }
	release := make(chan struct{})
	defer close(release)
	w.cloud.Intercept(func(_ context.Context, call settletest.Call) error {
		if call.Op == settletest.Update {
			w.annotate("example.dev/note", "edited")
			<-release
		}
		return nil
	})
	r.step()
	require.Equal(t, managed.ReasonReconciled, w.condition(managed.ConditionSynced).Reason, "the annotation has made the write of the status conflict")
	r.until(managed.ReasonPending)
	assert.Equal(t, managed.StatePending, w.get().Status.Resources[0].State)
}

// until makes passes until one gives reason.
func (s stepper) until(reason string) {
	s.w.t.Helper()
	cluster.Eventually(s.w.t, func(ct *assert.CollectT) {
		s.step()
		assert.Equal(ct, reason, s.w.condition(managed.ConditionSynced).Reason)
	})
}

func TestRenameIsAnnouncedAndChangesNoResource(t *testing.T) {
	w := newWorld(t)
	r := w.stepper()
	w.create(WidgetSpec{})
	r.expect(managed.ReasonReconciled)
	w.amend = func(disk *settle.Resource) { disk.Key, disk.FormerKeys = "volume", []string{"disk"} }
	r.expect(managed.ReasonReconciled)
	w.awaitEvent("Changed", "move: volume")
	assert.Len(t, w.cloud.Changes(), 1)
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
	r := w.stepper()
	w.create(WidgetSpec{})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _, _ = r.Reconcile(ctx, w.request()) })
	<-started
	cancel()
	running.Go(r.stop)
	cluster.Eventually(t, func(ct *assert.CollectT) { assert.ErrorIs(ct, r.converge(), settle.ErrClosed) })
	close(stopping)
	running.Wait()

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
	var began time.Time
	var wait time.Duration
	for passes := 0; w.condition(managed.ConditionSynced).Reason != managed.ReasonNotConverging; passes++ {
		require.Less(t, passes, 5)
		began, wait = time.Now(), r.step()
	}
	assert.Contains(t, w.condition(managed.ConditionSynced).Message, "size")
	assert.LessOrEqual(t, wait, 33*time.Second)
	changes := len(w.cloud.Changes())
	r.expect(managed.ReasonNotConverging)
	assert.True(t, len(w.cloud.Changes()) == changes || time.Since(began) >= 30*time.Second, "nothing is applied for 30 s")
}

func TestSlowChangeDoesNotHideAnothersFailure(t *testing.T) {
	w := newWorld(t)
	w.cloud.Intercept(func(context.Context, settletest.Call) error {
		<-t.Context().Done()
		return nil
	})
	w.kind.Ensure = func(ctx context.Context, obj *Widget, g *managed.Group) error {
		first := w.ensure(ctx, obj, g)
		_, _ = g.Ensure(ctx, settle.Resource{Key: "other", Type: "test_backup", Parameters: map[string]any{"misspelt": 1}}, w.cloud.Setup())
		return first // as an errgroup would
	}
	w.create(WidgetSpec{})
	assert.Contains(t, w.stepper(managed.WithAsyncAfter(time.Nanosecond)).expect(managed.ReasonInvalid), "misspelt")
}

func TestEnsureThatWaitsForSomethingIsCalledAgainSoon(t *testing.T) {
	w := newWorld(t)
	w.kind.Ensure = func(context.Context, *Widget, *managed.Group) error {
		return fmt.Errorf("the network is not ready: %w", settle.ErrPending)
	}
	r := w.stepper()
	w.create(WidgetSpec{})
	assert.InEpsilon(t, time.Second, r.step(), 0.101)
	assert.InEpsilon(t, 2*time.Second, r.step(), 0.101)
	assert.Equal(t, managed.ReasonPending, w.condition(managed.ConditionSynced).Reason)
}

func TestRoutineChecksYieldToRetriesAndEdits(t *testing.T) {
	w := newWorld(t)
	r := w.stepper()
	w.create(WidgetSpec{})
	w.cloud.FailNext(settletest.Create, errors.New("no room"))
	for _, want := range []int{0, handler.LowPriority} {
		result, err := r.Reconcile(t.Context(), w.request())
		require.NoError(t, err)
		assert.Equal(t, &want, result.Priority)
	}
}

func TestFailureToCheckTheObjectBeforeAChangeIsShownAndBackedOff(t *testing.T) {
	w := newWorld(t)
	var down atomic.Bool
	w.cfg = cluster.Intercept(w.cfg, func(req *http.Request) error {
		if down.Load() && strings.Contains(req.Header.Get("Accept"), "PartialObjectMetadata") {
			return errors.New("overloaded")
		}
		return nil
	})
	r := w.stepper()
	w.create(WidgetSpec{Size: "1"})
	r.expect(managed.ReasonReconciled)
	w.edit(func(obj *Widget) { obj.Spec.Size = "2" })
	down.Store(true)
	assert.Contains(t, r.expect(managed.ReasonFailed), "overloaded")
	assert.InEpsilon(t, 2*time.Second, r.step(), 0.101)
	assert.Equal(t, "1", w.disk()["size"])
}

func TestEnsureIsCancelledWhenTheDrainIsOver(t *testing.T) {
	w := newWorld(t)
	started, ended := make(chan struct{}), make(chan error, 1)
	w.kind.Ensure = func(ctx context.Context, _ *Widget, _ *managed.Group) error {
		close(started)
		<-ctx.Done()
		ended <- ctx.Err()
		return ctx.Err()
	}
	stop := w.run(managed.WithDrain(0))
	w.create(WidgetSpec{})
	<-started
	stop()
	assert.ErrorIs(t, <-ended, context.Canceled)
}
