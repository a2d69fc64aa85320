package ehpa

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/utils/ptr"
)

// maxSamples bounds what one metric may ask of Prometheus and keep in memory.
const maxSamples = 300_000

// Forecaster returns the forecaster that the settings describe, with its
// defaults filled in, and the interval at which to sample its history.
func (a Algorithm) Forecaster(windowSeconds int32) (f Forecaster, interval time.Duration, err error) {
	percentile := ptr.Deref(a.Percentile, Percentile{})
	first, second := ptr.Deref(a.DSP, Sampling{}), percentile.Sampling
	switch a.AlgorithmType {
	case "", "dsp":
	case "percentile":
		first, second = second, first
	default:
		return f, 0, fmt.Errorf("algorithmType must be dsp or percentile, not %q", a.AlgorithmType)
	}

	duration := func(name, text string) time.Duration {
		d, bad := model.ParseDuration(text)
		if text != "" && (bad != nil || d == 0) {
			err = fmt.Errorf("%s must be a duration such as 60s or 15d, not %q", name, text)
		}
		return time.Duration(d)
	}
	number := func(name, text string) float64 {
		x, bad := strconv.ParseFloat(text, 64)
		if text != "" && bad != nil {
			err = fmt.Errorf("%s must be a number, not %q", name, text)
		}
		return x
	}
	interval = cmp.Or(duration("sampleInterval", cmp.Or(first.SampleInterval, second.SampleInterval)), time.Minute)
	f = Forecaster{
		Window:   time.Duration(windowSeconds) * time.Second,
		History:  duration("historyLength", cmp.Or(first.HistoryLength, second.HistoryLength)),
		Quantile: number("percentile", percentile.Percentile),
		Margin:   number("marginFraction", percentile.MarginFraction),
	}
	if err != nil {
		return f, 0, err
	}
	if percentile.Percentile != "" && f.Quantile == 0 { // which would otherwise mean the default
		return f, 0, fmt.Errorf("percentile must be above 0, not %q", percentile.Percentile)
	}
	if f, err = f.resolve(); err != nil {
		return f, 0, err
	}
	if interval < time.Second || interval > time.Hour {
		return f, 0, fmt.Errorf("sampleInterval must be from 1s to 1h, not %s", interval)
	}
	if n := f.History / interval; n > maxSamples {
		return f, 0, fmt.Errorf("historyLength over sampleInterval is %d samples, and the limit is %d", n, maxSamples)
	}
	return f, interval, nil
}
