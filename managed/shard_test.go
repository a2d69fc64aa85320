package managed_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/testbed/cluster"
	"github.com/settle/settle/managed"
)

const (
	patience = cluster.Patience
	tick     = 200 * time.Millisecond
)

func TestShardsDivideObjectsEvenly(t *testing.T) {
	for count := 1; count <= 7; count++ {
		sizes := make([]int, count)
		for i := range 7000 {
			owners := 0
			for index := range count {
				if (managed.Shard{Index: index, Count: count}).Owns(types.NamespacedName{Namespace: "ns", Name: fmt.Sprint("w", i)}) {
					owners++
					sizes[index]++
				}
			}
			require.Equal(t, 1, owners)
		}
		for _, size := range sizes {
			assert.InEpsilon(t, 7000/count, size, 0.1)
		}
	}
}

func TestShardFlagRefusesWhatIsNoShard(t *testing.T) {
	for _, text := range []string{"", "1", "2/2", "-1/2", "0/0", "a/b", "0/2/3"} {
		assert.Error(t, new(managed.Shard).Set(text), text)
	}
}

func createWidgets(t testing.TB, c client.Client, namespace string, from, to int) {
	var g errgroup.Group
	g.SetLimit(8)
	for i := from; i < to; i++ {
		g.Go(func() error {
			return c.Create(t.Context(), &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("w", i)}})
		})
	}
	require.NoError(t, g.Wait())
}

func (w *world) list() []Widget {
	var list WidgetList
	require.NoError(w.t, w.Client.List(w.t.Context(), &list, client.InNamespace(w.ns)))
	return list.Items
}

func TestChangingTheNumberOfShardsCreatesNothingTwice(t *testing.T) {
	w := newWorld(t)
	const n = 12
	start := func(count int) (stops []func()) {
		for index := range count {
			stops = append(stops, w.run(managed.WithShard(managed.Shard{Index: index, Count: count})))
		}
		return stops
	}
	allReady := func(ct *assert.CollectT) {
		for _, obj := range w.list() {
			require.Equal(ct, "Reconciled", conditionOf(&obj, managed.ConditionSynced).Reason, obj.Status)
		}
	}
	// Both layouts run at once, so every object has two replicas that race for it.
	old := start(2)
	start(3)
	createWidgets(t, w.Client, w.ns, 0, n)
	cluster.Eventually(t, allReady)
	for _, stop := range old {
		stop()
	}
	createWidgets(t, w.Client, w.ns, n, 2*n)
	cluster.Eventually(t, allReady)
	assert.Len(t, w.cloud.Changes(), 2*n)
}
