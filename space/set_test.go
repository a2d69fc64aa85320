package space_test

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/space"
)

func randomTier(r *rand.Rand) *space.NSTemplateTier {
	tier := &space.NSTemplateTier{Spec: space.NSTemplateTierSpec{SpaceRoles: map[string]space.TemplateRef{}}}
	ref := func() space.TemplateRef { return space.TemplateRef{TemplateRef: pick(r, "a", "b")} }
	for range r.IntN(3) {
		tier.Spec.Namespaces = append(tier.Spec.Namespaces, ref())
	}
	tier.Spec.ClusterResources = pick(r, nil, new(ref()))
	for _, role := range shuffled(r, roles)[:r.IntN(4)] {
		tier.Spec.SpaceRoles[role] = ref()
	}
	for _, name := range shuffled(r, []string{"a", "b"})[:r.IntN(3)] {
		tier.Spec.Parameters = append(tier.Spec.Parameters, space.Parameter{Name: name, Value: pick(r, "", `","b":"`)})
	}
	return tier
}

func randomGrants(r *rand.Rand) (grants []space.Grant) {
	for range r.IntN(10) {
		grants = append(grants, space.Grant{Username: pick(r, users...), SpaceRole: pick(r, roles...), Space: pick(r, "org", "team")})
	}
	return grants
}

// modelRoles lists, in order, each role and user for which template gives a name.
func modelRoles(grants []space.Grant, template func(role, user string) string) (list []space.RoleUsers) {
	for _, role := range roles {
		entry := space.RoleUsers{Role: role}
		for _, user := range users {
			granted := slices.ContainsFunc(grants, func(g space.Grant) bool { return g.SpaceRole == role && g.Username == user })
			if ref := template(role, user); granted && ref != "" {
				entry.TemplateRef, entry.Usernames = ref, append(entry.Usernames, user)
			}
		}
		if entry.Usernames != nil {
			list = append(list, entry)
		}
	}
	return list
}

func TestASetHasTheTiersContentAndItsRolesUsers(t *testing.T) {
	forSeeds(t, 300, func(r *rand.Rand) {
		s, tier, grants := newSpace("team", ""), randomTier(r), randomGrants(r)
		s.Annotations = map[string]string{space.AnnotationFeature: "gpu", "other": "x"}
		tierBefore, grantsBefore := tier.DeepCopy(), slices.Clone(grants)

		set := space.NewNSTemplateSet("member", &s, grants, tier)

		require.Equal(t, "member/team", set.Namespace+"/"+set.Name)
		require.Equal(t, map[string]string{space.AnnotationOwner: "uid", space.AnnotationFeature: "gpu"}, set.Annotations)
		require.Equal(t, space.NSTemplateSetSpec{
			TierName: "base", Namespaces: tier.Spec.Namespaces, ClusterResources: tier.Spec.ClusterResources, Parameters: tier.Spec.Parameters,
			SpaceRoles: modelRoles(grants, func(role, _ string) string { return tier.Spec.SpaceRoles[role].TemplateRef }),
		}, set.Spec)
		clear(set.Spec.Namespaces)
		clear(set.Spec.Parameters)
		require.Equal(t, tierBefore, tier)
		require.Equal(t, grantsBefore, grants)
	})
}

func TestAccessChangesWhateverBecameOfTheTier(t *testing.T) {
	forSeeds(t, 500, func(r *rand.Rand) {
		s := newSpace("team", "")
		set := space.NewNSTemplateSet("member", &s, randomGrants(r), randomTier(r))
		before, grants, tier := set.DeepCopy(), randomGrants(r), pick(r, nil, randomTier(r))

		want := set.DeepCopy()
		want.Spec.SpaceRoles = modelRoles(grants, func(role, user string) string {
			offered := tier == nil || tier.Spec.SpaceRoles[role].TemplateRef != ""
			for _, was := range set.Spec.SpaceRoles {
				if was.Role == role && (offered || slices.Contains(was.Usernames, user)) {
					return was.TemplateRef
				}
			}
			if tier == nil {
				return ""
			}
			return tier.Spec.SpaceRoles[role].TemplateRef
		})
		require.Equal(t, want, space.UpdateAccess(set, &s, grants, tier))
		require.Equal(t, before, set)
	})
}

func TestTheHashIsTheSameInEveryRelease(t *testing.T) {
	assert.Equal(t, "1ce45d425218d2b0e6c8b1ced09ad10d", space.TierHash(baseTier()))
}

func TestTheHashChangesExactlyWhenTheContentDoes(t *testing.T) {
	content := func(tier *space.NSTemplateTier) map[[3]string]int {
		facts := map[[3]string]int{}
		for _, ref := range tier.Spec.Namespaces {
			facts[[3]string{"namespace", ref.TemplateRef}]++
		}
		if ref := tier.Spec.ClusterResources; ref != nil {
			facts[[3]string{"cluster", ref.TemplateRef}]++
		}
		for role, ref := range tier.Spec.SpaceRoles {
			facts[[3]string{"role", role, ref.TemplateRef}]++
		}
		for _, p := range tier.Spec.Parameters {
			facts[[3]string{"parameter", p.Name, p.Value}]++
		}
		return facts
	}
	var reordered int
	forSeeds(t, 2000, func(r *rand.Rand) {
		a, other := randomTier(r), randomTier(r).Spec
		b := a.DeepCopy()
		b.Name, b.Spec.Namespaces, b.Spec.Parameters = "renamed", shuffled(r, a.Spec.Namespaces), shuffled(r, a.Spec.Parameters)
		pick(r,
			func() { b.Spec.Namespaces = other.Namespaces },
			func() { b.Spec.ClusterResources = other.ClusterResources },
			func() { b.Spec.SpaceRoles = other.SpaceRoles },
			func() { b.Spec.Parameters = other.Parameters },
		)()
		same := maps.Equal(content(a), content(b))
		if same && !reflect.DeepEqual(a.Spec, b.Spec) {
			reordered++
		}
		require.Equal(t, same, space.TierHash(a) == space.TierHash(b))
	})
	assert.Greater(t, reordered, 20)
}
