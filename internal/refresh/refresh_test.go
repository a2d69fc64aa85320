package refresh

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/tree"
)

func TestWhatAProvidersOwnReadDoesToAStateIsNotDrift(t *testing.T) {
	for beforeAndNow, differs := range map[string]bool{
		`[{"a": 1}, {"a": 2}]`:           true,
		`[{"a": 1}, {"a": 0}]`:           true,
		`[{"a": null}, {"a": "x"}]`:      true,
		`[{"a": {"k": "v"}}, {"a": {}}]`: true,
		`[{"a": [1]}, {"a": [1]}]`:       false,
		`[{}, {"a": "added"}]`:           false,
		`[{"a": null}, {"a": ""}]`:       false,
		`[{"a": null}, {"a": []}]`:       false,
		`[{"a": false}, {"a": null}]`:    false,
	} {
		var pair []any
		require.NoError(t, tree.Unmarshal([]byte(beforeAndNow), &pair))
		assert.Equal(t, differs, differsAt(tree.Path{{Key: "a"}}, pair[0], pair[1]), beforeAndNow)
	}
}
