package record

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/testbed/fixture"
)

func TestTheFixturesHaveEveryFieldOfTheMetadataAndLoseNone(t *testing.T) {
	const pattern = "../../testdata/format-*/*/settle.json"
	fixture.CheckFiles[Metadata](t, pattern)
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	for _, path := range paths {
		stored, err := os.ReadFile(path)
		require.NoError(t, err)
		m, err := DecodeMetadata(stored)
		require.NoError(t, err, path)
		again, err := m.Encode()
		require.NoError(t, err, path)
		assert.JSONEq(t, string(stored), string(again), path)
	}
}
