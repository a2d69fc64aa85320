package ehpa

import (
	"cmp"
	"math"
	"slices"
)

// tiny keeps divisors from zero. It is far below any normalized load.
const tiny = 1e-12

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

type weighted struct{ value, weight float64 }

// quantile returns the least value that has a share q of the weight at or below
// it. It sorts xs, which must not be empty.
func quantile(xs []weighted, q float64) float64 {
	slices.SortFunc(xs, func(a, b weighted) int { return cmp.Compare(a.value, b.value) })
	var total, below float64
	for _, x := range xs {
		total += x.weight
	}
	for _, x := range xs {
		if below += x.weight; below >= q*total {
			return x.value
		}
	}
	return xs[len(xs)-1].value
}

// fit returns the q quantile of xs and the loss of predicting it for them all.
func fit(xs []weighted, q float64) (value, loss float64) {
	value = quantile(xs, q)
	for _, x := range xs {
		loss += x.weight * pinball(value, x.value, q)
	}
	return value, loss
}

// pinball is the loss that the true q quantile minimizes.
func pinball(forecast, actual, q float64) float64 {
	return max(q*(actual-forecast), (1-q)*(forecast-actual))
}

// interpolate returns the q quantile of xs, between the two nearest values. It
// sorts xs, which must not be empty.
func interpolate(xs []float64, q float64) float64 {
	slices.Sort(xs)
	rank := q * float64(len(xs)-1)
	i := int(rank)
	return xs[i] + (rank-float64(i))*(xs[min(i+1, len(xs)-1)]-xs[i])
}

func median(xs []float64) float64 { return interpolate(xs, 0.5) }
