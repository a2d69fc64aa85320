package managed_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/settle/settle"
	"github.com/settle/settle/managed"
)

func TestSecretStorageComparesAndSwaps(t *testing.T) {
	w := newWorld(t)
	ctx, s := t.Context(), w.storage
	_, err := s.Load(ctx, "key")
	require.ErrorIs(t, err, settle.ErrNotFound)

	record := settle.Record{State: bytes.Repeat([]byte("state "), 1<<20), Metadata: []byte("one")}
	first, err := s.Save(ctx, "key", record)
	require.NoError(t, err)
	loaded, err := s.Load(ctx, "key")
	require.NoError(t, err)
	assert.True(t, bytes.Equal(record.State, loaded.State), "6 MiB fit, once gzipped")
	assert.Equal(t, first, loaded.Version)
	assert.Empty(t, w.secrets(w.home)[0].OwnerReferences)
	assert.Equal(t, map[string]string{"settle.dev/record": "true"}, w.secrets(w.home)[0].Labels)

	second, err := s.Save(ctx, "key", settle.Record{Metadata: []byte("two"), Version: first})
	require.NoError(t, err)
	for _, version := range []string{"", first, "nonsense"} {
		_, err = s.Save(ctx, "key", settle.Record{Metadata: []byte("three"), Version: version})
		assert.ErrorIs(t, err, settle.ErrConflict, version)
		assert.ErrorIs(t, s.Delete(ctx, "key", version), settle.ErrConflict, version)
	}
	loaded, err = s.Load(ctx, "key")
	require.NoError(t, err)
	assert.Equal(t, settle.Record{Metadata: []byte("two"), Version: second}, loaded)

	require.NoError(t, s.Delete(ctx, "key", second))
	require.NoError(t, s.Delete(ctx, "key", second))
	_, err = s.Save(ctx, "key", settle.Record{Version: second})
	assert.ErrorIs(t, err, settle.ErrConflict)
	_, err = s.Save(ctx, "key", settle.Record{State: make([]byte, 64<<20+1)})
	assert.ErrorIs(t, err, managed.ErrTooLarge)
}

func TestSecretStorageTakesAnyKey(t *testing.T) {
	w := newWorld(t)
	keys := []string{"/", "A/b", "a-b", "a/b", "a/" + strings.Repeat("é-x", 255), "日本"}
	w.putSecret(w.home, "unrelated", "key", "value")
	for _, key := range keys {
		_, err := w.storage.Save(t.Context(), key, settle.Record{Metadata: []byte(key)})
		require.NoError(t, err, key)
	}
	assert.Equal(t, keys, w.records())
	some, err := w.storage.List(t.Context(), "a/")
	require.NoError(t, err)
	assert.Equal(t, keys[3:5], some)
}

func TestDamagedSecretIsABadRecord(t *testing.T) {
	w := newWorld(t)
	_, err := w.storage.Save(t.Context(), "key", settle.Record{State: []byte("state")})
	require.NoError(t, err)
	sound := w.secrets(w.home)[0]
	sound.ResourceVersion = ""
	for name, damage := range map[string]func(*corev1.Secret){
		"truncated":    func(s *corev1.Secret) { s.Data["state.gz"] = s.Data["state.gz"][:15] },
		"later format": func(s *corev1.Secret) { s.Annotations["settle.dev/format"] = "2" },
		"another key":  func(s *corev1.Secret) { s.Annotations["settle.dev/key"] = "other" },
	} {
		secret := sound.DeepCopy()
		damage(secret)
		require.NoError(t, w.Client.Update(t.Context(), secret))
		_, err := w.storage.Load(t.Context(), "key")
		assert.ErrorIs(t, err, settle.ErrBadRecord, name)
	}
}

func TestRecordsMoveBetweenADirectoryAndSecrets(t *testing.T) {
	w := newWorld(t)
	ctx, dir := t.Context(), settle.Dir(t.TempDir())
	w.create(WidgetSpec{Backup: true})
	w.stepper(managed.WithStorage(dir)).expect("Reconciled")

	for _, want := range []int{4, 0} {
		copied, err := managed.CopyRecords(ctx, dir, w.storage, w.key())
		require.NoError(t, err)
		assert.Equal(t, want, copied)
	}
	w.edit(func(obj *Widget) { obj.Spec.Size = "2" })
	w.stepper().expect("Reconciled")
	_, err := managed.CopyRecords(ctx, dir, w.storage, "")
	require.ErrorIs(t, err, settle.ErrConflict)

	back := settle.Dir(t.TempDir())
	_, err = managed.CopyRecords(ctx, w.storage, back, "")
	require.NoError(t, err)
	w.stepper(managed.WithStorage(back)).expect("Reconciled")
	assert.Len(t, w.cloud.Changes(), 3)
}
