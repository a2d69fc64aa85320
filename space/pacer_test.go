package space_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/space"
)

func TestOneSpaceGoesPerIntervalInTheOrderTheyAsked(t *testing.T) {
	forSeeds(t, 100, func(r *rand.Rand) {
		pacer := space.Pacer{Interval: 2 * time.Second}
		var line []string
		var last time.Time
		now := time.Unix(0, 0)
		for range 200 {
			now = now.Add(pick(r, 0, 0, time.Second, time.Hour))
			name := pick(r, users...)
			if r.IntN(6) == 0 {
				pacer.Leave(name)
				line = slices.DeleteFunc(line, func(n string) bool { return n == name })
				continue
			}
			if !slices.Contains(line, name) {
				line = append(line, name)
			}
			want := line[0] == name && now.Sub(last) >= pacer.Interval
			require.Equal(t, want, pacer.Admit(name, now))
			if want {
				line, last = line[1:], now
			}
			next, due := pacer.Next()
			require.Equal(t, append(line, "")[0], next)
			require.Equal(t, last.Add(pacer.Interval), due)
			require.Equal(t, len(line), pacer.Waiting())
			require.Equal(t, last, pacer.Last())
		}
	})
}

func TestTheZeroPacerHoldsNobodyBack(t *testing.T) {
	var pacer space.Pacer
	for _, name := range users {
		assert.True(t, pacer.Admit(name, time.Unix(0, 0)))
	}
}
