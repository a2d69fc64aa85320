package cli

import (
	"encoding/json"
	"flag"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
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

func TestTextReachesBothCLIsAsItIsButForNFC(t *testing.T) {
	t.Parallel()
	texts := []string{"${file(\"x\")}", "%{if}", "$${kept}", "a\r${b}", "\ufeffa", "e\u0301", "//", "\u0600", "\U000110bd\""}
	for seed := range 400 {
		texts = append(texts, awkwardText().Example(seed))
	}
	var templates, plain, want []map[string]string
	for _, text := range texts {
		templates = append(templates, map[string]string{Literal(text): Literal(text)})
		plain = append(plain, map[string]string{text: text})
		want = append(want, map[string]string{norm.NFC.String(text): norm.NFC.String(text)})
	}
	eachCLI(t, `
variable "v" {}
output "plain" { value = var.v }`, func(t *testing.T, c CLI) {
		for name, content := range map[string]any{
			"main.tf.json":          map[string]any{"output": map[string]any{"templates": map[string]any{"value": templates}}},
			"terraform.tfvars.json": map[string]any{"v": plain},
		} {
			data, err := Marshal(content)
			require.NoError(t, err)
			write(t, c, name, string(data))
		}
		require.NoError(t, c.Apply(t.Context()))
		outputs, err := c.Outputs(t.Context())
		require.NoError(t, err)
		for _, name := range []string{"templates", "plain"} {
			var got []map[string]string
			require.NoError(t, json.Unmarshal(outputs[name].Value, &got))
			assert.Equal(t, want, got, name)
		}
	})
}

func TestLiteralStaysReadableWhereItCan(t *testing.T) {
	assert.Equal(t, "café $${a} %%{b} 5$\n", Literal("café ${a} %{b} 5$\n"))
}

func TestDecodeRescuesFilesThatTheCLIsRefuse(t *testing.T) {
	t.Parallel()
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`v = "é"`)
	require.NoError(t, err)
	eachCLI(t, `
variable "v" {}
output "v" { value = var.v }`, func(t *testing.T, c CLI) {
		for name, content := range map[string]string{"bom.tfvars.json": "\ufeff" + `{"v": "é"}`, "utf16.tfvars": utf16} {
			write(t, c, name, content)
			assert.ErrorContains(t, planFailure(t, c, "-var-file="+name), name)

			text, err := Decode(name, []byte(content))
			require.NoError(t, err)
			write(t, c, name, string(text))
			assert.Equal(t, "é", changes(t, c, "-var-file="+name).OutputChanges["v"].After)
		}
	})
}

func TestDecodeNamesAFileThatIsNotText(t *testing.T) {
	for _, content := range []string{"v = \"caf\xe9\"", "v\x00=\x001\x00", "\ufeffv = \"caf\xe9\""} {
		_, err := Decode("a.tfvars", []byte(content))
		assert.EqualError(t, err, "a.tfvars is not UTF-8 text: save it as UTF-8", "%q", content)
	}
}
