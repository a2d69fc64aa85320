package tree

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPathsAreSpelledAsInAConfiguration(t *testing.T) {
	for text, want := range map[string]Path{
		"size":              Path{}.Key("size"),
		"rule[0].port":      Path{}.Key("rule").Index(0).Key("port"),
		`tags["a.b \"c\""]`: Path{}.Key("tags").Key(`a.b "c"`),
	} {
		got, err := ParsePath(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, text, want.String())
	}
	for _, text := range []string{"", ".", "a.", "a..b", "a[", "a[-1]", "a[b]", `a["b]`, `a["\q"]`, "a b", "a.0"} {
		_, err := ParsePath(text)
		assert.Error(t, err, text)
	}
}

func FuzzPath(f *testing.F) {
	f.Add(`rule[0].tags["a b"]`)
	f.Fuzz(func(t *testing.T, text string) {
		paths := []Path{Path{}.Key(text).Index(1).Key(text)}
		if parsed, err := ParsePath(text); err == nil {
			paths = append(paths, parsed)
		}
		for _, path := range paths {
			again, err := ParsePath(path.String())
			require.NoError(t, err)
			require.Equal(t, path, again)
		}
	})
}

func TestDigestsTellApartWhatMerelyLooksAlike(t *testing.T) {
	seen := map[Sum]bool{}
	trees := []any{
		nil, "", "1", json.Number("1"), true, "true", Hide("1"), Unknown{}, []any{}, map[string]any{},
		[]any{"a,b"}, []any{"a", "b"}, []any{[]any{"a"}, "b"}, map[string]any{"a": "b"}, map[string]any{"ab": ""},
	}
	for _, v := range trees {
		seen[Digest(v)] = true
	}
	assert.Len(t, seen, len(trees))
}
