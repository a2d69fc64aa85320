package ehpa

import (
	"cmp"
	"slices"
	"time"
)

// plausible returns the highest load that is taken at face value: ten times what
// 2 % of the hours reach, or any level that has held for an hour. So neither a
// daily job nor a shift in level is ever above it.
func plausible(moments []moment) float64 {
	var peaks []float64
	var held float64
	for _, m := range moments {
		if finite(m.peak) {
			peaks, held = append(peaks, m.peak), max(held, m.low)
		}
	}
	return 10 * max(held, interpolate(peaks, 0.98))
}

// withoutGlitches drops each excursion above ceiling that lasts under five
// minutes, such as a counter's reset causes, unless it happens every week.
func withoutGlitches(samples []sample, ceiling float64) []sample {
	high := func(s sample) bool { return s.load > ceiling }
	if !slices.ContainsFunc(samples, high) {
		return samples
	}
	highs := slices.DeleteFunc(slices.Clone(samples), func(s sample) bool { return !high(s) })
	highNear := func(at time.Duration) bool {
		i, _ := slices.BinarySearchFunc(highs, at-stride, func(s sample, t time.Duration) int { return cmp.Compare(s.at, t) })
		return i < len(highs) && highs[i].at <= at+stride
	}

	kept := make([]sample, 0, len(samples))
	for len(samples) > 0 {
		first, n := samples[0], 1
		for n < len(samples) && high(samples[n]) == high(first) {
			n++
		}
		if !high(first) || samples[n-1].at-first.at >= 5*time.Minute || highNear(first.at-week) || highNear(first.at+week) {
			kept = append(kept, samples[:n]...)
		}
		samples = samples[n:]
	}
	return kept
}
