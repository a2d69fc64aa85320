package settle_test

import (
	"context"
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

func TestAMemberThatIsPrunedHalfwayThroughItsMoveIsDeletedOnce(t *testing.T) {
	t.Parallel()
	for writes := range 8 {
		synctest.Test(t, func(t *testing.T) {
			cloud, storage, renamed := newCloud(), memory(), key("new", 1)
			converge(t, newStore(t, storage), ensuring(t, cloud.Setup(), key("old", 1)))
			left := writes
			dying := &spy{DirStorage: storage, around: func(write func() error) error {
				if left--; left < 0 {
					return errDown
				}
				return write()
			}}
			renamed.FormerKeys = []string{"old"}
			if _, err := newStore(t, dying).Converge(t.Context(), "g", ensuring(t, cloud.Setup(), renamed)); err != nil {
				require.ErrorIs(t, err, errDown)
			}

			var deletes atomic.Int64
			cloud.Intercept(func(_ context.Context, call settletest.Call) error {
				if call.Op == settletest.Delete {
					deletes.Add(1)
					time.Sleep(time.Second)
				}
				return nil
			})
			converge(t, newStore(t, storage), func(g *settle.Group) error { return g.Provide(t.Context(), cloud.Setup()) })
			assert.EqualValues(t, 1, deletes.Load(), "after %d writes", writes)
			assert.Empty(t, cloud.IDs(renamed.Type))
		})
	}
}
