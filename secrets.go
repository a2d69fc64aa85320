package settle

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/settle/settle/internal/diag"
	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/redact"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// shortestEcho is the length from which a string that contains a marked secret
// is taken to be a copy of it, and not a coincidence.
const shortestEcho = 6

// masks says which parts of a resource's objects are sensitive.
type masks struct {
	schema *schema.Resource
	// paths are those that the caller has marked.
	paths   []tree.Path
	desired *desired
	binding *binding // nil for the provider's own configuration
}

// apply marks the secrets in attributes: by the schema, by the caller's marks,
// and wherever the provider has copied a marked or write-only value, or one of
// its own secret settings.
func (m masks) apply(attributes any) any {
	attributes = tree.HideAt(attributes, m.paths)
	echoed := tree.SecretTexts(attributes)
	echoed = append(echoed, tree.SecretTexts(m.parameters(schema.IsWriteOnly))...)
	echoed = append(echoed, m.binding.secretTexts()...)
	echoed = slices.DeleteFunc(echoed, func(text string) bool { return len(text) < shortestEcho })

	sensitive := m.schema.Paths(attributes, schema.IsSecret)
	return tree.Rewrite(attributes, func(at tree.Path, v any) (any, bool) {
		if _, unknown := v.(tree.Unknown); unknown || v == nil {
			return v, true
		}
		texts := []string{}
		switch v := v.(type) {
		case string:
			texts = append(texts, v)
		case map[string]any:
			if len(at) > 0 {
				texts = slices.AppendSeq(texts, maps.Keys(v))
			}
		}
		isEcho := slices.ContainsFunc(texts, func(text string) bool {
			return slices.ContainsFunc(echoed, func(secret string) bool { return strings.Contains(text, secret) })
		})
		if isEcho || slices.ContainsFunc(sensitive, at.Equal) {
			return tree.Hide(v), true
		}
		return v, false
	})
}

// parameters returns the parameters with the caller's marks, and with the
// fields that also selects marked too.
func (m masks) parameters(also func(*schema.Field) bool) []any {
	var all []any
	for _, parameters := range []any{m.desired.parameters, m.desired.createParameters} {
		all = append(all, parameters)
		if m.schema != nil {
			shaped, _ := m.schema.Shape(parameters) // it returns as much as it can
			all = append(all, tree.HideAt(shaped, m.schema.Paths(shaped, also)))
		}
	}
	return all
}

// decode returns an object's attributes, marked.
func (m masks) decode(obj *tfstate.Object) Value {
	var attributes any
	if m.schema.Type.HasDynamicTypes() { // these are stored with their types
		if typed, err := ctyjson.Unmarshal(obj.Attributes, m.schema.Type); err == nil {
			attributes = tree.FromValue(typed)
		}
	}
	if attributes == nil {
		if err := tree.Unmarshal(obj.Attributes, &attributes); err != nil {
			return Value{err: badRecord("its attributes are not JSON")}
		}
	}
	m.paths = slices.Concat(m.paths, m.unexplained(obj))
	return Value{tree: m.apply(attributes)}
}

// unexplained returns the paths that obj lists as sensitive for a reason other
// than its schema, as one from a CLI does for a sensitive variable.
func (m masks) unexplained(obj *tfstate.Object) []tree.Path {
	return slices.DeleteFunc(obj.SensitivePaths(), func(path tree.Path) bool {
		fields := m.schema.Along(path)
		if len(fields) == 0 {
			return true
		}
		last := fields[len(fields)-1]
		return slices.ContainsFunc(fields, schema.IsSensitive) || last.Nesting == schema.Set && last.Object.Any(schema.IsSensitive)
	})
}

// secrets gathers what an operation has learnt that must not be repeated. They
// are worked out only if there is some text to clean.
type secrets struct {
	binding *binding

	mu      sync.Mutex
	masks   masks
	objects []*tfstate.Object
	planned []any
}

