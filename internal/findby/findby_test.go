package findby

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/tree"
)

func TestAListingRulesAnObjectOutOnlyByWhatItShows(t *testing.T) {
	by := map[string]string{`tags["owner"]`: "a", "port": "80"}
	for listed, want := range map[string]verdict{
		`{"port": 80, "tags": {"owner": "a", "team": "b"}}`: matching,
		`{"port": 80, "tags": {"owner": "b"}}`:              differing,
		`{"port": 80, "tags": {"team": "b"}}`:               differing,
		`{"port": 81, "tags": null}`:                        differing,
		`{"port": 80, "tags": null}`:                        notShown,
		`{"port": 80, "tags": {}}`:                          notShown,
		`{"port": 80}`:                                      notShown,
	} {
		var attributes any
		require.NoError(t, tree.Unmarshal([]byte(listed), &attributes))
		assert.Equal(t, want, match(attributes, by), listed)
		assert.Equal(t, want, match(tree.HideAt(attributes, []tree.Path{{{Key: "tags"}}}), by), "%s, with sensitive tags", listed)
	}
}
