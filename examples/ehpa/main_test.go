package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func runOn(t *testing.T, manifest string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ehpa.yaml")
	require.NoError(t, os.WriteFile(path, []byte(manifest), 0o600))
	var out, errs bytes.Buffer
	code = run(append([]string{"-f", path}, args...), &out, &errs)
	return code, out.String(), errs.String()
}

func TestPrintsTheBoundsAtAnInstant(t *testing.T) {
	for name, manifest := range map[string]string{
		"clean":      string(sample),
		"Windows":    "\ufeff" + strings.ReplaceAll(string(sample), "\n", "\r\n"),
		"separators": "# the shop\n---\n" + string(sample) + "---\n",
	} {
		t.Run(name, func(t *testing.T) {
			code, stdout, stderr := runOn(t, manifest, "-at", "2026-03-09T08:00:00+01:00", "-json")
			require.Zero(t, code, stderr)
			assert.JSONEq(t, `{"minReplicas":10,"maxReplicas":50,"reason":"cron window office-hours"}`, stdout)
		})
	}
}

func TestWithNoArgumentsItShowsAWeekOfTheSample(t *testing.T) {
	var out bytes.Buffer
	require.Zero(t, run(nil, &out, &out))
	assert.GreaterOrEqual(t, strings.Count(out.String(), "10   50   cron window office-hours"), 5)
	assert.Contains(t, out.String(), "30   50   cron window friday-sale")
}

func TestBadInputIsNamed(t *testing.T) {
	edit := func(old, changed string) string { return strings.Replace(string(sample), old, changed, 1) }
	for want, manifest := range map[string]string{
		`unknown field "zone"`:       edit("timezone", "zone"),
		`"office-hours": timezone`:   edit("Prague", "Atlantis"),
		"spec.maxReplicas":           edit("maxReplicas: 50", "maxReplicas: 1"),
		"it holds several documents": string(sample) + "---\n" + string(sample),
		"it holds a Deployment":      "kind: Deployment\nspec: {replicas: 1}",
		"it is empty":                "# nothing\n",
		"is larger than 3 MiB":       strings.Repeat("#", maxSize+1),
		`key "minReplicas" already`:  edit("maxReplicas", "minReplicas"),
	} {
		code, stdout, stderr := runOn(t, manifest, "-json")
		assert.Equal(t, 1, code, want)
		assert.Empty(t, stdout, want)
		assert.Contains(t, stderr, want)
	}
	code, _, _ := runOn(t, string(sample), "-at", "tomorrow")
	assert.Equal(t, 2, code)
}
