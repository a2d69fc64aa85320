package ehpa

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

const maxBacktest = 5 * 366 * day

// Report is the result of a backtest.
type Report struct {
	Trials []Trial
	// Score is the forecaster's.
	Score Score
	// Baselines are the scores of five simple rules on the same trials: the
	// peak of the last window, of the same window yesterday and last week, its
	// highest in the last 7 days, and the quantile of all the history's windows.
	// A rule that lands in a gap falls back on the last one.
	Baselines []Score
}

// Trial is one forecast and what then happened.
type Trial struct {
	Origin time.Time
	// Forecast is 0 where a long gap left less than a day of history, since the
	// controller would then raise no floor.
	Forecast float64
	// Actual is the peak that came. It is NaN if the window has no samples, and
	// such a trial is not scored.
	Actual float64
}

// Score says how well a rule predicted the peaks.
type Score struct {
	Name string
	// Loss is the mean pinball loss over the mean peak. At the default quantile,
	// a shortfall costs nine times as much as the same excess.
	Loss float64
	// UnderProvisioned is the share of peaks that exceeded their forecast. It
	// should be near 1 − Quantile.
	UnderProvisioned float64
}

// BestBaseline returns the baseline with the lowest loss.
func (r Report) BestBaseline() (best Score) {
	for i, s := range r.Baselines {
		if i == 0 || s.Loss < best.Loss {
			best = s
		}
	}
	return best
}

// Backtest replays a history to show how the forecaster would have done. It
// forecasts at every whole UTC hour, from 7 days after the first point for as
// long as the points cover the window, each time from the earlier points alone.
// A month takes a few seconds, and more than five years are refused.
func (f Forecaster) Backtest(ctx context.Context, points []Point) (Report, error) {
	f, err := f.resolve()
	if err != nil {
		return Report{}, err
	}
	s := series(slices.SortedFunc(slices.Values(points), func(a, b Point) int { return a.Time.Compare(b.Time) }))
	first, end, err := s.origins(f.Window)
	if err != nil {
		return Report{}, err
	}

	scores := []Score{{Name: "forecaster"}, {Name: "last hour"}, {Name: "yesterday"}, {Name: "last week"}, {Name: "max of 7 days"}, {Name: "quantile"}}
	var trials []Trial
	var scored, load float64
	for origin := first; !origin.Add(f.Window).After(end); origin = origin.Add(time.Hour) {
		if err := ctx.Err(); err != nil {
			return Report{}, err
		}
		history := s.between(origin.Add(-f.History), origin)
		forecast, err := f.Forecast(history, origin)
		if err != nil && !errors.Is(err, ErrInsufficientHistory) {
			return Report{}, err
		}
		actual := s.peak(origin, f.Window)
		trials = append(trials, Trial{origin, forecast, actual})
		if !finite(actual) {
			continue
		}
		scored, load = scored+1, load+actual
		for i, guess := range append([]float64{forecast}, f.baselines(history, origin)...) {
			scores[i].Loss += pinball(guess, actual, f.Quantile)
			if guess < actual {
				scores[i].UnderProvisioned++
			}
		}
	}
	if scored == 0 {
		return Report{}, errors.New("nothing to score: every value after the first 7 days is missing")
	}
	for i := range scores {
		scores[i].UnderProvisioned /= scored
		if load > 0 {
			scores[i].Loss /= load
		}
	}
	return Report{Trials: trials, Score: scores[0], Baselines: scores[1:]}, nil
}

// baselines returns the simple rules' forecasts, in the order of [Report].
func (f Forecaster) baselines(history series, origin time.Time) []float64 {
	peaksEvery := func(period, span time.Duration) (peaks []float64) {
		for ago := period; ago <= span; ago += period {
			if peak := history.peak(origin.Add(-ago), f.Window); finite(peak) {
				peaks = append(peaks, peak)
			}
		}
		return peaks
	}
	var overall float64
	if peaks := peaksEvery(max(f.Window, time.Hour), f.History); len(peaks) > 0 {
		overall = interpolate(peaks, f.Quantile)
	}
	highest := func(period, span time.Duration) float64 {
		if peaks := peaksEvery(period, span); len(peaks) > 0 {
			return slices.Max(peaks)
		}
		return overall
	}
	return []float64{highest(f.Window, f.Window), highest(day, day), highest(week, week), highest(day, week), overall}
}

// series is points in order of time.
type series []Point

// origins returns the first origin of a backtest, and when the series ends.
func (s series) origins(window time.Duration) (first, end time.Time, err error) {
	if len(s) == 0 {
		return first, end, errors.New("there are no points")
	}
	start, last := s[0].Time, s[len(s)-1].Time
	if last.Sub(start) > maxBacktest {
		return first, end, fmt.Errorf("the points run from %s to %s, which is more than five years", start.Format(time.DateOnly), last.Format(time.DateOnly))
	}
	// The last point stands for one more step.
	end = last.Add(spacing(usable(s, last.Add(1), maxBacktest+1)))
	first = start.Add(week + time.Hour - 1).Truncate(time.Hour).UTC()
	if first.Add(window).After(end) {
		return first, end, fmt.Errorf("the points cover %.1f days, and a backtest needs 7 days to learn from and then some to score", end.Sub(start).Hours()/24)
	}
	return first, end, nil
}

func (s series) between(from, to time.Time) series {
	index := func(t time.Time) int {
		i, _ := slices.BinarySearchFunc(s, t, func(p Point, t time.Time) int { return p.Time.Compare(t) })
		return i
	}
	return s[index(from):index(to)]
}

// peak is NaN if the window has no samples.
func (s series) peak(from time.Time, window time.Duration) float64 {
	peak := math.NaN()
	for _, p := range s.between(from, from.Add(window)) {
		if finite(p.Value) && (math.IsNaN(peak) || p.Value > peak) {
			peak = max(0, p.Value)
		}
	}
	return peak
}
