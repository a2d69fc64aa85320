package ehpa_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/ehpa"
)

func TestBacktestScoresEveryWholeHourAfterTheFirstWeek(t *testing.T) {
	// Each sample is the number of its half hour, from 00:30 on the first day.
	var points []ehpa.Point
	for n := 1; n < 2*171+1; n++ {
		points = append(points, ehpa.Point{Time: monday.Add(time.Duration(n) * 30 * time.Minute), Value: float64(n)})
	}
	report, err := ehpa.Forecaster{}.Backtest(t.Context(), points)
	require.NoError(t, err)
	require.Len(t, report.Trials, 2, "the last hour is only half covered")
	assert.Equal(t, monday.Add(169*time.Hour), report.Trials[0].Origin)
	assert.Equal(t, []float64{339, 341}, []float64{report.Trials[0].Actual, report.Trials[1].Actual})

	// The hourly peaks are 1, 3, ... 337, whose 0.9 quantile is 303.4; and then 305.2.
	for i, shortfall := range []float64{2, 48, 336, 48, (339 - 303.4 + 341 - 305.2) / 2} {
		assert.InDelta(t, 0.9*shortfall/340, report.Baselines[i].Loss, 1e-12, report.Baselines[i].Name)
		assert.Equal(t, 1.0, report.Baselines[i].UnderProvisioned)
	}
	assert.Equal(t, "last hour", report.BestBaseline().Name)
}

func TestBacktestNeverSeesTheFuture(t *testing.T) {
	points := history(monday, 7*day+6*time.Hour, 30*time.Minute, wave)
	whole, err := ehpa.Forecaster{}.Backtest(t.Context(), points)
	require.NoError(t, err)
	for i, p := range points {
		if !p.Time.Before(whole.Trials[3].Origin) {
			points[i].Value = math.NaN()
		}
	}
	points[len(points)-1].Value = 1e9
	altered, err := ehpa.Forecaster{}.Backtest(t.Context(), points)
	require.NoError(t, err)
	require.Len(t, altered.Trials, 6, "a gap skips no origin")
	for i := range 4 {
		assert.Equal(t, whole.Trials[i].Forecast, altered.Trials[i].Forecast)
	}
	assert.True(t, math.IsNaN(altered.Trials[3].Actual))
	assert.False(t, math.IsNaN(altered.Score.Loss))
}

func TestBacktestSaysWhatItCannotScore(t *testing.T) {
	week := history(monday, 7*day, time.Hour, wave)
	for want, points := range map[string][]ehpa.Point{
		"no points":            nil,
		"cover 7.0 days":       week,
		"more than five years": append([]ehpa.Point{{Time: time.Unix(0, 0)}}, week...),
		"nothing to score":     append([]ehpa.Point{{Time: monday, Value: math.NaN()}}, week...),
	} {
		_, err := ehpa.Forecaster{}.Backtest(t.Context(), points)
		assert.ErrorContains(t, err, want)
	}
}
