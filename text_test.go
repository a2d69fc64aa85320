package settle_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	"github.com/settle/settle"
)

var awkwardText = rapid.Map(rapid.SliceOfN(rapid.OneOf(
	rapid.SampledFrom([]string{"${", "%{", "$${", "%%{", "}", "$", "%", "~}", `${file("x")}`, "%{if}", `"`, `\`, "\r", "\n", "\x00", "\ufeff", "\u0600", "e\u0301", "//", "<&>", " "}),
	rapid.StringN(0, 4, -1),
), 0, 8), func(parts []string) string { return strings.Join(parts, "") })

func TestAnyTextComesBackUnchangedButForNFC(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine settle.WorkspaceStoreOption) {
		store, dir := realStore(t, engine)
		// One resource carries many texts, since a CLI run is dear.
		triggers, want := map[string]string{}, map[string]string{}
		var all strings.Builder
		for seed := range 300 {
			k, v := awkwardText.Example(2*seed), awkwardText.Example(2*seed+1)
			if _, taken := want[norm.NFC.String(k)]; !taken {
				triggers[k], want[norm.NFC.String(k)] = v, norm.NFC.String(v)
				all.WriteString(v)
			}
		}
		null := settle.Resource{Key: "null", Type: "null_resource", Parameters: object{"triggers": triggers}}
		var got struct{ Triggers map[string]string }
		require.NoError(t, reconcile(t, store, null, realSetup("null"), settle.ActionCreate).Attributes.Decode(&got))
		assert.Equal(t, want, got.Triggers)
		reconcile(t, store, null, realSetup("null"), settle.ActionNone)
		(&person{t: t, dir: dir.Path("null")}).findsNoChanges(workspace(t, store, null, realSetup("null")))

		out := t.TempDir()
		for name, content := range map[string]any{"plain": all.String(), "marked": settle.Sensitive("\ufeff" + all.String())} {
			file := settle.Resource{Key: name, Type: "local_file", Parameters: object{"filename": out + "/" + name, "content": content}}
			reconcile(t, store, file, realSetup("local"), settle.ActionCreate)
		}
		assert.Equal(t, map[string]string{"plain": norm.NFC.String(all.String()), "marked": norm.NFC.String("\ufeff" + all.String())}, files(t, out))
	})
}
