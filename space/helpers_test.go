package space_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/space"
)

// forSeeds checks a property for each of a fixed range of seeds, and stops at
// the first that fails.
func forSeeds(t *testing.T, seeds uint64, property func(r *rand.Rand)) {
	t.Helper()
	var seed uint64
	defer func() {
		if t.Failed() {
			t.Logf("with seed %d", seed)
		}
	}()
	for ; seed < seeds; seed++ {
		if property(rand.New(rand.NewPCG(seed, 0))); t.Failed() {
			return
		}
	}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func shuffled[T any](r *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	r.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func newSpace(name, parent string) space.Space {
	return space.Space{ObjectMeta: metav1.ObjectMeta{Name: name, UID: "uid"}, Spec: space.SpaceSpec{TierName: "base", ParentSpace: parent}}
}

func bind(spaceName, user, role string) space.SpaceBinding {
	return space.SpaceBinding{Spec: space.SpaceBindingSpec{Space: spaceName, MasterUserRecord: user, SpaceRole: role}}
}

func baseTier() *space.NSTemplateTier {
	return &space.NSTemplateTier{
		ObjectMeta: metav1.ObjectMeta{Name: "base"},
		Spec: space.NSTemplateTierSpec{
			Namespaces: []space.TemplateRef{{TemplateRef: "base-dev-1"}},
			SpaceRoles: map[string]space.TemplateRef{"admin": {TemplateRef: "base-admin-1"}, "viewer": {TemplateRef: "base-viewer-1"}},
		},
	}
}

// Both are sorted. The base tier lacks the role "owner".
var (
	users = []string{"Ada", "ada", "kim", "lin"}
	roles = []string{"admin", "owner", "viewer"}
)

// forest is any graph of parents, and a naive model of it.
type forest struct {
	spaces   []space.Space
	bindings []space.SpaceBinding
}

func newForest(r *rand.Rand) forest {
	var f forest
	n := 1 + r.IntN(12)
	name := func(i int) string { return fmt.Sprint("s", i) }
	for i := range n {
		// Mostly a tree; now and then a root, or any name, which makes cycles
		// and missing parents.
		s := newSpace(name(i), pick(r, "", name(r.IntN(n+1)), name(r.IntN(i+1)-1), name(r.IntN(i+1)/2), name(i-1)))
		if i == 0 && r.IntN(4) > 0 {
			s.Spec.ParentSpace = ""
		}
		s.Spec.DisableInheritance = r.IntN(8) == 0
		s.Spec.TierName = pick(r, "base", "gold")
		f.spaces = append(f.spaces, s)
	}
	for range r.IntN(3 * n) {
		b := bind(name(r.IntN(n+1)), pick(r, users...), pick(r, roles...))
		if r.IntN(8) == 0 {
			b.DeletionTimestamp = &metav1.Time{}
		}
		f.bindings = append(f.bindings, b)
	}
	return f
}

func (f forest) tree(r *rand.Rand) *space.Tree {
	return space.NewTree(shuffled(r, f.spaces), shuffled(r, f.bindings))
}

func (f forest) find(name string) *space.Space {
	if i := slices.IndexFunc(f.spaces, func(s space.Space) bool { return s.Name == name }); i >= 0 {
		return &f.spaces[i]
	}
	return nil
}

// walk follows parents blindly, for more steps than there are Spaces.
func (f forest) walk(name string, inherit bool) (path []string, broken string) {
	for range 2*len(f.spaces) + 1 {
		path = append(path, name)
		s := f.find(name)
		if s == nil {
			return path, space.ReasonParentNotFound
		}
		if name = s.Spec.ParentSpace; name == "" || inherit && s.Spec.DisableInheritance {
			return path, ""
		}
	}
	return path, space.ReasonParentCycle
}

func (f forest) isBound(g space.Grant) bool {
	return slices.ContainsFunc(f.bindings, func(b space.SpaceBinding) bool {
		return b.DeletionTimestamp == nil && b.Spec == bind(g.Space, g.Username, g.SpaceRole).Spec
	})
}

func (f forest) grants(path []string) (grants []space.Grant) {
	for _, user := range users {
		before := len(grants)
		for i := 0; i < len(path) && len(grants) == before; i++ {
			for _, role := range roles {
				if g := (space.Grant{Username: user, SpaceRole: role, Space: path[i]}); f.isBound(g) {
					grants = append(grants, g)
				}
			}
		}
	}
	return grants
}

// orNil lets an empty slice equal a nil one.
func orNil[T any](items []T) []T {
	if len(items) == 0 {
		return nil
	}
	return items
}
