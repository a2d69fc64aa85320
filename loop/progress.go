package loop

import (
	"slices"
	"strings"
	"time"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/settle/settle/internal/cli"
)

// Step is a point that a pass has reached.
type Step string

// The steps. The first three concern the whole module, and the rest one
// resource that is being applied.
const (
	StepInitializing Step = "initializing"
	StepPlanning     Step = "planning"
	StepApplying     Step = "applying"

	StepResourceStarted Step = "started"
	// StepResourceRunning comes every ten seconds or so.
	StepResourceRunning Step = "running"
	StepResourceDone    Step = "done"
	StepResourceFailed  Step = "failed"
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

var steps = map[tfjson.LogMessageType]Step{
	cli.EventApplyStart: StepResourceStarted, cli.EventApplyProgress: StepResourceRunning,
	cli.EventApplyComplete: StepResourceDone, cli.EventApplyErrored: StepResourceFailed,
}

func (p *pass) onEvent(e cli.Event) {
	if step, ok := steps[e.Type]; ok {
		p.progress(Progress{Step: step, Address: e.Address, Action: Action(e.Action), Elapsed: e.Elapsed})
	}
	// The snapshot names every undeclared variable, where the CLI stops at two.
	d := e.Diagnostic
	if d != nil && d.Severity == tfjson.DiagnosticSeverityWarning && !strings.Contains(d.Summary, "for undeclared variable") {
		p.warn(p.redact(cli.Describe(*d)))
	}
}

func (p *pass) progress(event Progress) {
	event.Name = p.name
	p.log.V(1).Info("progress", "step", event.Step, "address", event.Address)
	if p.settings.onProgress != nil {
		p.settings.onProgress(event)
	}
}

func (p *pass) warn(warning string) {
	if !slices.Contains(p.result.Warnings, warning) {
		p.result.Warnings = append(p.result.Warnings, warning)
	}
}
