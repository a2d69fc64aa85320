package snapshot

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/cli"
)

const resource = `resource "terraform_data" "a" {}` + "\n"

// files maps names to contents. A content that starts with "-> " is a link.
type files map[string]string

// request writes f to a new directory, and asks for the module "app" in it.
func (f files) request(t *testing.T) Request {
	t.Helper()
	dir := t.TempDir()
	for name, content := range f {
		name = filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			require.NoError(t, os.Symlink(target, name))
		} else {
			require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
		}
	}
	return Request{Dir: filepath.Join(dir, "app"), Root: "top/app", Flavor: cli.Terraform}
}

func take(t *testing.T, r Request) *Snapshot {
	t.Helper()
	s, err := Take(r)
	require.NoError(t, err)
	return s
}

func TestTakeFindsWhatTheModuleNeedsAndNoMore(t *testing.T) {
	r := files{
		"app/main.tf": `
module "a" { source = "../a" }
module "remote" { source = "acme/thing/cloud" }
locals {
  scripts  = fileset("../scripts", "*")
  policies = fileset(path.module, "../policies/v*/*.json")
  optional = fileexists("${path.module}/../absent")
  written  = "${path.module}/../unrelated"
}`,
		"app/data/deep/x": "", "app/loop": "-> .", "app/dangling": "-> nowhere",
		"app/.git/HEAD": "", "app/.terraform/x": "", "app/terraform.tfstate": "", "app/terraform.tfstate.backup": "",
		"app/.#main.tf": "-> user@host", "app/main.tf~": "", "app/.main.tf.swp": "", "app/state/app/record.json": "",
		"a":                   "-> vendor/a",
		"vendor/a/main.tf":    `module "b" { source = "../b" }`,
		"vendor/b/b.tf.json":  `{"module": {"c": {"source": "./c"}}}`,
		"vendor/b/c/main.tf":  `locals { t = templatefile("${path.module}/../../t.tpl", {}) }`,
		"vendor/t.tpl":        "",
		"scripts/run.sh":      "",
		"policies/v1/a.json":  "",
		"included/extra.yaml": "",
		"unrelated/main.tf":   "",
	}.request(t)
	r.Include, r.Exclude = []string{"../included"}, filepath.Join(r.Dir, "state")

	assert.Equal(t, []string{
		"top/a/main.tf", "top/app/data/deep/x", "top/app/main.tf", "top/b/b.tf.json", "top/b/c/main.tf",
		"top/included/extra.yaml", "top/policies/v1/a.json", "top/scripts/run.sh", "top/t.tpl",
	}, slices.Sorted(maps.Keys(take(t, r).Files)))
}

func TestTakeNamesTheCause(t *testing.T) {
	module := func(source string) string { return `module "m" { source = "` + source + `" }` }
	for cause, f := range map[string]files{
		"read the module":                 {},
		"has no .tf or .tf.json file":     {"app/MAIN.TF": resource},
		"is empty":                        {"app/main.tf": "# nothing\n"},
		"main.tf:1,":                      {"app/main.tf": "resource {"},
		"main.tf is not UTF-8":            {"app/main.tf": "# caf\xe9"},
		"follow the link":                 {"app/main.tf": resource, "app/more.tf": "-> nowhere"},
		`read module "m"`:                 {"app/main.tf": module("./absent")},
		"leads too far above":             {"app/main.tf": module("../../../x")},
		"nested deeper than 1000":         {"app/main.tf": "locals { a = " + strings.Repeat("[", 1<<20)},
		"modules are nested deeper":       {"app/main.tf": module("./again"), "app/again": "-> ."},
		"must be a plain string":          {"app/main.tf": "terraform {\n backend \"local\" { path = var.p }\n}"},
		"Attribute redefined":             {"app/main.tf": resource, "app/terraform.tfvars": "a = 1\na = 2"},
		"Variables not allowed":           {"app/main.tf": resource, "app/terraform.tfvars": "a = word"},
		"keyword; A string needs quotes.": {"app/main.tf": resource, "app/terraform.tfvars.json": `{"a": hunter}`},
		"../b means both": {
			"app/main.tf": `module "a" { source = "../a" }` + "\n" + module("../b"),
			"a":           "-> vendor/a", "vendor/a/main.tf": module("../b"), "vendor/b/main.tf": resource, "b/main.tf": resource,
		},
	} {
		_, err := Take(f.request(t))
		if assert.ErrorContains(t, err, cause, cause) {
			assert.NotContains(t, err.Error(), "hunter")
		}
	}
}

func TestTakeRefusesAHugeFileWithoutReadingIt(t *testing.T) {
	r := files{"app/main.tf": resource, "app/image": ""}.request(t)
	require.NoError(t, os.Truncate(filepath.Join(r.Dir, "image"), maxBytes+1))
	_, err := Take(r)
	assert.ErrorContains(t, err, "larger than 512 MiB")
}

func TestRequirementsChangeOnlyWithWhatInitNeeds(t *testing.T) {
	const base = resource + `module "m" {
  source  = "acme/thing/cloud"
  version = "1"
  size    = 1
}
`
	requirements := func(f files) string { return take(t, f.request(t)).Requirements }
	before := requirements(files{"app/main.tf": base})
	for name, c := range map[string]struct {
		files   files
		changes bool
	}{
		"an argument":      {files{"app/main.tf": strings.Replace(base, "size    = 1", "size = 2", 1)}, false},
		"a resource":       {files{"app/main.tf": base, "app/b.tf": `resource "terraform_data" "b" {}`}, false},
		"a file's name":    {files{"app/other.tf": base}, false},
		"a module version": {files{"app/main.tf": strings.Replace(base, `"1"`, `"2"`, 1)}, true},
		"a module's name":  {files{"app/main.tf": strings.Replace(base, `"m"`, `"n"`, 1)}, true},
		"a provider":       {files{"app/main.tf": base + `data "local_file" "f" {}`}, true},
		"a backend":        {files{"app/main.tf": base, "app/b.tf.json": `{"terraform": {"backend": {"pg": {}}}}`}, true},
		"a lock file":      {files{"app/main.tf": base, "app/" + lockFile: "# pinned"}, true},
	} {
		assert.Equal(t, c.changes, requirements(c.files) != before, name)
	}
}

