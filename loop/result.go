package loop

import (
	"encoding/json"
	"time"
)

// Outcome is how a pass ended.
type Outcome string

// The outcomes.
const (
	Applied   Outcome = "applied"   // the plan was applied
	Unchanged Outcome = "unchanged" // there was nothing to do
	Planned   Outcome = "planned"   // there are changes, and the mode is Observe
	Blocked   Outcome = "blocked"   // a gate held the plan back
	Destroyed Outcome = "destroyed" // nothing is left
	Orphaned  Outcome = "orphaned"  // it was withdrawn, and left as it is
	Failed    Outcome = "failed"
)

// Result is what a pass found and did. It is safe to log.
type Result struct {
	// Name is the configuration's. It is empty when a source could not be listed.
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	// Err is set if the outcome is Failed or Blocked.
	Err      error         `json:"-"`
	Duration time.Duration `json:"-"`

	// Digest identifies a plan that has changes, for Approve.
	Digest string `json:"digest,omitempty"`
	// Add, Change and Destroy count the plan's resources. A replacement counts
	// as both Add and Destroy. A plan can have changes with all three at zero.
	Add     int      `json:"add"`
	Change  int      `json:"change"`
	Destroy int      `json:"destroy"`
	Changes []Change `json:"changes,omitempty"`

	// Drift is what has changed outside the loop. It is in every result up to
	// and including the one that repairs it.
	Drift []Drift `json:"drift,omitempty"`
	// Unsettled are the addresses that still had changes straight after each of
	// the last three applies, as those that use timestamp() do.
	Unsettled []string `json:"unsettled,omitempty"`
	// Unconfirmed are resources that a CLI was to create when it was killed.
	// They may exist though the state lacks them. They are in every result up
	// to and including that of the next apply, which creates them.
	Unconfirmed []string `json:"unconfirmed,omitempty"`
	// Warnings are the CLI's and the loop's, such as a value in a variable file
	// that the module does not declare.
	Warnings []string `json:"warnings,omitempty"`

	// Outputs are those in the state, unless the pass failed.
	Outputs map[string]Output `json:"outputs,omitempty"`
}

// Action is what a plan does to a resource or an output.
type Action string

// The actions. Import and Move are used only if nothing else happens too.
const (
	Create  Action = "create"
	Read    Action = "read"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Forget  Action = "forget"
	Import  Action = "import"
	Move    Action = "move"
)

// Change is one step of a plan. An output's address is "output.NAME".
type Change struct {
	Address string `json:"address"`
	Action  Action `json:"action"`
}

// Drift is a resource that was updated or deleted outside the loop.
type Drift struct {
	Address string `json:"address"`
	Action  Action `json:"action"`
	// Since is when it was first seen.
	Since time.Time `json:"since"`
}

// Output is one of a module's outputs. Printed or encoded, it is its value, or
// "(sensitive)" in place of one.
type Output struct {
	// Value is JSON, with numbers exact.
	Value     json.RawMessage
	Sensitive bool
}

// MarshalJSON returns the value unless it is sensitive.
func (o Output) MarshalJSON() ([]byte, error) {
	if o.Sensitive {
		return []byte(`"(sensitive)"`), nil
	}
	return json.Marshal(o.Value)
}

// String returns the value unless it is sensitive.
func (o Output) String() string {
	if o.Sensitive {
		return "(sensitive)"
	}
	return string(o.Value)
}

// GoString keeps a sensitive value out of the %#v format.
func (o Output) GoString() string { return o.String() }

// Step is a point that a pass has reached.
type Step string

// The steps. The first three concern the whole module, and the rest one
// resource that is being applied.
const (
	Initializing Step = "initializing"
	Planning     Step = "planning"
	Applying     Step = "applying"

	ResourceStarted Step = "started"
	// ResourceRunning comes every ten seconds or so.
	ResourceRunning Step = "running"
	ResourceDone    Step = "done"
	ResourceFailed  Step = "failed"
)

// Progress is an event within a pass. It holds no values.
type Progress struct {
	Name string
	Step Step
	// These are set if Step concerns a resource.
	Address string
	Action  Action
	Elapsed time.Duration
}
