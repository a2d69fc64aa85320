package ehpa

import (
	"math"
	"math/rand/v2"
)

const (
	numTrees       = 100
	splitsPerRound = 3 // random splits that compete for each branch
	maxIdleRounds  = 3 // rounds without a usable split before a branch ends
	minLeaf        = 30
)

// calibrate turns the blended guess into the q quantile of the outcome. It adds
// the q quantile of the blend's own errors at the past moments that resemble
// the present, so the allowance is wide when the load is about to be erratic
// and narrow when it is not.
func calibrate(past []example, now example, m *mix, q float64) float64 {
	n := len(past)
	guesses := make([]float64, n+1) // the present comes last
	var columns [][]float64
	var row []float64
	for i := range guesses {
		e := &now
		if i < n {
			e = &past[i]
		}
		guesses[i] = m.of(e)
		row = features(row[:0], e, guesses[i])
		for f, x := range row {
			if i == 0 {
				columns = append(columns, make([]float64, n+1))
			}
			columns[f][i] = x
		}
	}

	// Trees separate large errors from small ones. Errors below the median
	// hardly move an upper quantile, so they count for less.
	errs := make([]float64, n)
	for i := range past {
		errs[i] = past[i].outcome - guesses[i]
	}
	middle := median(append([]float64(nil), errs...))
	for i, e := range errs {
		errs[i] = max(e-middle, (e-middle)/4)
	}
	// A leaf has to hold a few outcomes beyond the quantile.
	closeness := neighbours(columns, errs, max(minLeaf, int(min(3/(1-q), float64(n)))))

	// Among close neighbours the blend may be only noise, as when the load is
	// either off or at its limit. So it is also tried at half strength and at
	// none, and the three answers are weighed by how well they fit.
	var answers, weights [3]float64
	misses := make([]weighted, 0, n)
	for k, trust := range [...]float64{1, 0.5, 0} {
		misses = misses[:0]
		for i, c := range closeness {
			if c > 0 {
				misses = append(misses, weighted{past[i].outcome - trust*guesses[i], c * recency(past[i].age)})
			}
		}
		allowance, loss := fit(misses, q)
		answers[k], weights[k] = trust*guesses[n]+allowance, loss
	}
	favour(weights[:])
	return weights[0]*answers[0] + weights[1]*answers[1] + weights[2]*answers[2]
}

// features appends what trees may split on.
func features(row []float64, e *example, blended float64) []float64 {
	timeOfDay := math.Abs(e.age - math.Round(e.age)) // as a distance from the origin's
	row = append(row, blended, e.age, timeOfDay)
	row = append(row, e.signs[:]...)
	for _, guess := range e.guesses {
		row = append(row, guess, guess-blended)
	}
	return row
}

// neighbours returns how often each past row shares a leaf with the last row,
// in a forest of randomized regression trees on target. These are the weights
// of a quantile regression forest. Only one row is ever looked up, so each tree
// grows only the branch that leads to it, which takes linear time.
func neighbours(columns [][]float64, target []float64, leaf int) []float64 {
	random := rand.New(rand.NewPCG(1, 1)) // fixed, since a forecast must be repeatable
	closeness := make([]float64, len(target))
	all := make([]int, len(target))
	for range numTrees {
		for i := range all {
			all[i] = i
		}
		rows := all
		for idle := 0; len(rows) >= 2*leaf && idle < maxIdleRounds; {
			var best split
			bestGain := -1.0
			for range splitsPerRound {
				column := columns[random.IntN(len(columns))]
				a, b := rows[random.IntN(len(rows))], rows[random.IntN(len(rows))]
				s := split{column, (column[a] + column[b]) / 2}
				if gain := s.gain(rows, target, leaf); gain > bestGain {
					best, bestGain = s, gain
				}
			}
			if bestGain < 0 {
				idle++
				continue
			}
			rows = best.keep(rows)
		}
		for _, i := range rows {
			closeness[i] += 1 / float64(len(rows))
		}
	}
	return closeness
}

type split struct {
	column    []float64
	threshold float64
}

// side is 0 or 1. It is a number so that the loops over rows need no branch,
// which they would mispredict half the time.
func (s split) side(row int) int {
	if s.column[row] > s.threshold {
		return 1
	}
	return 0
}

// gain is how much of target's variance the split explains, or -1 if it removes
// no row or leaves the last row with fewer than leaf neighbours.
func (s split) gain(rows []int, target []float64, leaf int) float64 {
	var total, upperSum float64
	var upper int
	for _, i := range rows {
		side := s.side(i)
		upper += side
		upperSum += float64(side) * target[i]
		total += target[i]
	}
	lower := len(rows) - upper
	if kept := [...]int{lower, upper}[s.side(len(target))]; kept < leaf || kept == len(rows) {
		return -1
	}
	d := upperSum/float64(upper) - (total-upperSum)/float64(lower)
	return d * d * float64(upper) * float64(lower)
}

// keep narrows rows, in place, to those on the last row's side.
func (s split) keep(rows []int) []int {
	other := 1 - s.side(len(s.column)-1)
	n := 0
	for _, i := range rows {
		rows[n] = i
		n += s.side(i) ^ other
	}
	return rows[:n]
}