func (s *secrets) add(objects ...*tfstate.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, obj := range objects {
		if obj != nil && !slices.Contains(s.objects, obj) {
			s.objects = append(s.objects, obj)
		}
	}
}

func (s *secrets) update(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

func (s *secrets) set() *redact.Set {
	set := s.binding.secrets()
	s.addTo(set)
	return set
}

func (s *secrets) addTo(set *redact.Set) {
	s.mu.Lock()
	defer s.mu.Unlock()
	set.AddSecrets(tree.SecretTexts(s.masks.parameters(schema.IsSecret))...)
	if s.masks.schema == nil {
		return
	}
	for _, obj := range s.objects {
		set.AddSecrets(tree.SecretTexts(s.masks.decode(obj).tree)...)
	}
	for _, planned := range s.planned {
		set.AddSecrets(tree.SecretTexts(s.masks.apply(planned))...)
	}
}

func (b *binding) secrets() *redact.Set {
	set := new(redact.Set)
	b.addTo(set)
	return set
}

func (b *binding) addTo(set *redact.Set) {
	set.AddSettings(tree.Texts(b.configuration, false)...)
	set.AddSettings(slices.Collect(maps.Values(b.setup.Env))...)
	set.AddSecrets(b.secretTexts()...)
}

// secretTexts returns the settings that the schema or the caller has marked.
func (b *binding) secretTexts() []string {
	if b == nil || b.configuration == nil {
		return nil
	}
	marked := masks{desired: &desired{parameters: b.configuration}}
	if known := b.provider.schemas.Load(); known != nil {
		marked.schema = known.Provider
	}
	return tree.SecretTexts(marked.parameters(schema.IsSecret))
}

// keepMarks records the caller's marks, even on what the schema marks too: they
// are how copies of a value are found once its parameter has gone.
func (r *run) keepMarks(next *record) {
	shaped, _ := r.schema.Shape(r.w.desired.parameters) // it returns as much as it can
	next.meta.Sensitive = tree.Union(next.meta.Sensitive, r.schema.Addressable(tree.Find[tree.Secret](shaped)))
}

func (s *WorkspaceStore) redactRunning(text string) string {
	var set redact.Set
	for _, c := range s.runningClaims() {
		if known := c.secrets.Load(); known != nil {
			known.binding.addTo(&set)
			known.addTo(&set)
		}
	}
	return set.Redact(text)
}

// redactedError stands in for an error whose text others had a hand in. The
// original is dropped, so that unwrapping cannot bring a secret back.
type redactedError struct {
	text        string
	diagnostics []Diagnostic
	kinds       []error
}

func (e *redactedError) Error() string   { return e.text }
func (e *redactedError) Unwrap() []error { return e.kinds }

func redactError(err error, secrets func() *redact.Set) error {
	if err == nil {
		return nil
	}
	set := secrets()
	clean := &redactedError{text: set.Redact(err.Error()), diagnostics: diagnose(err, set)}
	for _, kind := range []error{context.Canceled, context.DeadlineExceeded, ErrInvalid, ErrProviderNotFound, ErrClosed} {
		if errors.Is(err, kind) || kind == ErrInvalid && errors.Is(err, engine.ErrRejected) { //nolint:errorlint // kind is one of the above
			clean.kinds = append(clean.kinds, kind)
		}
	}
	return clean
}

// diagnose returns all the diagnostics in err.
func diagnose(err error, set *redact.Set) (found []Diagnostic) {
	switch err := err.(type) { //nolint:errorlint // errors.As would stop at the first
	case *redactedError:
		return err.diagnostics
	case *tree.Error:
		return []Diagnostic{{Path: set.Redact(err.Path.String()), Summary: set.Redact(err.Reason)}}
	case diag.List:
		for _, d := range err {
			found = append(found, Diagnostic{set.Redact(d.Path.String()), set.Redact(d.Summary), set.Redact(d.Detail)})
		}
	case interface{ Unwrap() error }:
		return diagnose(err.Unwrap(), set)
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			found = append(found, diagnose(inner, set)...)
		}
	}
	return found
}
