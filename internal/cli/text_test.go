package cli

import (
	"encoding/json"
	"flag"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"
)

// awkwardText draws from the pieces that mean something to HCL or to JSON.
func awkwardText() *rapid.Generator[string] {
	piece := rapid.OneOf(
		rapid.SampledFrom([]string{"$", "%", "{", "}", "${", "%{", "$${", "%%{", "~"}),
		rapid.SampledFrom([]string{
			`"`, `\`, `\u0041`, "\r", "\n", "\r\n", "\t", " ", "\x00", "\x7f", "//", "a", "<",
			"\ufeff", "\u0301", "\u0338", "e\u0301", "\u200d", "\u2028", "\u0600", "\U000110bd", "😀", "\ufffd",
		}),
		rapid.StringN(1, 1, -1),
	)
	return rapid.Map(rapid.SliceOfN(piece, 0, 8), func(pieces []string) string { return strings.Join(pieces, "") })
}

func TestLiteralEvaluatesToItsText(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	require.NoError(t, flag.Set("rapid.checks", "5000"))
	require.NoError(t, flag.Set("rapid.nofailfile", "true"))
	rapid.Check(t, func(t *rapid.T) {
		text := awkwardText().Draw(t, "text")
		src, err := json.Marshal(map[string]string{Literal(text): Literal(text)})
		require.NoError(t, err)

		expr, diags := hcljson.ParseExpression(src, "main.tf.json")
		require.Empty(t, diags)
		value, diags := expr.Value(&hcl.EvalContext{})
		require.Empty(t, diags)

		want := norm.NFC.String(text)
		require.True(t, value.Type().HasAttribute(want), "the key of %s", src)
		require.Equal(t, want, value.GetAttr(want).AsString())
	})
}
