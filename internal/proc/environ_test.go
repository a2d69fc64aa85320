package proc

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEnvironPassesOnlyWhatIsAllowedOrAskedFor(t *testing.T) {
	t.Setenv("TZ", "UTC")
	t.Setenv("LANG", "C")
	t.Setenv("TF_CLI_ARGS", "-destroy")
	t.Setenv("SOME_TOKEN", "secret")

	env := Environ(map[string]string{"LANG": "first", "A": "1"}, map[string]string{"LANG": "last"})

	assert.Subset(t, env, []string{"TZ=UTC", "LANG=last", "A=1"})
	for _, unwanted := range []string{"TF_CLI_ARGS=-destroy", "SOME_TOKEN=secret", "LANG=C", "LANG=first"} {
		assert.NotContains(t, env, unwanted)
	}
	assert.IsIncreasing(t, env)
}
