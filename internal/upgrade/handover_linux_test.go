package upgrade

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/proc"
	"github.com/settle/settle/internal/testbed"
	"github.com/settle/settle/internal/upgrade/driver/job"
)

func TestUpgradeFinishesTheWorkOfTheFirstRelease(t *testing.T) {
	release, checkout := Modules(t)
	const driver = "internal/upgrade/driver"
	require.NoError(t, os.CopyFS(release.Path(driver), os.DirFS(checkout.Path(driver))))
	first, present := release.Build(t, "./"+driver), checkout.Build(t, "./"+driver)

	mirror := t.TempDir()
	ledger := filepath.Join(mirror, "example.com/test/ledger/1.0.0", runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-ledger_v1.0.0")
	checkout.Run(t, "go", "build", "-o", ledger, "./internal/testbed/ledger")

	for engine, cli := range map[string]string{"native": "terraform", "cli": "tofu"} {
		t.Run(engine+" and "+cli, func(t *testing.T) {
			handOver(t, first, present, &world{t: t, modules: t.TempDir(), Job: job.Job{
				Engine: engine, CLI: testbed.Tool(t, cli), Mirrors: []string{mirror, testbed.Mirror(t)},
				Records: t.TempDir(), LoopRecords: t.TempDir(), Ledger: t.TempDir(),
			}})
		})
	}
}

func handOver(t *testing.T, first, present string, w *world) {
	pet := job.Resource{Key: "pet", Type: "random_pet", Parameters: map[string]any{"length": 5}}
	w.Workspaces = map[string]job.Resource{
		"password":  {Type: "random_password", Parameters: map[string]any{"length": 32}},
		"Keys/Main": {Type: "tls_private_key", Parameters: map[string]any{"algorithm": "ED25519"}},
		"quiet":     entry("quiet", ""), "updated": entry("updated", ""), "replaced": entry("known-old", ""), "deleted": entry("deleted", "lingers"),
	}
	w.Groups = map[string][]job.Resource{
		"steady":  {pet, entry("steady", "")},
		"growing": {pet, entry("pruned", "")},
		"doomed":  {entry("doomed-1", ""), entry("doomed-2", "lingers"), entry("doomed-3", "")},
	}
	w.Loops = map[string]string{}
	for _, name := range []string{"applied", "interrupted", "killed", "withdrawn"} {
		w.addToModule(name, fmt.Sprintf(baseModule, name))
	}
	w.letCallsEnd(true)
	made := w.run(first)
	made.requireNoError(t)

	t.Log("the first release is killed, with each of these effects made and not yet answered")
	w.letCallsEnd(false)
	w.addToModule("killed", killsItsCLI)
	require.NotEmpty(t, w.only("killed").run(first)["killed"].Error)
	delete(w.Loops, "killed")
	w.Workspaces["created"], w.Workspaces["unconfirmed"] = entry("known-created", "deaf"), entry("unconfirmed", "deaf")
	w.Workspaces["updated"], w.Workspaces["replaced"], w.Workspaces["deleted"] = entry("updated", "deaf"), entry("known-new", "deaf"), job.Resource{}
	w.Workspaces["updated"].Parameters["value"] = "new"
	w.Groups["growing"], w.Groups["doomed"] = []job.Resource{pet, entry("known-member", "deaf"), entry("later", "")}, nil
	w.addToModule("interrupted", hangs)
	w.killAfter(first, "create known-created", "create unconfirmed", "update updated", "create known-new", "delete deleted",
		"create known-member", "delete doomed-2", "create hanging")
	assert.Equal(t, 7, w.openIntents())
	before := w.effects()

	t.Log("this release takes over")
	w.letCallsEnd(true)
	require.NoError(t, os.RemoveAll(w.Loops["withdrawn"]))
	w.Loops["killed"], w.Loops["withdrawn"] = filepath.Join(w.modules, "killed"), ""
	taken := w.run(present)
	taken.requireNoError(t)
	assert.Equal(t, []string{"terraform_data.fatal"}, taken["killed"].Unconfirmed)
	require.Len(t, taken["unconfirmed"].Unconfirmed, 1, "only a person can say what that create made")
	w.Created = map[string]string{taken["unconfirmed"].Unconfirmed[0]: w.alive()["unconfirmed"][0]}
	delete(w.Loops, "withdrawn")
	delete(w.Groups, "doomed")
	delete(w.Workspaces, "deleted")
	finished := w.run(present)
	finished.requireNoError(t)
	w.Created = nil

	assert.Equal(t, []string{"replaced"}, finished.recreatedSince(made), "only what was asked for")
	for _, name := range []string{"known-created", "known-new", "known-member", "unconfirmed", "hanging", "later"} {
		assert.Len(t, w.alive()[name], 1, name)
	}
	// An import cannot read the argument "fault", so the updates that set it are left out.
	effects := slices.DeleteFunc(w.effects()[len(before):], func(effect string) bool { return strings.HasPrefix(effect, "update ") })
	assert.ElementsMatch(t, []string{"delete known-old", "create later", "delete pruned", "delete doomed-1", "delete withdrawn"}, effects)
	assert.Zero(t, w.openIntents())

	t.Log("then all is quiet")
	before, records := w.effects(), contents(t, w.Records)
	for key, result := range w.run(present) {
		assert.Equal(t, job.Result{Objects: finished[key].Objects}, result, key)
	}
	assert.Equal(t, before, w.effects())
	assert.Equal(t, records, contents(t, w.Records))

	t.Log("the same check notices records that are overlooked")
	blind := *w.only("password", "quiet", "steady", "applied")
	blind.Records, blind.LoopRecords, blind.Ledger = t.TempDir(), t.TempDir(), t.TempDir()
	assert.Equal(t, []string{"applied/entry", "applied/pet", "password", "quiet", "steady/pet", "steady/steady"}, blind.run(present).recreatedSince(made))

	t.Log("and it can all be destroyed")
	maps.DeleteFunc(w.Workspaces, func(_ string, r job.Resource) bool { return r.Type != "ledger_entry" })
	zero(w.Workspaces)
	zero(w.Groups)
	zero(w.Loops)
	w.run(present).requireNoError(t)
	assert.Empty(t, w.alive())
}

func zero[V any](m map[string]V) {
	for key := range m {
		m[key] = *new(V)
	}
}

// entry returns an entry of the ledger. Its ID is its name if that starts with "known".
func entry(name, fault string) job.Resource {
	r := job.Resource{Key: name, Type: "ledger_entry", Parameters: map[string]any{"name": name, "fault": fault}}
	if strings.HasPrefix(name, "known") {
		r.ID = name
	}
	return r
}

const baseModule = `
terraform {
  required_providers {
    ledger = { source = "example.com/test/ledger" }
  }
}
variable "ledger" {}
provider "ledger" { dir = var.ledger }
resource "random_pet" "pet" { length = 5 }
resource "ledger_entry" "entry" { name = %q }
output "pet" { value = random_pet.pet.id }
output "entry" { value = ledger_entry.entry.id }
`

const hangs = `
resource "ledger_entry" "hanging" {
  name  = "hanging"
  fault = "deaf"
}
`

const killsItsCLI = `
resource "terraform_data" "fatal" {
  provisioner "local-exec" {
    command = "test -e '${var.ledger}/go' || kill -KILL $PPID"
  }
}
`

const patience = 5 * time.Minute

// world is a job, and the files that the driver and the ledger leave.
type world struct {
	job.Job
	t       *testing.T
	modules string
}

// only returns the world without its other keys.
func (w *world) only(keys ...string) *world {
	part := *w
	part.Workspaces, part.Groups, part.Loops = pick(w.Workspaces, keys), pick(w.Groups, keys), pick(w.Loops, keys)
	return &part
}

func pick[V any](m map[string]V, keys []string) map[string]V {
	m = maps.Clone(m)
	maps.DeleteFunc(m, func(key string, _ V) bool { return !slices.Contains(keys, key) })
	return m
}

func (w *world) addToModule(name, text string) {
	dir := filepath.Join(w.modules, name)
	require.NoError(w.t, os.MkdirAll(dir, 0o700))
	require.NoError(w.t, os.WriteFile(filepath.Join(dir, fmt.Sprint(len(contents(w.t, dir)), ".tf")), []byte(text), 0o600))
	w.Loops[name] = dir
}

// letCallsEnd decides whether the ledger answers for entries that have a fault.
func (w *world) letCallsEnd(end bool) {
	if path := filepath.Join(w.Ledger, "go"); end {
		require.NoError(w.t, os.WriteFile(path, nil, 0o600))
	} else {
		require.NoError(w.t, os.Remove(path))
	}
}

func (w *world) start(driver string) (*exec.Cmd, *bytes.Buffer) {
	input, err := json.Marshal(w.Job)
	require.NoError(w.t, err)
	cmd, output := exec.CommandContext(w.t.Context(), driver), new(bytes.Buffer)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), output, os.Stderr
	require.NoError(w.t, proc.Start(cmd))
	return cmd, output
}

