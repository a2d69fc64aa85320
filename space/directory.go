package space

import (
	"errors"
	"fmt"
	"slices"
)

// A Directory looks up the Spaces and bindings of one namespace. [Tree] is one
// in memory; a controller's reads its cache. What it returns is never modified.
type Directory interface {
	// Space returns the Space of that name, or nil and no error if there is none.
	Space(name string) (*Space, error)
	// Children returns the names of the Spaces whose parent is the one named.
	Children(name string) ([]string, error)
	// Bindings returns the bindings that name a Space.
	Bindings(name string) ([]SpaceBinding, error)
}

// Subtree returns name and then its descendants, once each: the Spaces that a
// change to it, or to a binding on it, may affect. It need not exist. If a
// lookup fails, Subtree returns the error with all that it could find.
func Subtree(dir Directory, name string) ([]string, error) {
	names, seen := []string{name}, map[string]bool{name: true}
	var errs []error
	for i := 0; i < len(names); i++ {
		children, err := dir.Children(names[i])
		if err != nil {
			errs = append(errs, fmt.Errorf("list the children of Space %s: %w", names[i], err))
		}
		for _, child := range children {
			if !seen[child] {
				seen[child] = true
				names = append(names, child)
			}
		}
	}
	return names, errors.Join(errs...)
}

// Tree is a [Directory] of given Spaces and bindings. It never fails, and is
// safe for concurrent use.
type Tree struct {
	spaces   map[string]*Space
	children map[string][]string
	onTier   map[string][]string
	bindings map[string][]SpaceBinding
}

// NewTree indexes spaces and bindings, which must not change afterwards. They
// may form any number of trees, with cycles and missing parents.
func NewTree(spaces []Space, bindings []SpaceBinding) *Tree {
	t := &Tree{
		spaces:   make(map[string]*Space, len(spaces)),
		children: map[string][]string{},
		onTier:   map[string][]string{},
		bindings: map[string][]SpaceBinding{},
	}
	for i := range spaces {
		s := &spaces[i]
		t.spaces[s.Name] = s
		t.children[s.Spec.ParentSpace] = append(t.children[s.Spec.ParentSpace], s.Name)
		t.onTier[s.Spec.TierName] = append(t.onTier[s.Spec.TierName], s.Name)
	}
	for _, b := range bindings {
		t.bindings[b.Spec.Space] = append(t.bindings[b.Spec.Space], b)
	}
	return t
}

// Space implements [Directory].
func (t *Tree) Space(name string) (*Space, error) { return t.spaces[name], nil }

// Children implements [Directory].
func (t *Tree) Children(name string) ([]string, error) { return t.children[name], nil }

// Bindings implements [Directory].
func (t *Tree) Bindings(name string) ([]SpaceBinding, error) { return t.bindings[name], nil }

// OnTier returns the sorted names of the Spaces that a change to a tier affects.
func (t *Tree) OnTier(tier string) []string {
	return slices.Sorted(slices.Values(t.onTier[tier]))
}
