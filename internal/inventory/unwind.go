package inventory

import (
	"cmp"
	"slices"
)

// Unwind takes each of turns, on goroutines of its own and at most limit at once: it calls
// destroy for the turn's entries, if any, one after the other. A member's turn comes only when
// the turns of all that depend on it have succeeded. After a failure no other begins, and Unwind
// returns the first.
func (in *Inventory) Unwind(turns map[Entry][]Entry, limit int, destroy func(Entry) error) error {
	waiting := make([]int, 0, len(turns))
	// dependants has, for each length of the list, how many that are left depend on it.
	dependants := make([]int, len(in.members)+1)
	for e := range turns {
		i := in.index[e]
		waiting = append(waiting, i)
		dependants[in.members[i].After]++
	}
	slices.Sort(waiting)

	type result struct {
		member Member
		err    error
	}
	var failure error
	results, running, needed := make(chan result), 0, len(in.members)
	for {
		for needed > 0 && dependants[needed] == 0 {
			needed--
		}
		for last := len(waiting) - 1; failure == nil && running < limit && last >= 0 && waiting[last] >= needed; last-- {
			m := in.members[waiting[last]]
			waiting, running = waiting[:last], running+1
			go func() { results <- result{m, take(turns[m.Entry], destroy)} }()
		}
		if running == 0 {
			return failure
		}
		done := <-results
		if running--; done.err == nil {
			dependants[done.member.After]--
		}
		failure = cmp.Or(failure, done.err)
	}
}

func take(turn []Entry, destroy func(Entry) error) error {
	for _, e := range turn {
		if err := destroy(e); err != nil {
			return err
		}
	}
	return nil
}
