package space

import (
	"fmt"
	"slices"
	"strings"
)

// maxDepth is the most Spaces that a chain of inheritance may hold.
const maxDepth = 100

// A ChainError means that a Space's parents do not lead to a root, so nobody
// can say whom it should inherit.
type ChainError struct {
	// Reason is [ReasonParentNotFound], [ReasonParentCycle] or [ReasonTooDeep].
	Reason string
	// Path runs from child to parent. For a cycle it begins and ends with the
	// cycle's least name. Otherwise it begins with the Space, and ends with
	// the parent that is missing or too far away.
	Path []string
}

func (e *ChainError) Error() string {
	path := strings.Join(e.Path, " -> ")
	switch e.Reason {
	case ReasonParentCycle:
		return "the parent Spaces form a cycle: " + path
	case ReasonTooDeep:
		return fmt.Sprintf("the chain of parent Spaces is over %d deep: %s", maxDepth, path)
	default:
		return "a parent Space does not exist: " + path
	}
}

// chain returns the names of the Spaces whose bindings count for s, nearest
// first, and the last of those Spaces. With a [*ChainError] it still returns the
// names that it reached.
func chain(dir Directory, s *Space) (names []string, top *Space, err error) {
	for {
		names = append(names, s.Name)
		parent := s.Spec.ParentSpace
		if parent == "" || s.Spec.DisableInheritance {
			return names, s, nil
		}
		if i := slices.Index(names, parent); i >= 0 {
			cycle := names[i:]
			least := slices.Index(cycle, slices.Min(cycle))
			return names, nil, &ChainError{ReasonParentCycle, slices.Concat(cycle[least:], cycle[:least+1])}
		}
		switch s, err = dir.Space(parent); {
		case err != nil:
			return nil, nil, fmt.Errorf("read Space %s: %w", parent, err)
		case s == nil:
			return names, nil, &ChainError{ReasonParentNotFound, append(names, parent)}
		case len(names) == maxDepth:
			return names, nil, &ChainError{ReasonTooDeep, append(names, parent)}
		}
	}
}
