package space_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/space"
)

func TestAnEventReachesEveryDescendantOnce(t *testing.T) {
	forSeeds(t, 300, func(r *rand.Rand) {
		f := newForest(r)
		tree := f.tree(r)
		for i := range len(f.spaces) + 1 { // the last does not exist
			root := fmt.Sprint("s", i)
			want := []string{root}
			for _, s := range f.spaces {
				if path, _ := f.walk(s.Name, false); s.Name != root && slices.Contains(path, root) {
					want = append(want, s.Name)
				}
			}
			got, err := space.Subtree(tree, root)
			require.NoError(t, err)
			require.ElementsMatch(t, want, got)
		}
		for _, s := range f.spaces {
			require.Equal(t, s.Spec.TierName == "gold", slices.Contains(tree.OnTier("gold"), s.Name))
		}
	})
}

func TestGrantsAndBrokenChainsMatchTheModelInAnyOrder(t *testing.T) {
	seen := map[string]int{}
	forSeeds(t, 500, func(r *rand.Rand) {
		f := newForest(r)
		spaces, bindings := shuffled(r, f.spaces), shuffled(r, f.bindings)
		untouched := forest{slices.Clone(spaces), slices.Clone(bindings)}
		tree := space.NewTree(spaces, bindings)
		for _, s := range f.spaces {
			got, err := space.Resolve(tree, &s)
			path, reason := f.walk(s.Name, true)
			seen[reason]++
			if reason == "" {
				require.NoError(t, err)
				require.Equal(t, f.grants(path), orNil(got))
				continue
			}
			if reason == space.ReasonParentCycle {
				// The second half of the walk is on the cycle.
				path, _ = f.walk(slices.Min(path[len(path)/2:]), true)
				path = path[:slices.Index(path[1:], path[0])+2]
			}
			require.Equal(t, &space.ChainError{Reason: reason, Path: path}, err)
			require.Empty(t, got)
		}
		require.Equal(t, untouched, forest{spaces, bindings})
	})
	for _, reason := range []string{"", space.ReasonParentCycle, space.ReasonParentNotFound} {
		assert.Greater(t, seen[reason], 100, "Spaces with reason %q", reason)
	}
}

func TestABrokenChainAddsNoGrantAndStillRevokes(t *testing.T) {
	var overrides int
	forSeeds(t, 500, func(r *rand.Rand) {
		f := newForest(r)
		s := &f.spaces[r.IntN(len(f.spaces))]
		path, reason := f.walk(s.Name, true)
		if reason != "" {
			return
		}
		s.Status.Grants = f.grants(path)
		recorded := slices.Clone(s.Status.Grants)

		path = path[:1+r.IntN(len(path))]
		last := f.find(path[len(path)-1])
		last.Spec.ParentSpace, last.Spec.DisableInheritance = pick(r, "typo", pick(r, path...)), false
		f.bindings = append(shuffled(r, f.bindings)[:len(f.bindings)*2/3],
			bind(s.Name, "stranger", "admin"), bind(pick(r, path...), pick(r, users...), pick(r, roles...)))
		got, err := space.Resolve(f.tree(r), s)

		require.ErrorAs(t, err, new(*space.ChainError))
		require.Equal(t, recorded, s.Status.Grants)
		var want []space.Grant
		for _, g := range recorded {
			switch {
			case !f.isBound(g):
			case slices.ContainsFunc(f.grants(path), func(n space.Grant) bool { return n.Username == g.Username && n.Space != g.Space }):
				overrides++
			default:
				want = append(want, g)
			}
		}
		require.Equal(t, want, orNil(got))
	})
	assert.Positive(t, overrides, "no nearer binding overrode a recorded grant")
}

