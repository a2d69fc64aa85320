package loop

import (
	"maps"
	"slices"
	"time"

	"github.com/settle/settle/internal/cli"
)

// Drift is a resource that was updated or deleted outside the loop.
type Drift struct {
	Address string `json:"address"`
	Action  Action `json:"action"`
	// Since is when it was first seen.
	Since time.Time `json:"since"`
}

// noteDrift merges what a plan saw into the record. An apply saves the refreshed
// state even if it fails, and then no plan reports that drift again, so it is
// kept for as long as its resource has a change waiting.
func (r *record) noteDrift(seen []cli.Event, waiting []Change, now time.Time) {
	known, drift := map[string]Drift{}, map[string]Drift{}
	for _, d := range r.Drift {
		known[d.Address] = d
	}
	for _, change := range waiting {
		if d, ok := known[change.Address]; ok {
			drift[change.Address] = d
		}
	}
	for _, e := range seen {
		since := now.UTC()
		if d, ok := known[e.Address]; ok {
			since = d.Since
		}
		drift[e.Address] = Drift{Address: e.Address, Action: Action(e.Action), Since: since}
	}
	r.Drift = nil
	for _, address := range slices.Sorted(maps.Keys(drift)) {
		r.Drift = append(r.Drift, drift[address])
	}
}
