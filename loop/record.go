package loop

import (
	"slices"
	"time"

	"github.com/settle/settle/internal/cli"
)

// record is what is remembered of a configuration from one pass to the next.
type record struct {
	Version int `json:"version"`
	// Root is the module's place in the working copy. It never moves, since
	// paths end up in resources.
	Root string   `json:"root,omitempty"`
	CLI  knownCLI `json:"cli,omitzero"`
	// Initialized identifies the requirements that init last succeeded with.
	Initialized string `json:"initialized,omitempty"`
	// Retained identifies the retained snapshot.
	Retained string `json:"retained,omitempty"`
	// External means that the state is not in the configuration's directory.
	External bool `json:"external,omitempty"`
	// Adopted is the digest of the state that was taken from beside the module.
	Adopted string `json:"adopted,omitempty"`

	Apply *unfinishedApply `json:"apply,omitempty"`
	Drift []Drift          `json:"drift,omitempty"`
	// Streaks counts, by address, the applies in a row that left it with changes.
	Streaks   map[string]int `json:"streaks,omitempty"`
	HoldUntil time.Time      `json:"holdUntil,omitzero"`

	Last storedResult `json:"last,omitzero"`
}

// knownCLI saves asking an unchanged program for its version.
type knownCLI struct {
	Stamp   string     `json:"stamp"`
	Flavor  cli.Flavor `json:"flavor"`
	Version string     `json:"version"`
}

// unfinishedApply is written before an apply, and stays if that is cut short.
type unfinishedApply struct {
	Creates []string `json:"creates,omitempty"`
	// Saved means that the CLI is known to have saved its state.
	Saved bool `json:"saved,omitempty"`
	// Killed means that it is known not to have.
	Killed bool `json:"killed,omitempty"`
}

func (r *record) unconfirmed() []string {
	if r.Apply == nil || r.Apply.Saved || len(r.Apply.Creates) == 0 {
		return nil
	}
	return slices.Clone(r.Apply.Creates)
}
