package settle

import (
	"context"
	"fmt"
	"time"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/settle/settle/internal/inventory"
	"github.com/settle/settle/internal/plugin"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/redact"
	"github.com/settle/settle/internal/tree"
)

// Description is what is recorded under a key. It holds no secret.
type Description struct {
	// Type and Provider are those of a resource, and are empty for a group.
	Type     string
	Provider ProviderRequirement
	// Group is the key of the group that the resource belongs to, if any.
	Group string
	// Exists means that the record holds an object.
	Exists bool
	// Intent is the create, update or delete that is under way or was cut off.
	Intent *Intent
	// WaitsFor has a phrase for each thing that must yet happen before the record is at
	// rest, such as a reconcile or a [Resolution]. They are for a person, and may be reworded.
	WaitsFor []string

	// Members are the keys of a group's resources, as they were given to
	// [Group.Ensure]. It is nil unless the record is a group's.
	Members []string
}

// Intent is a change that has been begun, and whose result is not recorded yet.
type Intent struct {
	// ID goes in [Resolution.Intent] and [WithStoppedWriter].
	ID      string
	Action  Action
	Started time.Time
	// Deadline is when its writer is certain to have given up.
	Deadline time.Time
}

// Describe says what is recorded under key. It asks no provider and waits for no
// operation. A key with no record gives [ErrNotFound], and one whose record cannot
// be used gives [ErrBadRecord].
func (s *WorkspaceStore) Describe(ctx context.Context, key string) (Description, error) {
	rec, err := s.load(ctx, key)
	if err == nil && !rec.Exists() {
		err = fmt.Errorf("its record is %w", ErrNotFound)
	}
	if err != nil {
		return Description{}, newError(OpRead, key, "", err)
	}
	if rec.IsGroup() {
		return s.describeGroup(ctx, key, rec)
	}
	target, _ := rec.Target() // an empty state that a CLI wrote names no provider
	d := Description{
		Type: target.Type, Provider: ProviderRequirement{Source: target.Provider.Source, Version: target.Provider.Version},
		Group: target.Group, Exists: !rec.State.IsEmpty(), WaitsFor: rec.WaitsFor(time.Now()),
	}
	if open := rec.Meta.Intent; open != nil {
		d.Intent = &Intent{ID: open.Nonce, Action: Action(open.Action), Started: open.Started, Deadline: open.Deadline}
	}
	return d, nil
}

// describeGroup takes a second look at the storage only if the inventory is open.
func (s *WorkspaceStore) describeGroup(ctx context.Context, key string, rec record.Record) (Description, error) {
	members := inventory.Keys(rec)
	if rec.Meta.Inventory.Open {
		found, err := s.findMembers(ctx, key)
		if err != nil {
			return Description{}, newError(OpRead, key, "", err)
		}
		for _, m := range members {
			delete(found, m)
		}
		members = append(members, tree.Keys(found)...)
	}
	return Description{Members: members, WaitsFor: rec.WaitsFor(time.Now())}, nil
}

// Query asks a provider for the objects of a resource type.
type Query struct {
	Type string
	// Parameters are the arguments of the type's list block, if any, written as
	// [Resource.Parameters] are.
	Parameters map[string]any
}

// ListedObject is one object of a listing.
type ListedObject struct {
	// Name is what the provider calls the object in front of a person.
	Name string
	// Identity adopts the object, as [Resource.Identity].
	Identity map[string]any
	// Attributes are those that the listing gave, which may be fewer than a read would.
	Attributes Attributes
}

// List returns the objects that match query, whoever made them, as "terraform query"
// does. A type that its provider cannot list gives [ErrInvalid], and more than 100,000
// objects are an error. Nothing is stored.
func (s *WorkspaceStore) List(ctx context.Context, query Query, setup Setup) (all []ListedObject, _ error) {
	w, err := s.newWorkspace(ctx, OpRead, Resource{Type: query.Type, Parameters: query.Parameters}, setup, workspaceOptions{})
	if err != nil {
		return nil, err
	}
	err = w.inspect(ctx, OpRead, func(ctx context.Context, t *task) error {
		if err := checkKnown(t.want, t.setup); err != nil {
			return err
		}
		if err := t.connect(ctx, provider.NeedEngine, plugin.Managed); err != nil {
			return err
		}
		listed, err := t.session.List(ctx, t.want.spec.Parameters)
		cleaner := redact.Collect(t.secrets)
		for _, one := range listed {
			all = append(all, ListedObject{Name: cleaner.Redact(one.Name), Identity: record.LocatorOf(one.Object).Identity, Attributes: t.attributes(one.Object)})
		}
		return err
	})
	return all, err
}

// Schema returns the schemas of a provider's configuration, resource types,
// identities, data sources and ephemeral resources, as "terraform providers schema" does. It
// never configures the provider. The result is the caller's to keep.
func (s *WorkspaceStore) Schema(ctx context.Context, setup Setup) (schema *tfjson.ProviderSchema, err error) {
	defer func() { err = newError(OpValidate, "", "", err) }()
	config, err := s.findProvider(ctx, setup)
	if err != nil {
		return nil, err
	}
	schemas, err := s.schemas(ctx, config)
	if err != nil {
		return nil, err
	}
	return schemas.All()
}

func (s *WorkspaceStore) schemas(ctx context.Context, config *provider.Config) (_ *plugin.Schemas, err error) {
	h, err := s.acquire(ctx, OpValidate, "", redact.NewSecrets(config))
	if err != nil {
		return nil, err
	}
	defer h.follow(ctx)()
	defer func() { s.release(h, err) }()
	session, err := s.providers.Open(h.ctx, config, provider.Job{Need: provider.NeedSchemas, ReadTimeout: s.timeouts.Read, Secrets: h.secrets})
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return session.Schemas, nil
}
