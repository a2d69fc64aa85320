package settle

import (
	"context"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/settle/settle/internal/native"
	"github.com/settle/settle/internal/plugin"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// DataSource is a question for a provider.
type DataSource struct {
	// Type is the provider's data source, such as "tls_public_key".
	Type string
	// Parameters are written as [Resource.Parameters] are.
	Parameters map[string]any
}

// Read reads a data source. Nothing is stored.
func (s *WorkspaceStore) Read(ctx context.Context, source DataSource, setup Setup) (Attributes, error) {
	return s.read(ctx, source, setup, false)
}

func (s *WorkspaceStore) read(ctx context.Context, source DataSource, setup Setup, preview bool) (Attributes, error) {
	w, err := s.keyless(ctx, OpRead, Resource{Type: source.Type, Parameters: source.Parameters}, setup, workspaceOptions{})
	if err != nil {
		return Attributes{}, err
	}
	if err := w.checkKnown(); err != nil && preview {
		return attributesOf(Value{tree: tree.Unknown{}}), nil
	} else if err != nil {
		return Attributes{}, w.fail(OpRead, err)
	}
	var attributes Attributes
	_, err = w.inline(ctx, OpRead, func(r *run) error {
		if err := r.connect(plugin.Data); err != nil {
			return err
		}
		config, err := r.config()
		if err != nil {
			return err
		}
		var obj *tfstate.Object
		err = r.ask(func(ctx context.Context) (err error) {
			obj, err = r.engine.ReadData(ctx, config)
			return err
		})
		r.known.add(obj)
		attributes = r.attributes(obj)
		return err
	})
	return attributes, err
}

// Validate checks a resource against its schema and the provider's own rules,
// and returns the provider's warnings. It needs no Key, reads no record, and
// never configures the provider, so setup needs no credentials: it suits an
// admission webhook. A resource that is wrong gives [ErrInvalid].
func (s *WorkspaceStore) Validate(ctx context.Context, resource Resource, setup Setup) ([]Diagnostic, error) {
	w, err := s.keyless(ctx, OpValidate, resource, setup, workspaceOptions{})
	if err != nil {
		return nil, err
	}
	r, err := w.inline(ctx, OpValidate, func(r *run) error {
		if err := r.connectNative(plugin.Managed, forSchemas); err != nil {
			return err
		}
		config, err := r.config()
		if err == nil {
			_, err = w.desired.locator().identity(r.schema)
		}
		if err != nil {
			return err
		}
		return r.ask(func(ctx context.Context) error {
			return r.engine.(*native.Engine).Validate(ctx, plugin.ValidateResource, config.Value)
		})
	})
	if r == nil {
		return nil, err
	}
	return r.outcome.Warnings, err
}

// Schema returns the schemas of a provider's configuration, resource types,
// identities and data sources, as "terraform providers schema" does. It never
// configures the provider. The result is the caller's to keep.
func (s *WorkspaceStore) Schema(ctx context.Context, setup Setup) (schema *tfjson.ProviderSchema, err error) {
	b, err := s.bind(ctx, setup)
	if err != nil {
		return nil, newError(OpValidate, "", "", err)
	}
	w := &Workspace{store: s, binding: b, desired: &desired{}}
	_, err = w.inline(ctx, OpValidate, func(r *run) (err error) {
		if err = r.loadSchemas(); err == nil {
			schema, err = r.schemas.All()
		}
		return err
	})
	return schema, err
}
