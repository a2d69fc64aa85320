package ehpa

import (
	"math"
	"time"
)

// The history is replayed as if a forecast had been due once in every stride.
const (
	stride  = 15 * time.Minute
	perHour = int(time.Hour / stride)
	perDay  = int(day / stride)
)

// moment is the load around one such time. What has no samples is NaN.
type moment struct {
	last            float64 // the mean of the latest five minutes
	low, mean, peak float64 // of the hour before
	next            float64 // the peak of the window after
}

// summarize returns a moment for each stride, the last being the origin.
func summarize(samples []sample, window, step time.Duration) []moment {
	// A span narrower than the samples' spacing would often be empty.
	lookback, window := max(time.Hour, step), max(window, step)

	moments := make([]moment, -samples[0].at/stride+1)
	var from, at, to int
	advance := func(i *int, t time.Duration) {
		for *i < len(samples) && samples[*i].at < t {
			*i++
		}
	}
	for i := range moments {
		t := time.Duration(i+1-len(moments)) * stride
		advance(&from, t-lookback)
		advance(&at, t)
		advance(&to, t+window)

		m := &moments[i]
		m.low, m.mean, m.peak = extent(samples[from:at])
		latest := at
		for latest > from && samples[at-1].at-samples[latest-1].at < 5*time.Minute {
			latest--
		}
		_, m.last, _ = extent(samples[latest:at])
		m.next = math.NaN()
		if t+window <= 0 {
			_, _, m.next = extent(samples[at:to])
		}
	}
	return moments
}

func extent(samples []sample) (low, mean, peak float64) {
	if len(samples) == 0 {
		return math.NaN(), math.NaN(), math.NaN()
	}
	low = samples[0].load
	for _, s := range samples {
		low, peak = min(low, s.load), max(peak, s.load)
		mean += s.load
	}
	return low, mean / float64(len(samples)), peak
}

// normalize rescales the moments to the square root of their share of the
// highest load, which it returns, and clips them at ceiling. Noise grows with
// load, and the root makes errors at busy and quiet times comparable.
func normalize(moments []moment, ceiling float64) (unit float64) {
	for _, m := range moments {
		if m.peak > unit {
			unit = min(m.peak, ceiling)
		}
	}
	for i := range moments {
		m := &moments[i]
		for _, x := range []*float64{&m.last, &m.mean, &m.peak, &m.next} {
			*x = math.Sqrt(min(*x, unit) / unit)
		}
	}
	return unit
}
