package settle_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/settletest"
)

var histories = flag.Int("histories", 12, "how many histories the groups' property test generates")

// node is a member in a generated history. Its object has a name that no other has, and
// refers to its parent's by ID.
type node struct {
	// family stays the same through renames and replacements.
	family, key, name, parent string
	size                      int
	formerKeys                []string
	deletion                  settle.DeletionPolicy
}

// forest is a cloud that enforces dependencies and unique names, and what a group wants of it.
type forest struct {
	t      *testing.T
	random *rand.Rand
	cloud  *settletest.Provider
	dir    *settle.DirStorage
	nodes  []node
	serial int

	mu sync.Mutex
	// allowed has the calls that the gate's last approval covers, as "create FAMILY".
	allowed map[string]bool
	// families has the family of each key that there has been.
	families map[string]string
	// kept has the families whose objects must outlive their membership.
	kept map[string]bool
	made int
}

func newForest(t *testing.T, history int) *forest {
	f := &forest{
		t: t, random: rand.New(rand.NewPCG(*seed, uint64(history))), dir: memory(), families: map[string]string{}, kept: map[string]bool{},
		cloud: settletest.NewProvider(settletest.Type{Name: "cloud_node", Arguments: []string{"family", "name", "parent", "size"}, ForceNew: []string{"name"}}),
	}
	f.cloud.Intercept(f.enforce)
	return f
}

func (f *forest) objects() map[string]object {
	all := map[string]object{}
	for _, id := range f.cloud.IDs("cloud_node") {
		if found := f.cloud.Object("cloud_node", id); found != nil {
			all[id] = found
		}
	}
	return all
}

// enforce comes before each call. A create's arguments show only at the next one.
func (f *forest) enforce(_ context.Context, call settletest.Call) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	objects := f.audit()
	if call.Op == settletest.Create || call.Op == settletest.Read {
		return nil
	}
	family := fmt.Sprint(objects[call.ID]["family"])
	assert.True(f.t, f.allowed[fmt.Sprint(call.Op, " ", family)], "the %s of %s was not approved", call.Op, family)
	if call.Op == settletest.Delete {
		successor := false
		for id, other := range objects {
			assert.NotEqual(f.t, call.ID, other["parent"], "%s is deleted before %s", family, other["family"])
			successor = successor || id != call.ID && other["family"] == family
		}
		assert.True(f.t, successor || !f.kept[family], "%s is protected", family)
	}
	return nil
}

// audit checks the objects, and the creates since it last ran. The lock is held.
func (f *forest) audit() map[string]object {
	calls, objects, names := f.cloud.Changes(), f.objects(), map[any]bool{}
	for _, call := range calls[f.made:] {
		if family := objects[call.ID]["family"]; call.Op == settletest.Create {
			assert.True(f.t, f.allowed[fmt.Sprint("create ", family)], "the create of %s was not approved", family)
		}
	}
	f.made = len(calls)
	for _, o := range objects {
		assert.False(f.t, names[o["name"]], "%s is made twice", o["name"])
		names[o["name"]] = true
	}
	return objects
}

func (f *forest) gate(_ context.Context, plan settle.GroupPlan) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.audit(); f.random.IntN(4) == 0 {
		return errors.New("not now")
	}
	f.allowed = map[string]bool{}
	for _, m := range plan.Members {
		ops := map[settle.Action][]string{
			settle.ActionCreate: {"create"}, settle.ActionUpdate: {"update"}, settle.ActionDelete: {"delete"},
			settle.ActionReplace: {"create", "delete"},
		}[m.Action]
		if m.Leftovers > 0 {
			ops = append(ops, "delete")
		}
		for _, op := range ops {
			f.allowed[op+" "+f.families[m.Key]] = true
		}
	}
	return nil
}

func (f *forest) fresh(prefix string) string {
	f.serial++
	return fmt.Sprint(prefix, f.serial)
}

// edit adds, changes, renames, reorders or removes a few members. Each has its parent
// before it, and one that is to be kept has none, since that would have to stay too.
func (f *forest) edit() {
	for range 1 + f.random.IntN(4) {
		action := f.random.IntN(8)
		if len(f.nodes) < 3 || action == 0 {
			n := node{family: f.fresh("f"), key: f.fresh("k"), name: f.fresh("n")}
			n.deletion = []settle.DeletionPolicy{settle.DeletionOrphan, settle.DeletionRefuse, "", "", "", ""}[f.random.IntN(6)]
			f.kept[n.family], f.nodes = n.deletion != "", append(f.nodes, n)
			continue
		}
		i := f.random.IntN(len(f.nodes))
		switch n := &f.nodes[i]; action {
		case 1:
			n.size++
		case 2, 3:
			n.name = f.fresh("n")
		case 4:
			n.key, n.formerKeys = f.fresh("k"), append(n.formerKeys, n.key)
		case 5:
			f.random.Shuffle(len(f.nodes), func(a, b int) { f.nodes[a], f.nodes[b] = f.nodes[b], f.nodes[a] })
		default:
			if n.deletion != settle.DeletionRefuse {
				f.nodes = slices.Delete(f.nodes, i, i+1)
			}
		}
	}
	for i := range f.nodes {
		n := &f.nodes[i]
		f.families["g/"+n.key] = n.family
		if !slices.ContainsFunc(f.nodes[:i], func(other node) bool { return other.family == n.parent }) {
			if n.parent = ""; i > 0 && n.deletion == "" && f.random.IntN(4) > 0 {
				n.parent = f.nodes[f.random.IntN(i)].family
			}
		}
	}
}

