package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/ehpa"
)

func TestBacktestPrintsALineForEachOriginAndAPlot(t *testing.T) {
	dir := t.TempDir()
	file, svg := filepath.Join(dir, "load.csv"), filepath.Join(dir, "load.svg")
	text := "timestamp,value\n"
	for hour := range 7*24 + 2 {
		text += time.Date(2026, 3, 2, hour, 0, 0, 0, time.UTC).Format(time.RFC3339) + ",3.2\n"
	}
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))

	var stdout, stderr bytes.Buffer
	require.Zero(t, run(t.Context(), []string{"-backtest", file, "-plot", svg}, &stdout, &stderr), stderr.String())
	assert.Equal(t, []string{`{"origin":"2026-03-09T00:00:00Z","peak":3.2}`, `{"origin":"2026-03-09T01:00:00Z","peak":3.2}`}, strings.Fields(stdout.String()))
	assert.Contains(t, stderr.String(), "max of 7 days")
	plot, err := os.ReadFile(svg)
	require.NoError(t, err)
	assert.Contains(t, string(plot), "Mon 9 Mar")
}

func TestExitCodes(t *testing.T) {
	assert.Equal(t, 2, run(t.Context(), []string{"load.csv"}, io.Discard, io.Discard))
	assert.Equal(t, 2, run(t.Context(), []string{"-dates", "ymd"}, io.Discard, io.Discard))
	assert.Equal(t, 1, run(t.Context(), []string{"-backtest", filepath.Join(t.TempDir(), "absent.csv")}, io.Discard, io.Discard))
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, 1, run(interrupted, nil, io.Discard, io.Discard))
}

// TestAccuracyOnRealSeries is run by "make backtest", and prints the table in
// docs/forecasting.md.
func TestAccuracyOnRealSeries(t *testing.T) {
	dir := os.Getenv("SETTLE_LOAD_SERIES")
	if dir == "" {
		t.Skip("needs SETTLE_LOAD_SERIES, a directory of CSV files")
	}
	files, err := filepath.Glob(filepath.Join(dir, "*.csv"))
	require.NoError(t, err)
	var series, logRatios, hours, short float64
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".csv")
		if name == "baselines" { // published scores, not a series
			continue
		}
		points, err := readFile(file, hints{}, os.Stderr)
		require.NoError(t, err)
		r, err := ehpa.Forecaster{}.Backtest(t.Context(), points)
		require.NoError(t, err)
		best, n := r.BestBaseline(), float64(len(r.Trials))
		fmt.Printf("| `%s` | %.0f | %s | %.4f | %.4f | %.2f | %.1f %% |\n", name, n, best.Name, best.Loss, r.Score.Loss, r.Score.Loss/best.Loss, 100*r.Score.UnderProvisioned)
		series, logRatios = series+1, logRatios+math.Log(r.Score.Loss/best.Loss)
		hours, short = hours+n, short+n*r.Score.UnderProvisioned
	}
	require.NotZero(t, series, "no series in %s", dir)
	ratio := math.Exp(logRatios / series)
	fmt.Printf("| all | %.0f | | | | %.3f | %.1f %% |\n", hours, ratio, 100*short/hours)
	assert.LessOrEqual(t, ratio, 0.75)
	assert.InDelta(t, 0.09, short/hours, 0.04)
}
