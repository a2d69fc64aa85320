package managed

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// reads are one pass's reads of Secrets, records among them.
//
// A routine pass is one over an object that nobody has written to since before the last
// pass, which left nothing to do. It reuses what that pass read of each Secret whose
// version the watch confirms. The watch may lag, so before such a pass changes anything or
// reports a failure, it calls [reads.confirm], and is an ordinary pass from then on.
type reads struct {
	client client.Reader
	watch  *secretWatch

	mu      sync.Mutex
	routine bool
	// stale means that something which the pass has reused was found to have changed.
	stale bool
	// unconfirmed has the [revision] of each Secret for which the watch's word was taken.
	unconfirmed map[types.NamespacedName]string
}

// newReads begins a pass, which can be routine only while the watch is alive.
func newReads(ctx context.Context, c client.Reader, watch *secretWatch, routine bool) *reads {
	return &reads{client: c, watch: watch, routine: routine && watch.isAlive(ctx), unconfirmed: map[types.NamespacedName]string{}}
}

// mayReuse reports whether the pass may go by a revision of a Secret that was read before.
func (r *reads) mayReuse(ctx context.Context, name types.NamespacedName, revision string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.routine || !r.watch.has(ctx, name, revision) {
		return false
	}
	r.unconfirmed[name] = revision
	return true
}

func (r *reads) mayReuseRecord(ctx context.Context, key, version string) bool {
	return r.mayReuse(ctx, r.watch.record(key), revisionIn(version))
}

// mayReuseGroup reports whether what the last pass found under an object's name still holds.
func (r *reads) mayReuseGroup(ctx context.Context, group groupKey, last storedRecords) bool {
	if !r.mayReuseRecord(ctx, group.owner(), last.ownerVersion) {
		return false
	}
	revision, known := r.watch.revision(ctx, r.watch.record(string(group)))
	return known && (revision != "") == last.hasGroup
}

// secret reads a Secret that is no record.
func (r *reads) secret(ctx context.Context, name types.NamespacedName, into *corev1.Secret) error {
	if kept := r.watch.copyOf(name); kept != nil && r.mayReuse(ctx, name, revision(kept)) {
		kept.DeepCopyInto(into)
		return nil
	}
	if err := r.client.Get(ctx, name, into); err != nil {
		r.watch.drop(name)
		return err
	}
	r.watch.keep(name, into)
	return nil
}

// noteLoaded follows a load from the storage. If that has found the version that the pass
// reused, confirm need not ask about the record again.
func (r *reads) noteLoaded(key, version string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if name := r.watch.record(key); r.unconfirmed[name] == revisionIn(version) {
		delete(r.unconfirmed, name)
	}
}

// confirm asks the API server about each Secret that the pass has reused, and returns
// errOutdated if one has changed.
func (r *reads) confirm(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.routine = false
	for name, reused := range r.unconfirmed {
		now := secretMetadata()
		if err := r.client.Get(ctx, name, now); client.IgnoreNotFound(err) != nil {
			return uncheckedError{err}
		} else if err != nil || revision(now) != reused {
			r.stale = true
			return errOutdated
		}
		delete(r.unconfirmed, name)
	}
	return nil
}

func (r *reads) isStale() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stale
}
