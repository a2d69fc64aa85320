package settle

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/settle/settle/internal/diag"
	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/redact"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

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
