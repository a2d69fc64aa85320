package settle_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
)

func TestKeysOfAnyTextGetDistinctDirectoriesInsideTheRoot(t *testing.T) {
	t.Parallel()
	root := filepath.Join(t.TempDir(), "root")
	dir := settle.Dir(root)
	keys := []string{
		"db", "DB", "Db", "db.", "a/b", "a_b", "a\\b", "a", "a/", "/a", ".", "..", "../escape", "../../escape", "/etc/passwd",
		"con", "nul.txt", " ", "\x00", "caf\u00e9", "cafe\u0301", "~", "random_password.db",
		strings.Repeat("k", 300), strings.Repeat("k", 299) + "j",
	}
	keys = append(keys, filepath.Base(dir.Path("DB"))) // a key that looks like a derived name
	names := map[string]bool{}
	for _, key := range keys {
		_, err := dir.Save(t.Context(), key, settle.Record{State: []byte(key)})
		require.NoError(t, err, "%q", key)
		assert.Equal(t, root, filepath.Dir(dir.Path(key)), "%q", key)
		names[strings.ToLower(dir.Path(key))] = true
	}
	assert.Len(t, names, len(keys))
	assert.Equal(t, filepath.Join(root, "random_password.db"), dir.Path("random_password.db"))
	for _, key := range keys {
		record, err := dir.Load(t.Context(), key)
		require.NoError(t, err)
		assert.Equal(t, key, string(record.State))
	}
	listed, err := dir.List(t.Context(), "")
	require.NoError(t, err)
	assert.Equal(t, slices.Sorted(slices.Values(keys)), listed)
	listed, err = dir.List(t.Context(), "a/")
	require.NoError(t, err)
	assert.Equal(t, []string{"a/", "a/b"}, listed)
}

func TestOnlyTheWriterWithTheCurrentVersionWins(t *testing.T) {
	t.Parallel()
	root, ctx := t.TempDir(), t.Context()
	dir := settle.Dir(root)
	_, err := dir.Load(ctx, "k")
	require.ErrorIs(t, err, settle.ErrNotFound)
	first, err := dir.Save(ctx, "k", settle.Record{State: []byte("s"), Metadata: []byte("m")})
	require.NoError(t, err)

	var wins atomic.Int64
	var writers sync.WaitGroup
	for i := range 16 {
		storage := dir
		if i%2 == 0 {
			storage = settle.Dir(root) // as another process would
		}
		writers.Go(func() {
			if _, err := storage.Save(ctx, "k", settle.Record{Metadata: []byte{byte(i)}, Version: first}); err == nil {
				wins.Add(1)
			} else {
				assert.ErrorIs(t, err, settle.ErrConflict)
			}
		})
	}
	writers.Wait()
	assert.EqualValues(t, 1, wins.Load())

	_, err = dir.Save(ctx, "k", settle.Record{State: []byte("again")})
	assert.ErrorIs(t, err, settle.ErrConflict)
	assert.ErrorIs(t, dir.Delete(ctx, "k", first), settle.ErrConflict)
	record, err := dir.Load(ctx, "k")
	require.NoError(t, err)
	assert.Nil(t, record.State)
	require.NoError(t, dir.Delete(ctx, "k", record.Version))
	require.NoError(t, dir.Delete(ctx, "k", record.Version))
	assert.NoDirExists(t, dir.Path("k"))
}

func TestALockExcludesOthersAndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	dir := settle.Dir(root)
	lock, err := dir.Lock(t.Context(), "k")
	require.NoError(t, err)
	for _, other := range []*settle.DirStorage{dir, settle.Dir(root)} {
		_, err = other.Lock(t.Context(), "k")
		assert.ErrorIs(t, err, settle.ErrBusy)
	}
	require.NoError(t, lock.Close())
	assert.NoDirExists(t, dir.Path("k"))
	lock, err = settle.Dir(root).Lock(t.Context(), "k")
	require.NoError(t, err)
	require.NoError(t, lock.Close())
}

