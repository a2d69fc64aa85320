package managed

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// absences spare a pass that has found no record of its group from asking for each member's,
// only to hear that there is none. Once the watch has heard of the owner's record, it has
// heard of every record that is older, and a newer one makes the member's first save conflict.
type absences struct {
	watch        *secretWatch
	group        groupKey
	ownerVersion string

	mu sync.Mutex
	// asked has the keys of the records that the pass has asked for.
	asked sets.Set[string]
}

func newAbsences(watch *secretWatch, group groupKey, ownerVersion string) *absences {
	return &absences{watch: watch, group: group, ownerVersion: ownerVersion, asked: sets.New[string]()}
}

// isAbsent reports whether a record is known not to exist, with no request. It says so only
// once of each, since the pass may then write it.
func (a *absences) isAbsent(ctx context.Context, key string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.asked.Has(key) {
		return false
	}
	a.asked.Insert(key)
	return a.watch.has(ctx, a.watch.record(a.group.owner()), revisionIn(a.ownerVersion)) && a.watch.lacks(ctx, a.watch.record(key))
}
