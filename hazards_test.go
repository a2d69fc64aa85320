package settle_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/settletest"
)

// adoptedKey is a key that was taken over by an ID that the cloud assigned.
func adoptedKey(t *testing.T, policy settle.ReplacePolicy) (*settletest.Provider, *settle.WorkspaceStore, settle.Resource) {
	cloud, store, r := newCloud(), newStore(t, memory()), key("k", 1)
	require.NoError(t, cloud.Set("cloud_key", "old", object{"size": 1, "secret": "s"}))
	r.ID, r.Adopt, r.Replace = "old", settle.AdoptRequired, policy
	reconcile(t, store, r, cloud.Setup(), settle.ActionImport)
	return cloud, store, r
}

func TestAnAssignedIDSaysNothingOfTheNextObject(t *testing.T) {
	t.Parallel()
	for _, adopt := range []settle.AdoptPolicy{settle.AdoptRequired, settle.AdoptNever} {
		for _, vanishes := range []bool{false, true} {
			cloud, store, r := adoptedKey(t, settle.ReplaceDestroyFirst)
			if r.Adopt, r.Rotation = adopt, "1"; vanishes {
				cloud.Remove("cloud_key", "old")
			}
			cloud.FailNext(settletest.Create, settletest.ErrLostReply)
			for range 2 {
				_, err := store.Reconcile(t.Context(), r, cloud.Setup())
				require.ErrorAs(t, err, new(*settle.UnconfirmedCreateError))
			}
			assert.Len(t, cloud.IDs("cloud_key"), 1)
		}
	}
}

func TestADeposedObjectIsNeverAdoptedAndThenSwept(t *testing.T) {
	t.Parallel()
	cloud, store, r := adoptedKey(t, settle.ReplaceCreateFirst)
	r.Rotation = "1"
	for _, failure := range []error{settletest.ErrHalfway, errors.New("no quota")} {
		cloud.FailNext(settletest.Create, failure)
		_, err := store.Reconcile(t.Context(), r, cloud.Setup())
		require.Error(t, err)
	}
	id := reconcile(t, store, r, cloud.Setup(), settle.ActionReplace).Attributes.ID()
	assert.Equal(t, []string{id}, cloud.IDs("cloud_key"))

	r.Rotation = "2"
	cloud.FailNext(settletest.Create, settletest.ErrLostReply)
	_, err := store.Reconcile(t.Context(), r, cloud.Setup())
	mistaken := settle.Resolution{Intent: errorAs[*settle.UnconfirmedCreateError](t, err).Intent, Created: true, ID: id}
	reconcile(t, store, r, cloud.Setup(), settle.ActionImport, settle.WithResolution(mistaken))
	assert.Contains(t, cloud.IDs("cloud_key"), id)
}

func TestAStateWithNoMetadataIsNotRotated(t *testing.T) {
	t.Parallel()
	cloud, dir, r := newCloud(), settle.Dir(t.TempDir()), key("k", 1)
	store := newStore(t, dir)
	r.Rotation, r.Replace = "1", settle.ReplaceDestroyFirst
	reconcile(t, store, r, cloud.Setup(), settle.ActionCreate)
	require.NoError(t, os.Remove(filepath.Join(dir.Path("k"), "settle.json")))
	r.Parameters["label"] = "new"
	reconcile(t, store, r, cloud.Setup(), settle.ActionUpdate)
	reconcile(t, store, r, cloud.Setup(), settle.ActionNone)
}

func TestAReplacementThatHasNoPlaceDestroysNothing(t *testing.T) {
	t.Parallel()
	cloud, store := newCloud(), newStore(t, memory())
	reconcile(t, store, user("ada", "reader"), cloud.Setup(), settle.ActionCreate)
	require.NoError(t, cloud.Set("cloud_user", "lin", object{"name": "lin"}))
	renamed := user("lin", "reader")
	renamed.Key, renamed.Replace = "ada", settle.ReplaceDestroyFirst
	_, err := store.Reconcile(t.Context(), renamed, cloud.Setup())
	assert.ErrorIs(t, err, settle.ErrExists)

	moved := user("ada", "reader")
	moved.Parameters["zone"], moved.Replace = "north", settle.ReplaceCreateFirst
	_, err = store.Reconcile(t.Context(), moved, cloud.Setup())
	assert.ErrorContains(t, err, "cannot be created first")
	assert.Len(t, cloud.Changes(), 1)
	moved.Replace = settle.ReplaceDestroyFirst
	reconcile(t, store, moved, cloud.Setup(), settle.ActionReplace)
}

