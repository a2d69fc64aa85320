package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARowAboveWhatPassesForHeadingsIsNotDroppedInSilence(t *testing.T) {
	var notes strings.Builder
	_, err := findTable("2026-03-02 08:00,1\nunknown,2\n2026-03-02 10:00,3\n2026-03-02 11:00,4\n", &notes)
	require.NoError(t, err)
	assert.Equal(t, "line 1 has a time but stands above the headings on line 2, and is left out\n", notes.String())
}
