package settle_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/settletest"
)

var errDown = errors.New("the storage is down")

func TestAnUnconfirmedCreateStopsEverythingUntilItIsResolved(t *testing.T) {
	t.Parallel()
	for name, created := range map[string]bool{"it was created": true, "it was not": false} {
		t.Run(name, func(t *testing.T) {
			cloud, storage, r := newCloud(), memory(), key("k", 1)
			cloud.FailNext(settletest.Create, settletest.ErrLostReply)
			_, err := newStore(t, storage).Reconcile(t.Context(), r, cloud.Setup())
			intent := errorAs[*settle.UnconfirmedCreateError](t, err).Intent
			assert.False(t, settle.Retryable(err))

			store := newStore(t, storage)
			w := workspace(t, store, r, cloud.Setup(), settle.WithResolution(settle.Resolution{Intent: "another"}))
			_, applyErr := w.Apply(t.Context())
			_, destroyErr := w.Destroy(t.Context())
			_, refreshErr := w.Refresh(t.Context())
			_, previewErr := store.Preview(t.Context(), r, cloud.Setup())
			for _, err := range []error{applyErr, destroyErr, refreshErr, previewErr} {
				assert.Equal(t, intent, errorAs[*settle.UnconfirmedCreateError](t, err).Intent)
			}
			assert.ErrorIs(t, store.Remove(t.Context(), "k"), settle.ErrExists)
			_, err = w.Resolve(t.Context(), settle.Resolution{Intent: intent, Created: true, ID: "wrong"})
			assert.ErrorIs(t, err, settle.ErrNotFound)
			require.Equal(t, []string{"cloud_key-1"}, cloud.IDs("cloud_key"))

			next := settle.ActionNone
			if !created {
				cloud.Remove("cloud_key", "cloud_key-1")
				next = settle.ActionCreate
			}
			result, err := w.Resolve(t.Context(), settle.Resolution{Intent: intent, Created: created, ID: "cloud_key-1"})
			require.NoError(t, err)
			assert.Equal(t, created, result.Exists)
			outcome := reconcile(t, store, r, cloud.Setup(), next)
			assert.Equal(t, []string{outcome.Attributes.ID()}, cloud.IDs("cloud_key"))
		})
	}
}

func TestARepeatableCreateThatWasCutOffNeedsNobody(t *testing.T) {
	t.Parallel()
	cloud, registry := newCloud(), prometheus.NewRegistry()
	store := newStore(t, memory(), settle.WithRegisterer(registry))
	for _, name := range []string{"again", "destroyed"} {
		r := key(name, 1)
		r.Repeatable = true
		cloud.FailNext(settletest.Create, settletest.ErrLostReply)
		_, err := store.Reconcile(t.Context(), r, cloud.Setup())
		assert.True(t, settle.Retryable(err), "%v", err)
	}
	assert.Equal(t, "cloud_key-3", reconcile(t, store, key("again", 1), cloud.Setup(), settle.ActionCreate).Attributes.ID())
	_, err := store.Destroy(t.Context(), "destroyed", cloud.Setup())
	require.NoError(t, err)
	assert.NoError(t, store.Remove(t.Context(), "destroyed"))
	assert.Equal(t, 2.0, metric(t, registry, "settle_operation_failures_total", "native", "reconcile"))

	r := key("declared later", 1)
	cloud.FailNext(settletest.Create, settletest.ErrLostReply)
	_, err = store.Reconcile(t.Context(), r, cloud.Setup())
	require.False(t, settle.Retryable(err), "%v", err)
	r.Repeatable = true
	reconcile(t, store, r, cloud.Setup(), settle.ActionCreate)
}

func TestALostReplyNeedsNobodyWhereTheIDIsKnown(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine settle.WorkspaceStoreOption) {
		cloud := newCloud()
		store := newStore(t, memory(), engine)
		lose := func(op settletest.Op, call func() (settle.Outcome, error)) {
			cloud.FailNext(op, settletest.ErrLostReply)
			_, err := call()
			require.ErrorContains(t, err, "the outcome is unknown")
			require.True(t, settle.Retryable(err))
		}
		lose(settletest.Create, func() (settle.Outcome, error) {
			return store.Reconcile(t.Context(), user("ada", "reader"), cloud.Setup())
		})
		reconcile(t, store, user("ada", "reader"), cloud.Setup(), settle.ActionImport)
		lose(settletest.Update, func() (settle.Outcome, error) {
			return store.Reconcile(t.Context(), user("ada", "writer"), cloud.Setup())
		})
		reconcile(t, store, user("ada", "writer"), cloud.Setup(), settle.ActionNone)
		lose(settletest.Delete, func() (settle.Outcome, error) { return store.Destroy(t.Context(), "ada", cloud.Setup()) })
		_, err := store.Destroy(t.Context(), "ada", cloud.Setup())
		require.NoError(t, err)
		require.NoError(t, store.Remove(t.Context(), "ada"))
		assert.Equal(t, []string{"create ada", "update ada", "delete ada"}, changes(cloud))
	})
}

