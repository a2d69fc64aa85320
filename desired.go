package settle

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tree"
)

// desired is a Resource copied out of the caller's reach, since an operation
// may outlast the call that began it.
type desired struct {
	Resource                               // without the maps below
	parameters, createParameters, identity any
	digest                                 tree.Sum
}

func newDesired(r Resource) (*desired, error) {
	r.Name, r.IgnoreChanges = cmp.Or(r.Name, "this"), slices.Clone(r.IgnoreChanges)
	if err := r.check(); err != nil {
		return nil, invalid(err)
	}
	d := &desired{Resource: r}
	d.Parameters, d.CreateParameters, d.Identity = nil, nil, nil
	var errs [3]error
	d.parameters, errs[0] = copyTree(r.Parameters)
	d.createParameters, errs[1] = copyTree(r.CreateParameters)
	d.identity, errs[2] = copyTree(r.Identity)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, invalid(err)
	}
	parts := []any{r.Type, r.Name, string(r.Replace), r.Rotation, d.parameters, d.createParameters}
	if r.Timeouts != (Timeouts{}) {
		parts = append(parts, timeoutsBlock(r.Timeouts))
	}
	for _, path := range r.IgnoreChanges {
		parts = append(parts, path)
	}
	d.digest = tree.Digest(parts...)
	return d, nil
}

func (r *Resource) check() error {
	t := r.Timeouts
	switch {
	case r.Type == "":
		return errors.New("the resource has no Type")
	case r.Name != "this" && !tree.IsName(r.Name):
		return fmt.Errorf("the name %q must start with a letter and have only letters, digits, _ and -", r.Name)
	case !slices.Contains([]ReplacePolicy{ReplaceRefuse, ReplaceDestroyFirst, ReplaceCreateFirst}, r.Replace):
		return fmt.Errorf("there is no Replace policy %q: choose %q or %q, or none", r.Replace, ReplaceDestroyFirst, ReplaceCreateFirst)
	case !slices.Contains([]AdoptPolicy{AdoptNever, AdoptIfPresent, AdoptRequired}, r.Adopt):
		return fmt.Errorf("there is no Adopt policy %q: choose %q or %q, or none", r.Adopt, AdoptIfPresent, AdoptRequired)
	case r.ID != "" && r.Identity != nil:
		return errors.New("set ID or Identity, not both")
	case r.Adopt != AdoptNever && r.ID == "" && r.Identity == nil:
		return errors.New("adopting needs an ID or an Identity")
	case min(t.Create, t.Read, t.Update, t.Delete) < 0:
		return errors.New("a timeout is negative")
	}
	if err := cmp.Or(tree.CheckUnprinted(r.ID), tree.CheckUnprinted(r.Rotation)); err != nil {
		return fmt.Errorf("the ID or the Rotation: %w", err)
	}
	return nil
}

// shape checks the names in the parameters. The result lacks only its Value,
// and is enough to write a configuration file.
func (d *desired) shape(s *schema.Resource) (*engine.Config, error) {
	parameters, err := s.Shape(d.parameters)
	createOnly, createErr := s.Shape(d.createParameters)
	if err := errors.Join(err, createErr); err != nil {
		return nil, invalid(err)
	}
	filled, added := tree.Fill(parameters, createOnly)
	if f := s.Field("timeouts"); f != nil && f.Object != nil && f.IsSingular() {
		block := timeoutsBlock(d.Timeouts)
		maps.DeleteFunc(block, func(step string, _ any) bool { return f.Object.Field(step) == nil })
		if len(block) > 0 {
			filled, _ = tree.Fill(filled, map[string]any{"timeouts": block})
		}
	}
	config := &engine.Config{Parameters: filled.(map[string]any)}
	for _, path := range added {
		if path, err := s.Ignorable(path); err == nil { // otherwise decoding will say what is wrong
			config.Ignore = tree.Union(config.Ignore, []tree.Path{path})
		}
	}
	for _, text := range d.IgnoreChanges {
		if text == "*" {
			config.IgnoreAll = true
			continue
		}
		path, err := ignorable(s, text)
		if err != nil {
			return nil, invalid(fmt.Errorf("IgnoreChanges: %w", err))
		}
		config.Ignore = tree.Union(config.Ignore, []tree.Path{path})
	}
	return config, nil
}

func ignorable(s *schema.Resource, text string) (tree.Path, error) {
	path, err := tree.ParsePath(text)
	if err != nil {
		return nil, err
	}
	whole, err := s.Ignorable(path)
	if err == nil && len(whole) < len(path) {
		err = tree.Errorf(whole, "it can be ignored only as a whole: ignore_changes cannot single out a part of a set, or a member of a dynamic value whose name needs quotes")
	}
	return path, err
}

// config checks the parameters' types too.
func (d *desired) config(s *schema.Resource) (*engine.Config, error) {
	config, err := d.shape(s)
	if err != nil {
		return nil, err
	}
	if config.Value, err = s.Decode(config.Parameters); err != nil {
		return nil, invalid(err)
	}
	return config, nil
}

func timeoutsBlock(t Timeouts) map[string]any {
	block := map[string]any{}
	for step, d := range map[string]time.Duration{"create": t.Create, "read": t.Read, "update": t.Update, "delete": t.Delete} {
		if d > 0 {
			block[step] = d.String()
		}
	}
	return block
}
