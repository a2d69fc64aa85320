package managed

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/journal"
)

// A guard has the checks to make on the records under one object's name. Either may
// be nil.
type guard struct {
	group                        groupKey
	afterFirstSave, beforeDelete check
}

// readsKey and absencesKey are those of the context values by which a pass's *reads and
// *absences reach the storage, through the store.
type (
	readsKey    struct{}
	absencesKey struct{}
)

// A fencedStorage is the storage as the store sees it. It makes a pass's checks at the
// points that only a storage sees: after the first save of a record, and before a delete.
// It spares the loads that the watch can answer, and brings the store its leases.
type fencedStorage struct {
	settle.Storage
	journal.Leases

	mu sync.Mutex
	// guards are those of the passes that are running.
	guards []*guard
	// creates has, by a record's key, the check for a create whose intent is about to
	// be saved.
	creates map[string]check
}

func newFencedStorage(storage settle.Storage, leases journal.Leases) *fencedStorage {
	return &fencedStorage{Storage: storage, Leases: leases, creates: map[string]check{}}
}

// withLocker returns s with the [settle.Locker] of the storage behind it, if any. A lock
// tells more than a lease does, so the result then offers none.
func (s *fencedStorage) withLocker() settle.Storage {
	if locker, ok := s.Storage.(settle.Locker); ok {
		return struct {
			settle.Storage
			settle.Locker
		}{s, locker}
	}
	return s
}

// guard has g's checks made until release is called.
func (s *fencedStorage) guard(g *guard) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.guards = append(s.guards, g)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.guards = slices.DeleteFunc(s.guards, func(other *guard) bool { return other == g })
	}
}

// guardCreate sets the check for the next save of one record, in the place of any
// guard's, or clears it. A create needs that, since it may go to the background and save
// its intent after its pass has ended, even during a pass over another object of the same name.
func (s *fencedStorage) guardCreate(key string, wanted check) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.creates[key] = wanted; wanted == nil {
		delete(s.creates, key)
	}
}

// guardOf returns the checks that the running passes have set for key. The caller
// holds mu.
func (s *fencedStorage) guardOf(key string) guard {
	if i := slices.IndexFunc(s.guards, func(g *guard) bool { return g.group.covers(key) }); i >= 0 {
		return *s.guards[i]
	}
	return guard{}
}

// Unchanged implements [journal.Watch].
func (*fencedStorage) Unchanged(ctx context.Context, key, version string) bool {
	r, ok := ctx.Value(readsKey{}).(*reads)
	return ok && r.mayReuseRecord(ctx, key, version)
}

// Load makes no request for a record that the pass knows to be absent.
func (s *fencedStorage) Load(ctx context.Context, key string) (settle.Record, error) {
	if a, ok := ctx.Value(absencesKey{}).(*absences); ok && a.isAbsent(ctx, key) {
		return settle.Record{}, settle.ErrNotFound
	}
	record, err := s.Storage.Load(ctx, key)
	if r, ok := ctx.Value(readsKey{}).(*reads); ok && err == nil {
		r.noteLoaded(key, record.Version)
	}
	return record, err
}

// Save reports a conflict if its check fails. It checks a new record after it writes, since
// a deletion that begins later will find the record, and deletes it again if need be.
func (s *fencedStorage) Save(ctx context.Context, key string, record settle.Record) (string, error) {
	if err := confirmReads(ctx); err != nil {
		return "", err
	}
	s.mu.Lock()
	wanted, isCreate := s.creates[key]
	if delete(s.creates, key); !isCreate {
		wanted = s.guardOf(key).afterFirstSave
	}
	s.mu.Unlock()

	if isCreate && record.Version != "" {
		if err := wanted.orConflict(ctx); err != nil {
			return "", err
		}
	}
	version, err := s.Storage.Save(ctx, key, record)
	if err != nil || record.Version != "" || wanted == nil {
		return version, err
	}
	conflict := wanted.orConflict(ctx)
	if conflict == nil {
		return version, nil
	}
	if err := s.Storage.Delete(ctx, key, version); err != nil {
		return "", fmt.Errorf("withdraw a new record: %w", err)
	}
	return "", conflict
}

// Delete deletes nothing if the check fails.
func (s *fencedStorage) Delete(ctx context.Context, key, version string) error {
	if err := confirmReads(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	present := s.guardOf(key).beforeDelete
	s.mu.Unlock()

	if present != nil {
		if err := present(ctx); err != nil {
			return err
		}
	}
	return s.Storage.Delete(ctx, key, version)
}

// confirmReads comes before each write of a record, since not every one has passed a gate.
func confirmReads(ctx context.Context) error {
	if r, ok := ctx.Value(readsKey{}).(*reads); ok {
		return check(r.confirm).orConflict(ctx)
	}
	return nil
}