func TestAnIDThatWasNotKnownToBeAbsentIsNotAdoptedAfterACrash(t *testing.T) {
	t.Parallel()
	cloud, store := newCloud(), newStore(t, memory())
	r := key("k", 1)
	r.Replace = settle.ReplaceCreateFirst
	r.ID = reconcile(t, store, r, cloud.Setup(), settle.ActionCreate).Attributes.ID()
	r.Parameters = object{"size": 2}
	cloud.FailNext(settletest.Create, settletest.ErrLostReply)
	for range 2 {
		_, err := store.Reconcile(t.Context(), r, cloud.Setup())
		require.ErrorAs(t, err, new(*settle.UnconfirmedCreateError))
	}
	assert.Len(t, cloud.IDs("cloud_key"), 2)
}

func TestWithoutALockAnotherWritersIntentStandsUntilItsDeadline(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		cloud, storage, r := newCloud(), unlocked{memory()}, user("ada", "reader")
		cloud.FailNext(settletest.Create, settletest.ErrLostReply)
		_, err := newStore(t, storage).Reconcile(t.Context(), r, cloud.Setup())
		require.Error(t, err)
		cloud.Remove("cloud_user", "ada") // for all that anyone can see, it is yet to come

		other := newStore(t, storage)
		time.Sleep(time.Hour)
		_, err = other.Reconcile(t.Context(), r, cloud.Setup())
		require.ErrorIs(t, err, settle.ErrBusy)
		time.Sleep(2 * time.Minute)
		reconcile(t, other, r, cloud.Setup(), settle.ActionCreate)
	})
}

func TestAWriterWithAStaleRecordStartsNothing(t *testing.T) {
	t.Parallel()
	for name, storage := range map[string]settle.Storage{"locked": memory(), "unlocked": unlocked{memory()}} {
		t.Run(name, func(t *testing.T) {
			cloud := newCloud()
			overtake := settle.WithGate(func(context.Context, settle.PlanResult) error {
				reconcile(t, newStore(t, storage), key("k", 1), cloud.Setup(), settle.ActionCreate)
				return nil
			})
			stale := newStore(t, storage)
			_, err := stale.Reconcile(t.Context(), key("k", 1), cloud.Setup(), overtake)
			require.ErrorIs(t, err, settle.ErrConflict)
			assert.True(t, settle.Retryable(err))
			reconcile(t, stale, key("k", 1), cloud.Setup(), settle.ActionNone)
			assert.Len(t, cloud.Changes(), 1)
		})
	}
}

func TestAResultNeverOverwritesWhatChangedMeanwhile(t *testing.T) {
	t.Parallel()
	cloud, dir := newCloud(), settle.Dir(t.TempDir())
	path := filepath.Join(dir.Path("k"), "terraform.tfstate")
	var edited string
	cloud.Intercept(func(context.Context, settletest.Call) error {
		edited = files(t, dir.Path("k"))["terraform.tfstate"] + "\n"
		return os.WriteFile(path, []byte(edited), 0o600)
	})
	store := newStore(t, dir)
	_, err := store.Reconcile(t.Context(), key("k", 1), cloud.Setup())
	require.ErrorIs(t, err, settle.ErrConflict)
	assert.ErrorContains(t, err, `"cloud_key-1"`)
	assert.Equal(t, edited, files(t, dir.Path("k"))["terraform.tfstate"])
	_, err = store.Reconcile(t.Context(), key("k", 1), cloud.Setup())
	require.ErrorAs(t, err, new(*settle.UnconfirmedCreateError))
}

// failingAfterCreate returns a storage that goes down as the provider creates.
func failingAfterCreate(cloud *settletest.Provider) (*spy, *atomic.Bool) {
	down := new(atomic.Bool)
	cloud.Intercept(func(_ context.Context, call settletest.Call) error {
		down.Store(down.Load() || call.Op == settletest.Create)
		return nil
	})
	return &spy{DirStorage: memory(), around: func(write func() error) error {
		if down.Load() {
			return errDown
		}
		return write()
	}}, down
}

