package loop

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/snapshot"
)

// testdata/v1 is a state directory that a CLI can work on. testdata/v1-fields has
// every field of the format set, as no one pass leaves them.
func TestEveryFieldOfFormatOneIsKept(t *testing.T) {
	var rec record
	var kept retained
	for name, into := range map[string]any{recordFile: &rec, snapshotFile: &kept} {
		path := "testdata/v1-fields/" + name
		found, err := readVersioned(path, into)
		require.NoError(t, err)
		require.True(t, found)
		stored, err := os.ReadFile(path)
		require.NoError(t, err)
		again, err := json.Marshal(into)
		require.NoError(t, err)
		assert.JSONEq(t, string(stored), string(again))
	}

	result, _ := lastResult("testdata", "v1-fields")
	want, err := json.Marshal(rec.Last)
	require.NoError(t, err)
	got, err := json.Marshal(store(result))
	require.NoError(t, err)
	assert.JSONEq(t, string(want), string(got))

	// The digests are part of the format. With another, a state that was adopted
	// and destroyed would be adopted again.
	state, err := os.ReadFile("testdata/v1/app/" + stateFile)
	require.NoError(t, err)
	assert.Equal(t, rec.Adopted, snapshot.Hash(string(state)))
	assert.Equal(t, rec.Retained, (&pass{snapshot: kept.Snapshot, env: kept.Env}).identity())
}

func TestLockInfoIsWhereTheCLIPutsIt(t *testing.T) {
	assert.Equal(t, "/s/.app.json.lock.info", lockInfoPath("/s/app.json"))
	assert.Equal(t, "/s/.app.lock.info", lockInfoPath("/s/.app"))
}
