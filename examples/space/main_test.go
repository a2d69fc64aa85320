package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const wantJSON = `{"space":"app-a","roles":{"admin":["kim","lin"],"viewer":["ada","lin"]},"error":""}
{"space":"app-b","roles":{"admin":["sam"]},"error":""}
{"space":"org","roles":{"admin":["ada"],"viewer":["lin"]},"error":""}
{"space":"team-a","roles":{"admin":["kim"],"viewer":["ada","lin"]},"error":""}
{"space":"team-b","roles":{"admin":["sam"]},"error":""}
`

func runOn(t *testing.T, text string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "in.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	var out, errs strings.Builder
	code = run(append(args, "-f", path), &out, &errs)
	return code, out.String(), errs.String()
}

func TestHowAFileWasSavedChangesNothing(t *testing.T) {
	list := "apiVersion: v1\nkind: List\nitems:\n- " +
		strings.ReplaceAll(strings.ReplaceAll(builtIn, "\n", "\n  "), "  ---\n  ", "- ")
	for name, text := range map[string]string{
		"clean":           builtIn,
		"Windows":         "\ufeff" + strings.ReplaceAll(builtIn, "\n", "\r\n"),
		"CR alone":        strings.ReplaceAll(builtIn, "\n", "\r"),
		"empty documents": "---\n# nothing\n---\n" + builtIn + "---\n",
		"kubectl get":     list,
	} {
		t.Run(name, func(t *testing.T) {
			code, stdout, stderr := runOn(t, text, "-json")
			assert.Zero(t, code, stderr)
			assert.Equal(t, wantJSON, stdout)
		})
	}
}

func TestOneBrokenSpaceDoesNotStopTheOthers(t *testing.T) {
	code, stdout, _ := runOn(t, builtIn+`---
apiVersion: space.settle.dev/v1alpha1
kind: Space
metadata: {name: zoo}
spec: {tierName: gold, parentSpace: orc}
`, "-json")
	assert.Equal(t, 1, code)
	last, ok := strings.CutPrefix(stdout, wantJSON)
	require.True(t, ok, stdout)
	assert.JSONEq(t, `{"space":"zoo","roles":{},"error":"a parent Space does not exist: zoo -> orc; no tier is named \"gold\""}`, last)
}

func TestBadInputIsRefusedByName(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"disableInheritance", "disableInheritence", `unknown field "disableInheritence"`},
		{"masterUserRecord: sam", "masterUserRecord: no", "masterUserRecord"},
		{"masterUserRecord: sam, ", "", "needs spec.space, spec.masterUserRecord"},
		{"{name: app-b}", "{name: app-a}", "Space app-a appears twice"},
		{"kind: Space\n", "kind: Spice\n", `kind "Spice"`},
		{"v1alpha1", "v2", "apiVersion"},
		{builtIn, "", "there is no Space"},
	} {
		code, stdout, stderr := runOn(t, strings.Replace(builtIn, c.old, c.new, 1), "-json")
		assert.Equal(t, 1, code, c.want)
		assert.Empty(t, stdout)
		assert.Contains(t, stderr, c.want)
	}
}

func TestPeopleGetATableAndReasons(t *testing.T) {
	_, table, _ := runOn(t, builtIn)
	assert.Regexp(t, `app-a +kim +admin +team-a`, table)
	_, why, _ := runOn(t, builtIn, "-why", "ada")
	assert.Contains(t, why, `"ada" is viewer in app-a, by a binding on team-a`)
}
