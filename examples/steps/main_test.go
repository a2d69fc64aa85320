package main

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheLoopCreatesUpdatesAndDestroys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		require.NoError(t, run(t.Context(), &out, false))
		assert.Regexp(t, `(?s)create .*apply is still running.*update \[gigabytes: 10 -> 20\].*destroy .*there is no object\n$`, out.String())
	})
}