func (w *world) run(driver string) (r results) {
	cmd, output := w.start(driver)
	require.NoError(w.t, cmd.Wait())
	require.NoError(w.t, json.Unmarshal(output.Bytes(), &r))
	return r
}

func (w *world) killAfter(driver string, effects ...string) {
	cmd, _ := w.start(driver)
	require.EventuallyWithT(w.t, func(ct *assert.CollectT) { assert.Subset(ct, w.effects(), effects) }, patience, 100*time.Millisecond)
	require.NoError(w.t, cmd.Process.Kill())
	require.ErrorContains(w.t, cmd.Wait(), "killed")
}

// log calls f with each create, update and delete that the ledger has made.
func (w *world) log(f func(verb, name, id string)) {
	text, _ := os.ReadFile(filepath.Join(w.Ledger, "log")) // there is none at first
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) > 1 && slices.Contains([]string{"create", "update", "delete"}, words[0]) {
			name, _, _ := strings.Cut(words[1], ".")
			f(words[0], name, words[1])
		}
	}
}

func (w *world) effects() (effects []string) {
	w.log(func(verb, name, _ string) { effects = append(effects, verb+" "+name) })
	return effects
}

// alive returns by name an ID for each create that no delete has followed.
func (w *world) alive() map[string][]string {
	ids := map[string][]string{}
	w.log(func(verb, name, id string) {
		if i := slices.Index(ids[name], id); verb == "create" {
			ids[name] = append(ids[name], id)
		} else if verb == "delete" && i >= 0 {
			ids[name] = slices.Delete(ids[name], i, i+1)
		}
	})
	maps.DeleteFunc(ids, func(_ string, ids []string) bool { return len(ids) == 0 })
	return ids
}

func (w *world) openIntents() (n int) {
	for path, text := range contents(w.t, w.Records) {
		if filepath.Base(path) == "settle.json" && strings.Contains(text, `"intent":`) {
			n++
		}
	}
	return n
}

type results map[string]job.Result

func (r results) requireNoError(t *testing.T) {
	t.Helper()
	for key, result := range r {
		assert.Empty(t, result.Error, key)
	}
	if t.Failed() {
		t.FailNow()
	}
}

// recreatedSince returns the objects that are not those which earlier had under their keys.
func (r results) recreatedSince(earlier results) (objects []string) {
	for key, result := range r {
		for object, identity := range result.Objects {
			if was, ok := earlier[key].Objects[object]; ok && was != identity {
				objects = append(objects, object)
			}
		}
	}
	slices.Sort(objects)
	return objects
}
