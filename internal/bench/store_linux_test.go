package bench

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
)

// store is a WorkspaceStore on the disk, used as a controller would use it.
type store struct {
	testing.TB
	*settle.WorkspaceStore
	fixture
	kind, root string
	storage    *countingStorage
}

func newStore(tb testing.TB, kind string, fx fixture, root string, opts ...settle.WorkspaceStoreOption) *store {
	storage := &countingStorage{DirStorage: settle.Dir(root)}
	s, err := settle.NewWorkspaceStore(storage, opts...)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, s.Close()) })
	return &store{TB: tb, WorkspaceStore: s, fixture: fx, kind: kind, root: root, storage: storage}
}

func (s *store) reconcile(name string, want settle.Action) error {
	outcome, err := s.Reconcile(s.Context(), settle.Resource{Key: name, Type: s.kind, Parameters: s.parameters(name)}, s.setup)
	if err == nil && outcome.Action != want {
		err = fmt.Errorf("expected the action %q, and got: %s", want, outcome.Plan)
	}
	return err
}

func (s *store) create(name string) error { return s.reconcile(name, settle.ActionCreate) }
func (s *store) check(name string) error  { return s.reconcile(name, settle.ActionNone) }

func (s *store) checks(name string, ops int) row {
	require.NoError(s, s.create(name))
	require.NoError(s, s.check(name))
	return row{ops: ops, do: func(int) error { return s.check(name) }}
}

func (s *store) creates(name func(int) string, ops int) row {
	return row{ops: ops, do: func(i int) error { return s.create(name(i)) }}
}

// countingStorage counts the saves that have succeeded.
type countingStorage struct {
	*settle.DirStorage
	saves atomic.Int64
}

func (s *countingStorage) Save(ctx context.Context, key string, record settle.Record) (string, error) {
	version, err := s.DirStorage.Save(ctx, key, record)
	if err == nil {
		s.saves.Add(1)
	}
	return version, err
}
