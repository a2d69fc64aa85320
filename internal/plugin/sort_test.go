package plugin

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"
)

func randomValue(r *rand.Rand, depth int) any {
	text := func() string { return strings.Repeat(string(rune('a'+r.IntN(26))), r.IntN(40)) }
	switch kind := r.IntN(3); {
	case depth == 0:
		unknown := msgpack.RawMessage{0xd4, 0, 0}
		return []any{nil, true, r.Int64(), r.Float64(), text(), unknown}[r.IntN(6)]
	case kind == 0:
		list := make([]any, r.IntN(20))
		for i := range list {
			list[i] = randomValue(r, r.IntN(depth))
		}
		return list
	}
	members := map[string]any{}
	for range r.IntN(20) {
		members[text()] = randomValue(r, r.IntN(depth))
	}
	return members
}

func TestEqualValuesGetEqualBytes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		value := randomValue(r, 4)
		var want bytes.Buffer
		require.NoError(t, msgpack.NewEncoder(&want).SetSortMapKeys(true).Encode(value))
		shuffled, err := msgpack.Marshal(value)
		require.NoError(t, err)
		sent := bytes.Clone(shuffled)

		require.Equal(t, want.Bytes(), sortMaps(shuffled))
		require.Equal(t, sent, shuffled, "a linked provider may still own the bytes")
		cut := shuffled[:r.IntN(len(shuffled))]
		require.Equal(t, cut, sortMaps(cut))
	}
}

func TestAMalformedValueIsLeftAsItIs(t *testing.T) {
	for name, value := range map[string][]byte{
		"absent":         nil,
		"a null key":     {0x82, 0xc0, 1, 0xa1, 'a', 2},
		"a numeric key":  {0x82, 2, 1, 1, 2},
		"a false length": {0xdf, 0x7f, 0xff, 0xff, 0xff},
		"no bottom":      bytes.Repeat([]byte{0x91}, 1<<20),
	} {
		assert.Equal(t, value, sortMaps(value), name)
	}
}
