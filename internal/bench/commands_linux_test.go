package bench

import (
	"regexp"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
)

var loggedCommand = regexp.MustCompile(`"command"="(\w+)`)

// BenchmarkCommands is the profile of a create on the CLI engine: the CPU time
// from the start of each command to that of the next.
func BenchmarkCommands(b *testing.B) {
	const creates = 3
	m := newMeter(b)
	results.commands = map[string]map[string]time.Duration{}
	for _, way := range []string{wayCLIShared, wayCLI} {
		spent, running, last := map[string]time.Duration{}, "", usage{}
		begin := func(command string) {
			now := m.read()
			spent[running] += (now.total() - last.total()) / creates
			running, last = command, now
		}
		log := funcr.New(func(_, line string) {
			if match := loggedCommand.FindStringSubmatch(line); match != nil {
				begin(match[1])
			}
		}, funcr.Options{Verbosity: 1})
		s := newCLIStore(b, randomString, startRandom(b), way == wayCLIShared, settle.WithLogger(log))
		require.NoError(b, s.create("first")) // it finds the CLI and the schema
		begin("")
		clear(spent)
		for i := range creates {
			require.NoError(b, s.create(key(i)))
			begin("")
		}
		results.commands[way] = spent
	}
}