func TestANearerBindingKeepsAUserOutWhileTheChainIsBroken(t *testing.T) {
	spaces := []space.Space{newSpace("org", "typo"), newSpace("team", "org"), newSpace("app", "team")}
	ada, kim := space.Grant{Username: "ada", SpaceRole: "admin", Space: "org"}, space.Grant{Username: "kim", SpaceRole: "admin", Space: "org"}
	app := &spaces[2]
	app.Status.Grants = []space.Grant{ada, kim}
	tree := space.NewTree(spaces, []space.SpaceBinding{bind("org", "ada", "admin"), bind("org", "kim", "admin"), bind("team", "ada", "none")})

	got, err := space.Resolve(tree, app)
	require.ErrorAs(t, err, new(*space.ChainError))
	assert.Equal(t, []space.Grant{kim}, got)
}

var errLookup = errors.New("lookup failed")

// spy records the names that are looked up, and can fail one lookup, which then
// returns half of its answer.
type spy struct {
	space.Directory
	names  []string
	failAt int // from 1
}

func (s *spy) look(name string) error {
	if s.names = append(s.names, name); len(s.names) == s.failAt {
		return errLookup
	}
	return nil
}

func (s *spy) Space(name string) (*space.Space, error) {
	if err := s.look(name); err != nil {
		return nil, err
	}
	return s.Directory.Space(name)
}

func (s *spy) Children(name string) ([]string, error) {
	if err := s.look(name); err != nil {
		return nil, err
	}
	return s.Directory.Children(name)
}

func (s *spy) Bindings(name string) ([]space.SpaceBinding, error) {
	bindings, _ := s.Directory.Bindings(name)
	if err := s.look(name); err != nil {
		return bindings[:len(bindings)/2], err
	}
	return bindings, nil
}

func TestAFailedReadIsNeverTakenForAnAnswer(t *testing.T) {
	forSeeds(t, 300, func(r *rand.Rand) {
		f := newForest(r)
		s := pick(r, f.spaces...)
		s.Status.Grants = f.grants([]string{s.Name, "s0"})
		whole := &spy{Directory: f.tree(r)}
		_, _ = space.Resolve(whole, &s)
		for i := range whole.names {
			got, err := space.Resolve(&spy{Directory: whole.Directory, failAt: i + 1}, &s)
			require.ErrorIs(t, err, errLookup)
			require.NotErrorAs(t, err, new(*space.ChainError))
			require.Nil(t, got)
		}
	})
}

func TestSubtreeReturnsWhatItFoundDespiteAFailedList(t *testing.T) {
	tree := space.NewTree([]space.Space{newSpace("a", "org"), newSpace("b", "org"), newSpace("a1", "a"), newSpace("b1", "b")}, nil)
	got, err := space.Subtree(&spy{Directory: tree, failAt: 2}, "org")
	assert.ErrorIs(t, err, errLookup)
	assert.Equal(t, []string{"org", "a", "b", "b1"}, got)
}

func TestAChainMayBeExactlyMaxDepthDeep(t *testing.T) {
	spaces := []space.Space{newSpace("s0", "")}
	const maxDepth = 100
	for i := range maxDepth {
		spaces = append(spaces, newSpace(fmt.Sprint("s", i+1), fmt.Sprint("s", i)))
	}
	tree := space.NewTree(spaces, []space.SpaceBinding{bind("s0", "ada", "admin")})

	grants, err := space.Resolve(tree, &spaces[maxDepth-1])
	require.NoError(t, err)
	assert.Equal(t, []space.Grant{{Username: "ada", SpaceRole: "admin", Space: "s0"}}, grants)

	_, err = space.Resolve(tree, &spaces[maxDepth])
	var broken *space.ChainError
	require.ErrorAs(t, err, &broken)
	assert.Equal(t, space.ReasonTooDeep, broken.Reason)
}