func TestOnlyTheOwnerCanReadAWorkspace(t *testing.T) {
	t.Parallel()
	needsProc(t)
	root := filepath.Join(t.TempDir(), "state")
	reconcile(t, newStore(t, settle.Dir(root)), key("Some/Key", 1), newCloud().Setup(), settle.ActionCreate)
	var modes []string
	require.NoError(t, filepath.Walk(root, func(_ string, info fs.FileInfo, err error) error {
		modes = append(modes, info.Mode().String())
		return err
	}))
	assert.Equal(t, []string{"drwx------", "-rw-------"}, slices.Compact(modes))
}

func TestADamagedRecordIsRefusedByNameAndLeftAlone(t *testing.T) {
	t.Parallel()
	const state, metadata = "terraform.tfstate", "settle.json"
	replace := func(old, now string) func(string) string {
		return func(s string) string { return strings.Replace(s, old, now, 1) }
	}
	for want, damage := range map[string]struct {
		file string
		edit func(string) string // nil deletes it
	}{
		"state cannot be read: it is empty": {state, func(string) string { return "" }},
		"it is truncated":                   {state, func(s string) string { return s[:len(s)/2] }},
		"it is not a state file":            {state, func(string) string { return "{}" }},
		"limit of 512 levels":               {state, func(string) string { return strings.Repeat("[", 1<<20) }},
		"format version 5 is newer":         {state, replace(`"version": 4`, `"version": 5`)},
		`has the lineage "other`:            {state, replace(`"lineage": "`, `"lineage": "other`)},
		"schema version 7, newer":           {state, replace(`"schema_version": 0`, `"schema_version": 7`)},
		"of the type cloud_user":            {state, replace(`"cloud_key"`, `"cloud_user"`)},
		"of settle.test/settle/other":       {state, replace(`settle/memory`, `settle/other`)},
		"its state is missing":              {state, nil},
		"metadata has format 2":             {metadata, replace(`"format": 1`, `"format": 2`)},
		"metadata cannot be read":           {metadata, func(string) string { return "" }},
	} {
		t.Run(want, func(t *testing.T) {
			cloud, dir := newCloud(), settle.Dir(t.TempDir())
			store, r := newStore(t, dir), key("k", 1)
			reconcile(t, store, r, cloud.Setup(), settle.ActionCreate)
			path := filepath.Join(dir.Path("k"), damage.file)
			if damage.edit == nil {
				require.NoError(t, os.Remove(path))
			} else {
				require.NoError(t, os.WriteFile(path, []byte(damage.edit(files(t, dir.Path("k"))[damage.file])), 0o600))
			}
			damaged := files(t, dir.Path("k"))

			_, reconcileErr := store.Reconcile(t.Context(), r, cloud.Setup())
			_, destroyErr := workspace(t, store, r, cloud.Setup()).Destroy(t.Context())
			for _, err := range []error{reconcileErr, destroyErr} {
				assert.ErrorIs(t, err, settle.ErrBadRecord)
				assert.ErrorContains(t, err, want)
			}
			assert.Error(t, store.Remove(t.Context(), "k"))
			assert.Equal(t, damaged, files(t, dir.Path("k")))
			assert.Len(t, cloud.Changes(), 1)
			require.NoError(t, store.Orphan(t.Context(), "k"))
			assert.NoDirExists(t, dir.Path("k"))
		})
	}
}

func FuzzKeysStayInsideTheRoot(f *testing.F) {
	f.Add("a", "A")
	f.Add("../x", "..")
	f.Fuzz(func(t *testing.T, a, b string) {
		dir := settle.Dir("root")
		name, found := strings.CutPrefix(dir.Path(a), "root"+string(filepath.Separator))
		require.True(t, found && filepath.IsLocal(name) && filepath.Base(name) == name && len(name) < 256, name)
		require.Equal(t, a == b, strings.EqualFold(dir.Path(a), dir.Path(b)))
	})
}
