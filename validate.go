package settle

import (
	"context"
	"errors"
	"sync"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/inventory"
	"github.com/settle/settle/internal/plugin"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/redact"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tree"
)

// Validate checks a resource against its schema and the provider's own rules,
// and returns the provider's warnings. It needs no Key, reads no record, and
// never configures the provider, so setup needs no credentials: it suits an
// admission webhook. A resource that is wrong gives [ErrInvalid].
func (s *WorkspaceStore) Validate(ctx context.Context, resource Resource, setup Setup) ([]Diagnostic, error) {
	w, err := s.newWorkspace(ctx, OpValidate, resource, setup, workspaceOptions{})
	if err != nil {
		return nil, err
	}
	outcome, err := w.validate(ctx, plugin.Managed)
	return outcome.Warnings, err
}

// ValidateGroup is Validate for all that ensure asks for: resources, data sources, ephemeral
// resources, and the names in their setups' configurations. It too reads no record and needs
// no credentials, so it suits CI.
//
// No call within ensure fails. Each returns attributes that have the type's names, and are
// unknown but for the text, numbers and bools that were given. The error joins an [*Error]
// for each thing that is wrong, and that of ensure. The outcomes have the warnings.
func (s *WorkspaceStore) ValidateGroup(ctx context.Context, key string, ensure func(*Group) error) (outcomes []Outcome, _ error) {
	err := s.withKey(ctx, OpValidate, key, func(passCtx context.Context, h *keyHold) error {
		g := s.newGroup(passCtx, h, newOptions(nil))
		g.inventory, g.validation = new(inventory.Inventory), &groupValidation{store: s, setups: map[string]bool{}}
		g.validation.note(g.callFunction(ensure))
		g.validation.note(g.fail(ctx.Err())) // the function may have left the rest out
		outcomes = g.validation.outcomes
		return errors.Join(g.validation.problems...)
	})
	return outcomes, err
}

// groupValidation is what a pass that only validates has found. It is safe for concurrent use.
type groupValidation struct {
	store *WorkspaceStore

	mu       sync.Mutex
	outcomes []Outcome
	problems []error
	// setups has the handles of those that have been checked.
	setups map[string]bool
}

// note adds err, which may be nil, to the problems.
func (c *groupValidation) note(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.problems = append(c.problems, err)
	}
}

// validateAll takes the place of [Group.EnsureAll].
func (g *Group) validateAll(ctx context.Context, setup Setup, resources []Resource) ([]Attributes, error) {
	attributes := make([]Attributes, len(resources))
	for i, resource := range resources {
		err := g.call(func() error {
			var w *Workspace
			e, err := g.addMember(ctx, OpValidate, resource, setup)
			if err == nil {
				w = e.workspace
			}
			attributes[i], err = g.validation.validate(ctx, w, err, plugin.Managed)
			return err
		})
		if err != nil {
			return attributes, err
		}
	}
	return attributes, nil
}

// validate checks w and its setup, and returns what stands in for its attributes, even beside
// an error. unusable is why there is no w, if there is none.
func (c *groupValidation) validate(ctx context.Context, w *Workspace, unusable error, kind plugin.Kind) (Attributes, error) {
	var outcome Outcome
	if failure, ok := errors.AsType[*Error](unusable); ok {
		outcome, _ = noOutcome(failure.Key, failure.Type).withErr(unusable)
	} else {
		c.validateSetup(ctx, w.setup)
		outcome, _ = w.validate(ctx, kind)
	}
	if outcome.planned.value == nil {
		outcome.planned = standIn(kind, tree.Unknown{})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outcomes = append(c.outcomes, outcome)
	return outcome.planned, outcome.Err
}

// validateSetup checks the names in a provider's configuration, once. Its values, and
// whether it has all that is required, depend on the credentials.
func (c *groupValidation) validateSetup(ctx context.Context, setup *provider.Config) {
	c.mu.Lock()
	done := c.setups[setup.Handle] || setup.Configuration == nil
	c.setups[setup.Handle] = true
	c.mu.Unlock()
	if done {
		return
	}
	schemas, err := c.store.schemas(ctx, setup)
	if err == nil {
		if _, err = schemas.Provider.Shape(setup.Configuration); err != nil {
			err = redact.Error(errs.Invalidf("the configuration of %s: %w", setup.Binary.Address.ForDisplay(), schema.Advise(err, setup.Configuration)), setup)
		}
	}
	c.note(newError(OpValidate, "", "", err))
}

// validate has the provider check w as something of that kind. If the provider has the type,
// the outcome has what is expected of its attributes.
func (w *Workspace) validate(ctx context.Context, kind plugin.Kind) (Outcome, error) {
	return w.run(ctx, OpValidate, func(ctx context.Context, e *execution) (Outcome, error) {
		t, outcome := e.task, w.noOutcome()
		if err := t.connect(ctx, provider.NeedValidator, kind); err != nil {
			return outcome, err
		}
		outcome.planned = standIn(kind, expectedAttributes(t.session.Schema, t.want.spec.Parameters))
		config, err := t.config.Config()
		if err != nil {
			return outcome, err
		}
		_, err = t.searcher.New()
		return outcome, alsoFailed(err, t.session.Validate(ctx, config, t.want.locator()))
	})
}

// expectedAttributes returns what can be said of an object's attributes with no plan. A
// provider may fill in a default or a member wherever none was given, so only the text,
// numbers and bools that were given are known, and only if they need no conversion.
func expectedAttributes(s *schema.Resource, parameters any) map[string]any {
	attributes := make(map[string]any, len(s.Fields))
	for _, f := range s.Fields {
		given, _ := tree.Get(parameters, tree.Path{}.Key(f.Name))
		switch {
		case f.WriteOnly:
			given = nil
		case !f.Type.IsPrimitiveType() || !f.Type.Equals(tree.ToValue(given).Type()) || tree.IsEphemeral(given): // which is refused here, and need not be again
			given = tree.Unknown{}
		}
		if f.Sensitive && given != nil {
			given = tree.Hide(given)
		}
		attributes[f.Name] = given
	}
	return attributes
}