func TestAStateThatCannotBeSavedIsHeldAndSavedAgain(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		cloud := newCloud()
		storage, down := failingAfterCreate(cloud)
		store, other := newStore(t, storage), newStore(t, storage)
		_, err := store.Reconcile(t.Context(), key("k", 1), cloud.Setup())
		require.ErrorIs(t, err, settle.ErrUnsaved)
		assert.True(t, settle.Retryable(err))

		time.Sleep(time.Minute + time.Second/2)
		_, err = workspace(t, store, key("k", 1), cloud.Setup()).Destroy(t.Context())
		require.ErrorIs(t, err, settle.ErrUnsaved)
		_, err = other.Reconcile(t.Context(), key("k", 1), cloud.Setup())
		require.ErrorIs(t, err, settle.ErrBusy, "the holder keeps its lock")

		down.Store(false)
		time.Sleep(time.Minute) // with no call to prompt it
		reconcile(t, other, key("k", 1), cloud.Setup(), settle.ActionNone)
		assert.Len(t, cloud.Changes(), 1)
	})
}

func TestCloseNamesTheObjectOfAStateThatItCannotSave(t *testing.T) {
	t.Parallel()
	cloud := newCloud()
	storage, _ := failingAfterCreate(cloud)
	store := newStore(t, storage)
	_, err := store.Reconcile(t.Context(), key("k", 1), cloud.Setup())
	require.ErrorIs(t, err, settle.ErrUnsaved)
	err = store.Close()
	assert.ErrorIs(t, err, settle.ErrUnsaved)
	assert.ErrorContains(t, err, `"cloud_key-1"`)
}

func TestATaintedObjectKeepsItsIDAndHasThreeWaysForward(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		forward func(*settle.WorkspaceStore, settle.Resource, settle.Setup) error
		left    []string
	}{
		"replace": {func(s *settle.WorkspaceStore, r settle.Resource, setup settle.Setup) error {
			r.Replace = settle.ReplaceDestroyFirst
			_, err := s.Reconcile(t.Context(), r, setup)
			return err
		}, []string{"cloud_key-2"}},
		"destroy": {func(s *settle.WorkspaceStore, r settle.Resource, setup settle.Setup) error {
			_, err := s.Destroy(t.Context(), r.Key, setup)
			return err
		}, nil},
		"keep": {func(s *settle.WorkspaceStore, r settle.Resource, setup settle.Setup) error {
			r.ID = "cloud_key-1"
			_, importErr := workspace(t, s, r, setup).Import(t.Context())
			_, err := s.Reconcile(t.Context(), r, setup)
			return errors.Join(importErr, err)
		}, []string{"cloud_key-1"}},
	} {
		t.Run(name, func(t *testing.T) {
			cloud, store, r := newCloud(), newStore(t, memory()), key("k", 1)
			cloud.FailNext(settletest.Create, settletest.ErrHalfway)
			outcome, err := store.Reconcile(t.Context(), r, cloud.Setup())
			require.ErrorContains(t, err, "halfway")
			assert.Equal(t, "cloud_key-1", outcome.Attributes.ID())

			_, err = store.Reconcile(t.Context(), r, cloud.Setup())
			refusal := errorAs[*settle.ReplacementError](t, err)
			assert.Equal(t, "cloud_key-1", refusal.ID)
			assert.True(t, refusal.Plan.Tainted)

			require.NoError(t, c.forward(store, r, cloud.Setup()))
			assert.Equal(t, c.left, cloud.IDs("cloud_key"))
		})
	}
}

func TestCreateFirstKeepsTheOldObjectUntilANewOneIsWhole(t *testing.T) {
	t.Parallel()
	cloud, store := newCloud(), newStore(t, memory())
	r := key("k", 1)
	r.Replace = settle.ReplaceCreateFirst
	reconcile(t, store, r, cloud.Setup(), settle.ActionCreate)
	next := r
	next.Parameters = object{"size": 2}
	fail := func(op settletest.Op, with error) {
		cloud.FailNext(op, with)
		_, err := store.Reconcile(t.Context(), next, cloud.Setup())
		require.ErrorContains(t, err, with.Error())
		require.Contains(t, cloud.IDs("cloud_key"), "cloud_key-1")
	}

	fail(settletest.Create, errors.New("no quota"))
	assert.Equal(t, "cloud_key-1", reconcile(t, store, r, cloud.Setup(), settle.ActionNone).Attributes.ID())
	fail(settletest.Create, settletest.ErrHalfway)
	fail(settletest.Create, errors.New("still no quota"))
	fail(settletest.Delete, errors.New("in use"))

	plan, err := workspace(t, store, next, cloud.Setup()).Plan(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 1, plan.Leftovers)
	assert.False(t, plan.UpToDate())
	reconcile(t, store, next, cloud.Setup(), settle.ActionReplace)
	assert.Equal(t, []string{"create cloud_key-1", "create cloud_key-3", "delete cloud_key-3", "create cloud_key-5", "delete cloud_key-1"}, changes(cloud))
}