func TestBackendIsTheOneThatTheCLIWouldUse(t *testing.T) {
	backend := func(name string) string { return "terraform {\n  backend \"" + name + "\" {}\n}\n" }
	for _, c := range []struct {
		files  files
		flavor cli.Flavor
		want   string
	}{
		{files{"app/a_override.tf": backend("pg"), "app/b.tf": backend("http")}, cli.Terraform, "pg"},
		{files{"app/a.tf": backend("http"), "app/a.tofu": resource}, cli.OpenTofu, "local"},
		{files{"app/a.tf": resource, "app/b.tofu": backend("pg")}, cli.OpenTofu, "pg"},
		{files{"app/a.tf": resource, "app/b.tofu": backend("pg")}, cli.Terraform, "local"},
		{files{"app/a.tf": "terraform {\n  cloud {}\n}"}, cli.Terraform, "cloud"},
		{files{"app/a.tf": `module "m" { source = "./m" }`, "app/m/a.tf": backend("pg")}, cli.Terraform, "local"},
	} {
		r := c.files.request(t)
		r.Flavor = c.flavor
		s := take(t, r)
		assert.Equal(t, c.want, s.Backend, c.files)
		assert.Equal(t, c.want == "local", s.StatePath != "", c.files)
	}
}

func TestSecretsAreTheStringsOfSensitiveVariables(t *testing.T) {
	r := files{
		"app/main.tf": `
variable "open" { default = "public" }
variable "a" {
  sensitive = true
  default   = "by default"
}
variable "b" { ephemeral = true }`,
		"app/terraform.tfvars": `a = { keys = ["nested", 1, null] }`,
	}.request(t)
	r.Variables = map[string]json.RawMessage{"b": []byte(`"passed"`), "open": []byte(`"public"`)}

	assert.Equal(t, []string{"by default", "nested", "passed"}, take(t, r).Secrets)
}

func TestSyncTouchesOnlyWhatIsItsOwn(t *testing.T) {
	work := t.TempDir()
	sync := func(f files) files {
		require.NoError(t, take(t, f.request(t)).Sync(work))
		got := files{}
		top := os.DirFS(filepath.Join(work, "top"))
		require.NoError(t, fs.WalkDir(top, ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				data, err := fs.ReadFile(top, name)
				got[name] = string(data)
				return err
			}
			return err
		}))
		return got
	}
	scribble := func(name string) {
		require.NoError(t, os.WriteFile(filepath.Join(work, "top", name), []byte("scribble"), 0o600))
	}

	first := files{"app/main.tf": resource, "app/old.tf": "", "app/out": "stale", "app/x/y": "", "app/z": ""}
	assert.Equal(t, first, sync(first))

	scribble("app/main.tf")
	scribble("app/out")
	scribble("app/generated")
	assert.Equal(t,
		files{"app/main.tf": resource, "app/out": "scribble", "app/generated": "scribble", "app/x": "file", "app/z/y": "directory"},
		sync(files{"app/main.tf": resource, "app/out": "stale", "app/x": "file", "app/z/y": "directory"}))
}

func TestSyncThatFailsHalfWayLeavesNothingForGood(t *testing.T) {
	work := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(work, "top/app/in-the-way/x"), 0o700))
	many := files{"app/main.tf": resource, "app/in-the-way": ""}
	for _, name := range strings.Split("abcdefghijklmnopqrstuvwxyz", "") {
		many["app/"+name+".tf"] = ""
	}
	require.Error(t, take(t, many.request(t)).Sync(work))

	require.NoError(t, take(t, files{"app/main.tf": resource}.request(t)).Sync(work))

	left, err := filepath.Glob(filepath.Join(work, "top/app/*.tf"))
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(work, "top/app/main.tf")}, left)
}

func TestPruneKeepsOnlyWhatInitSelected(t *testing.T) {
	const provider = ".terraform/providers/example.com/acme/thing/"
	dir := files{
		"app/" + lockFile:                         `provider "example.com/acme/thing" { version = "2.0.0" }`,
		"app/" + provider + "1.0.0/os_arch":       "-> ../../../../../../../mirror",
		"app/" + provider + "2.0.0/os_arch/thing": "",
		"app/mirror/thing":                        "",
		"app/.terraform/modules/modules.json":     "",
		"app/.terraform/modules/net.vpc/main.tf":  "",
		"app/.terraform/modules/dropped/main.tf":  "",
	}.request(t).Dir

	require.NoError(t, (&Snapshot{Root: "app", RemoteCalls: []string{"vpc"}}).Prune(filepath.Dir(dir)))

	for name, want := range map[string]bool{
		provider + "1.0.0": false, provider + "2.0.0/os_arch/thing": true, "mirror/thing": true,
		".terraform/modules/dropped": false, ".terraform/modules/net.vpc/main.tf": true, ".terraform/modules/modules.json": true,
	} {
		_, err := os.Lstat(filepath.Join(dir, name))
		assert.Equal(t, want, err == nil, name)
	}
}