func TestAnExplanationAccountsForEveryBindingOnTheChain(t *testing.T) {
	forSeeds(t, 300, func(r *rand.Rand) {
		f := newForest(r)
		s, user := pick(r, f.spaces...), pick(r, users...)
		got, err := space.Explain(f.tree(r), &s, baseTier(), user)
		require.NoError(t, err)

		path, reason := f.walk(s.Name, true)
		if reason != "" {
			require.Equal(t, reason, got.Broken.Reason)
			require.Contains(t, got.String(), got.Broken.Error())
			return
		}
		require.Equal(t, path, got.Chain)
		require.Equal(t, f.find(path[len(path)-1]).Spec.ParentSpace != "", got.InheritanceDisabled)
		var granted, unknown, overridden []space.Grant
		for _, name := range path {
			for _, role := range roles {
				switch g := (space.Grant{Username: user, SpaceRole: role, Space: name}); {
				case !f.isBound(g):
				case !slices.Contains(f.grants(path), g):
					overridden = append(overridden, g)
				case role == "owner":
					unknown = append(unknown, g)
				default:
					granted = append(granted, g)
				}
			}
		}
		require.ElementsMatch(t, granted, got.Granted)
		require.ElementsMatch(t, unknown, got.Unknown)
		require.ElementsMatch(t, overridden, got.Overridden)
	})
}

// wideForest has n Spaces in one tree, each with ten children and two users.
func wideForest(n int) forest {
	var f forest
	for i := range n {
		s := newSpace(fmt.Sprint("s", i), "")
		if i > 0 {
			s.Spec.ParentSpace = fmt.Sprint("s", (i-1)/10)
		}
		f.spaces = append(f.spaces, s)
		f.bindings = append(f.bindings, bind(s.Name, fmt.Sprint("lead", i), "admin"), bind(s.Name, fmt.Sprint("guest", i), "viewer"))
	}
	return f
}

// bindingEvent does the reads that follow a change to a binding on a Space.
func bindingEvent(t testing.TB, dir space.Directory, name string) {
	affected, err := space.Subtree(dir, name)
	require.NoError(t, err)
	for _, name := range affected {
		s, _ := dir.Space(name)
		_, err := space.Resolve(dir, s)
		require.NoError(t, err)
	}
}

func TestABindingEventReadsOnlyItsSubtreeAndAncestors(t *testing.T) {
	f := wideForest(10_000)
	dir := &spy{Directory: space.NewTree(f.spaces, f.bindings)}
	bindingEvent(t, dir, "s200")

	want := []string{"s0", "s1", "s19", "s200"}
	for i := 2001; i <= 2010; i++ {
		want = append(want, fmt.Sprint("s", i))
	}
	assert.ElementsMatch(t, want, slices.Compact(slices.Sorted(slices.Values(dir.names))))
}

// BenchmarkResolve indexes every Space and resolves it to its set. The time for
// each grant of output should not grow with the number of Spaces.
func BenchmarkResolve(b *testing.B) {
	for _, n := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			f, tier, output := wideForest(n), baseTier(), 0
			for b.Loop() {
				tree := space.NewTree(f.spaces, f.bindings)
				for i := range f.spaces {
					grants, _ := space.Resolve(tree, &f.spaces[i])
					for _, role := range space.NewNSTemplateSetSpec(&f.spaces[i], grants, tier).SpaceRoles {
						output += len(role.Usernames)
					}
				}
			}
			b.ReportMetric(float64(output/b.N), "grants/op")
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(output), "ns/grant")
		})
	}
}

// BenchmarkBindingEvent changes a binding on a Space that has ten descendants,
// however many Spaces there are.
func BenchmarkBindingEvent(b *testing.B) {
	for _, n := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			f := wideForest(n)
			f.spaces = append(f.spaces, newSpace("team", "s1"))
			for i := range 10 {
				f.spaces = append(f.spaces, newSpace(fmt.Sprint("app", i), "team"))
			}
			dir := &spy{Directory: space.NewTree(f.spaces, f.bindings)}
			for b.Loop() {
				dir.names = dir.names[:0]
				bindingEvent(b, dir, "team")
			}
			b.ReportMetric(float64(len(dir.names)), "lookups/op")
		})
	}
}