func TestAFailedFirstCreateDoesNotDisableAdoption(t *testing.T) {
	t.Parallel()
	cloud, store, r := newCloud(), newStore(t, memory()), key("k", 1)
	cloud.FailNext(settletest.Create, errors.New("it exists already"))
	_, err := store.Reconcile(t.Context(), r, cloud.Setup())
	require.Error(t, err)
	r.ID, r.Adopt = "mistyped", settle.AdoptRequired
	_, err = store.Reconcile(t.Context(), r, cloud.Setup())
	assert.ErrorIs(t, err, settle.ErrNotFound)
}

func TestChangingAMembersKeyNeverDestroysItsObject(t *testing.T) {
	t.Parallel()
	cloud, store := newCloud(), newStore(t, memory())
	converge(t, store, ensuring(t, cloud.Setup(), user("ada", "reader")))
	renamed := user("ada", "reader")
	renamed.Key, renamed.Adopt = "owner", settle.AdoptRequired
	_, err := store.Converge(t.Context(), "g", ensuring(t, cloud.Setup(), renamed))
	assert.ErrorIs(t, err, settle.ErrExists)
	converge(t, store, func(g *settle.Group) error {
		return errors.Join(ensuring(t, cloud.Setup(), renamed)(g), g.Orphan(t.Context(), "ada"))
	})
	assert.Equal(t, []string{"create ada"}, changes(cloud))
}

func TestAGroupWhoseInventoryIsLostIsNotCalledDestroyed(t *testing.T) {
	t.Parallel()
	cloud, storage := newCloud(), memory()
	store, setups := newStore(t, storage), []settle.Setup{cloud.Setup()}
	converge(t, store, ensuring(t, cloud.Setup(), key("a", 1)))
	inventory, err := storage.Load(t.Context(), "g")
	require.NoError(t, err)
	require.NoError(t, storage.Delete(t.Context(), "g", inventory.Version))
	_, err = store.DestroyGroup(t.Context(), "g", setups)
	assert.ErrorIs(t, err, settle.ErrBadRecord)

	assert.Equal(t, []string{"none g/a"}, converge(t, store, ensuring(t, cloud.Setup(), key("a", 1))))
	for range 2 {
		_, err = store.DestroyGroup(t.Context(), "g", setups)
		require.NoError(t, err)
	}
	assert.Empty(t, cloud.IDs("cloud_key"))
}

func TestAGateSeesTheDeleteOfALeftover(t *testing.T) {
	t.Parallel()
	cloud, store := newCloud(), newStore(t, memory())
	converge(t, store, keyAndUser(t, cloud.Setup(), 1))
	cloud.FailNext(settletest.Delete, errors.New("in use"))
	_, err := store.Converge(t.Context(), "g", keyAndUser(t, cloud.Setup(), 2))
	require.ErrorContains(t, err, "in use")

	freeze := settle.WithGate(func(context.Context, settle.PlanResult) error { return errors.New("frozen") })
	_, err = store.Converge(t.Context(), "g", keyAndUser(t, cloud.Setup(), 2), freeze)
	assert.ErrorIs(t, err, settle.ErrRefused)
	_, err = store.Reconcile(t.Context(), key("g/key", 2), cloud.Setup(), freeze)
	assert.ErrorIs(t, err, settle.ErrRefused)
	assert.Len(t, cloud.IDs("cloud_key"), 2)
}

func TestACopyOfAMarkedSecretIsMaskedWithNoParametersAtHand(t *testing.T) {
	t.Parallel()
	cloud := settletest.NewProvider(settletest.Type{Name: "cloud_login", Arguments: []string{"password"}, Sensitive: []string{"password"}, IDFrom: "password"})
	store := newStore(t, memory())
	r := settle.Resource{Key: "k", Type: "cloud_login", Parameters: object{"password": settle.Sensitive("correct horse")}}
	reconcile(t, store, r, cloud.Setup(), settle.ActionCreate)
	outcome, err := store.Destroy(t.Context(), "k", cloud.Setup())
	require.NoError(t, err)
	assert.Equal(t, "(sensitive settle.Value)", outcome.Attributes.ID())
}

func TestAnAsyncCallerIsNotHeldUpByTheProvidersLimits(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		cloud, store, async := newCloud(), newStore(t, memory()), settle.WithAsync(time.Second, nil)
		cloud.Delay(settletest.Create, 30*time.Minute)
		setup := cloud.Setup()
		setup.Limits.Concurrency = 1
		_, err := store.Reconcile(t.Context(), key("a", 1), setup, async)
		require.ErrorIs(t, err, settle.ErrPending)
		_, err = store.Reconcile(t.Context(), key("b", 1), setup, async)
		assert.ErrorIs(t, err, settle.ErrBusy)
	})
}