// ensure ensures side by side each run of members that have no parent among themselves.
func (f *forest) ensure(g *settle.Group) error {
	ids := map[string]any{"": nil}
	for rest := f.nodes; len(rest) > 0; {
		var batch []settle.Resource
		for _, n := range rest {
			parent, known := ids[n.parent]
			if !known {
				break
			}
			batch = append(batch, settle.Resource{
				Key: n.key, FormerKeys: n.formerKeys, Type: "cloud_node", Replace: settle.ReplaceCreateFirst, Deletion: n.deletion, FindBy: []string{"name"},
				Parameters: object{"family": n.family, "name": n.name, "parent": parent, "size": n.size},
			})
		}
		made, err := g.EnsureAll(f.t.Context(), f.cloud.Setup(), batch...)
		if err != nil {
			return err
		}
		for i, attributes := range made {
			ids[rest[i].family] = attributes.Get("id")
		}
		rest = rest[len(batch):]
	}
	return g.Provide(f.t.Context(), f.cloud.Setup())
}

// pass runs a process that dies at one of its writes, which may or may not land.
func (f *forest) pass(diesAt int64, ensure func(*settle.Group) error) error {
	lands, dying := f.random.IntN(2) == 0, &spy{DirStorage: f.dir}
	var at atomic.Int64
	dying.around = func(write func() error) error {
		n := at.Add(1)
		if n < diesAt {
			return write()
		} else if n == diesAt && lands {
			_ = write() // the writer never learns how it went
		}
		return errDown
	}
	store := newStore(f.t, dying, settle.WithFinder("cloud_node", func(_ context.Context, request settle.FindRequest) (ids []string, _ error) {
		for id, o := range f.objects() {
			if o["name"] == request.By["name"].String() {
				ids = append(ids, id)
			}
		}
		return ids, nil
	}))
	defer store.Close()
	_, err := store.Converge(f.t.Context(), "g", ensure, settle.WithGroupGate(f.gate))
	time.Sleep(time.Minute) // for a lost create to show, or not
	return err
}

// settle kills pass after pass, at each of the next few writes in turn, until one is whole.
func (f *forest) settle(ensure func(*settle.Group) error) {
	for n := int64(0); !f.t.Failed(); n++ {
		err := f.pass(1+n%4+n/40, ensure)
		if err == nil {
			return
		}
		require.True(f.t, settle.Retryable(err) || strings.Contains(err.Error(), "not now"), "%v", err)
		require.Less(f.t, n, int64(1000), "%v", err)
	}
}

func TestAGroupStaysWithinItsApprovalsProtectionsAndOrderThroughAnyHistory(t *testing.T) {
	t.Parallel()
	for history := range *histories {
		t.Run(fmt.Sprint(history), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newForest(t, history)
				for range 5 {
					f.edit()
					f.settle(f.ensure)
					want, got := map[any]any{}, map[any]any{}
					for _, n := range f.nodes {
						want[n.name] = n.parent
					}
					objects := f.objects()
					for _, o := range objects {
						if _, wanted := want[o["name"]]; wanted || !f.kept[fmt.Sprint(o["family"])] {
							got[o["name"]] = cmp.Or(objects[fmt.Sprint(o["parent"])]["family"], any(""))
						}
					}
					require.Equal(t, want, got)
				}

				// The last edit is cut off anywhere, and then everything is pruned.
				f.edit()
				_ = f.pass(1+f.random.Int64N(12), f.ensure)
				prune := func(g *settle.Group) error { return g.Provide(t.Context(), f.cloud.Setup()) }
				f.settle(func(g *settle.Group) error {
					for _, n := range f.nodes {
						for _, key := range append(n.formerKeys, n.key) {
							if n.deletion == settle.DeletionRefuse {
								require.NoError(t, g.Orphan(t.Context(), key))
							}
						}
					}
					return prune(g)
				})
				if t.Failed() {
					return // the passes have stopped, so what is left has not leaked
				}
				for _, o := range f.objects() {
					assert.True(t, f.kept[fmt.Sprint(o["family"])], "%s has leaked", o["name"])
				}
			})
		})
	}
}
