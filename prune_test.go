package settle_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/settletest"
)

func TestAMemberThatChangesAfterItsPruneWasDecidedIsNotDestroyed(t *testing.T) {
	t.Parallel()
	for news, change := range map[string]func(*settle.Resource, *settle.Setup){
		"a Deletion policy": func(r *settle.Resource, _ *settle.Setup) { r.Deletion = settle.DeletionOrphan },
		"another setup":     func(_ *settle.Resource, setup *settle.Setup) { setup.Name = "other" },
	} {
		cloud, store := newCloud(), newStore(t, memory())
		converge(t, store, ensuring(t, cloud.Setup(), users("ada", "bob")...))
		r, setup := user("bob", "reader"), cloud.Setup()
		r.Key = "g/bob"
		change(&r, &setup)
		_, err := store.Converge(t.Context(), "g", ensuring(t, cloud.Setup(), users("ada")...), settle.WithGate(func(ctx context.Context, _ settle.PlanResult) error {
			_, err := store.Reconcile(ctx, r, setup)
			return err
		}))
		require.ErrorIs(t, err, settle.ErrConflict)
		assert.ErrorContains(t, err, news)
		assert.Equal(t, []string{"ada", "bob"}, cloud.IDs("cloud_user"))
	}
}

// loadCounter counts the reads of each key.
type loadCounter struct {
	*settle.DirStorage
	mu    sync.Mutex
	loads map[string]int
}

func (c *loadCounter) Load(ctx context.Context, key string) (settle.Record, error) {
	c.mu.Lock()
	c.loads[key]++
	c.mu.Unlock()
	return c.DirStorage.Load(ctx, key)
}

func TestAPruneReadsNoRecordMoreOftenThanItMust(t *testing.T) {
	t.Parallel()
	cloud, storage := newCloud(), &loadCounter{DirStorage: memory(), loads: map[string]int{}}
	store, renamed := newStore(t, storage), key("new", 1)
	converge(t, store, ensuring(t, cloud.Setup(), append(users("kept", "pruned"), key("old", 1))...))
	clear(storage.loads)
	renamed.FormerKeys = []string{"old"}
	converge(t, store, ensuring(t, cloud.Setup(), user("kept", "reader"), renamed))
	assert.Equal(t, map[string]int{
		"g": 1, "g/new": 1,
		"g/kept":   2, // to check it, and to see that it has outlived a member of its type
		"g/pruned": 3, // to decide, and under its key to destroy its object and to remove it
		"g/old":    5, // to find it and to move it, to see that it has gone, and twice to orphan it
	}, storage.loads)
}

// undeleting is a storage whose process dies before it deletes a record.
type undeleting struct{ *settle.DirStorage }

func (undeleting) Delete(context.Context, string, string) error { return errDown }

func TestAPruneHalfwayThroughAMoveDeletesEachObjectOnceAndInOrder(t *testing.T) {
	t.Parallel()
	replacing := func(name string, policy settle.ReplacePolicy) []settle.Resource {
		r := key(name, 2)
		r.Replace = policy
		return []settle.Resource{r}
	}
	for name, tc := range map[string]struct {
		// unsaved means that the result of the create was lost, so that the move copies an open intent.
		torn, unsaved bool
		// since is what a pass ensures after the crash, before it fails.
		since   []settle.Resource
		deleted []string
	}{
		"as the crash left it":          {deleted: []string{"cloud_key-1"}},
		"the copy has no metadata":      {torn: true, deleted: []string{"cloud_key-1"}},
		"the old key has a dependant":   {since: []settle.Resource{key("old", 1), user("ann", "reader")}, deleted: []string{"ann", "cloud_key-1"}},
		"the old key has recovered":     {unsaved: true, since: users("old", "ann"), deleted: []string{"ann", "old"}},
		"the old key has a new object":  {since: replacing("old", settle.ReplaceDestroyFirst), deleted: []string{"cloud_key-2"}},
		"the old key has both objects":  {since: replacing("old", settle.ReplaceCreateFirst), deleted: []string{"cloud_key-1", "cloud_key-2"}},
		"the new key has both objects":  {since: replacing("new", settle.ReplaceCreateFirst), deleted: []string{"cloud_key-1", "cloud_key-2"}},
		"a torn copy has a deleted one": {torn: true, since: replacing("old", settle.ReplaceDestroyFirst), deleted: []string{"cloud_key-2"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud, storage, r := newCloud(), memory(), key("old", 1)
				setup, creating := cloud.Setup(), &spy{DirStorage: storage}
				if setup.Name = "eu"; tc.unsaved {
					r = user("old", "reader")
					creating.around = func(write func() error) error {
						if len(cloud.Changes()) > 0 {
							return errDown
						}
						return write()
					}
				}
				creator := newStore(t, creating)
				_, err := creator.Converge(t.Context(), "g", ensuring(t, setup, r))
				require.Equal(t, tc.unsaved, errors.Join(err, creator.Close()) != nil)

				r.Key, r.FormerKeys = "new", []string{"old"}
				_, err = newStore(t, undeleting{storage}).Converge(t.Context(), "g", ensuring(t, setup, r))
				require.ErrorIs(t, err, errDown)
				copied, err := storage.Load(t.Context(), "g/new")
				require.NoError(t, err)
				if tc.torn {
					require.NoError(t, storage.Delete(t.Context(), "g/new", copied.Version))
					_, err = storage.Save(t.Context(), "g/new", settle.Record{State: copied.State})
					require.NoError(t, err)
				}
				_, err = newStore(t, storage).Converge(t.Context(), "g", func(g *settle.Group) error {
					require.NoError(t, ensuring(t, setup, tc.since...)(g))
					return errDown
				})
				require.ErrorIs(t, err, errDown)

				before := len(cloud.Changes())
				var deletes atomic.Int64
				cloud.Intercept(func(_ context.Context, call settletest.Call) error {
					if call.Op == settletest.Delete {
						assert.EqualValues(t, 1, deletes.Add(1), "another delete is under way")
						time.Sleep(time.Second)
						deletes.Add(-1)
					}
					return nil
				})
				_, err = newStore(t, storage).DestroyGroup(t.Context(), "g", []settle.Setup{setup})
				require.NoError(t, err)
				var deleted []string
				for _, call := range cloud.Changes()[before:] {
					deleted = append(deleted, call.ID)
				}
				assert.Equal(t, tc.deleted, deleted)
				assert.Empty(t, cloud.IDs(r.Type))
				requireNoRecords(t, storage)
			})
		})
	}
}
