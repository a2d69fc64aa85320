package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func example(args ...string) (exit int, stdout, stderr string) {
	var out, errs strings.Builder
	exit = run(args, &out, &errs)
	return exit, out.String(), errs.String()
}

func TestEachFinishedStageIsOneJSONLine(t *testing.T) {
	exit, out, _ := example("-json")
	require.Zero(t, exit)
	lines := strings.Split(strings.TrimSpace(out), "\n")
	require.Len(t, lines, 8)
	assert.JSONEq(t, `{"stage":1,"peak":17,"revisions":[{"name":"v1","percent":87,"pods":13},{"name":"v2","percent":13,"pods":2}]}`, lines[0])
	assert.JSONEq(t, `{"stage":8,"peak":16,"revisions":[{"name":"v1","percent":0,"pods":0},{"name":"v2","percent":100,"pods":15}]}`, lines[7])

	_, typed, _ := example("-json", "-from", " v1 = 100% ,", "-ratio", "10%", "-strategy", "Availability")
	assert.Equal(t, out, typed)
}

func TestResourceUtilNeverPassesTheFleet(t *testing.T) {
	_, out, _ := example("-json", "-pods", "4", "-strategy", "resourceUtil")
	assert.Equal(t, 4, strings.Count(out, `"peak":4,`), out)
}

func TestBadUsageIsNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-ratio ten":        `over-consumption-ratio is "ten"`,
		"-ratio 0":          `over-consumption-ratio is "0"`,
		"-ratio 101":        `over-consumption-ratio is "101"`,
		"-strategy fast":    `strategy is "fast"`,
		"-pods -1":          `-pods is "-1"`,
		"-to v2=ten":        `-to: "v2=ten" is not`,
		"-to v2=50,v2=50":   "-to: v2 appears twice",
		"-to v2=60,v3=60":   "targetRevisions sum to 120",
		"-from v1=101,a=-1": "initialRevisions[0] has percent 101",
		"-from=":            `-from: "" is not`,
		"v2":                `unexpected argument "v2"`,
	} {
		exit, out, errs := example(strings.Fields(args)...)
		assert.Equal(t, 2, exit, args)
		assert.Empty(t, out, args)
		assert.Contains(t, errs, want, args)
	}
}

func TestTheDocsShowWhatTheExampleDoes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plot.svg")
	exit, table, _ := example("-plot", path)
	require.Zero(t, exit)
	page, err := os.ReadFile("../../docs/rollout.md")
	require.NoError(t, err)
	assert.Contains(t, string(page), table)

	for _, path := range []string{path, "../../docs/rollout.svg"} {
		svg, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Contains(t, string(svg), "Pods: never more than 17")
	}
}
