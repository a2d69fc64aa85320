package loop_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/testbed"
	"github.com/settle/settle/loop"
)

// writeApp writes a module with a child, a sibling, a template and variables.
func writeApp(s *site, settings string) loop.Configuration {
	s.write("src/app/main.tf", settings+`
variable "dir" { type = string }
variable "greeting" { type = string }
variable "label" { default = "first" }

resource "terraform_data" "key" {}
resource "terraform_data" "where" { input = [var.label, abspath(path.module)] }
module "child" {
  source = "./child"
  text   = templatefile("${path.module}/greeting.tpl", { greeting = var.greeting })
}
module "page" {
  source = "../modules/page"
  file   = "${var.dir}/page"
  text   = module.child.text
}
output "page" { value = module.child.text }
output "key" {
  value     = terraform_data.key.id
  sensitive = true
}`)
	s.write("src/app/greeting.tpl", "${greeting}, world")
	s.write("src/app/child/main.tf", `
variable "text" {}
resource "terraform_data" "text" { input = upper(var.text) }
output "text" { value = terraform_data.text.input }`)
	s.write("src/modules/page/main.tf", `
variable "file" {}
variable "text" {}
resource "local_file" "page" {
  filename = var.file
  content  = var.text
}`)
	s.write("src/app.tfvars", `greeting = "hello"`)
	return loop.Configuration{VarFiles: []string{s.path("src/app.tfvars")}, Env: map[string]string{"TF_VAR_dir": s.path("out")}}
}

// wholeLife applies, checks, repairs, edits and destroys that module.
func wholeLife(t *testing.T, s *site, settings string, whileApplied func()) {
	c := writeApp(s, settings)
	source, runner := s.files("src"), s.runner(c)

	created := s.expect(loop.OutcomeApplied, runner.Reconcile)
	assert.Equal(t, [3]int{4, 0, 0}, [3]int{created.Add, created.Change, created.Destroy})
	assert.Equal(t, "HELLO, WORLD", s.read("out/page"))
	assert.JSONEq(t, `"HELLO, WORLD"`, string(created.Outputs["page"].Value))
	assert.True(t, created.Outputs["key"].Sensitive)
	assert.Regexp(t, `^"[0-9a-f-]{36}"$`, string(created.Outputs["key"].Value))
	assert.Empty(t, created.Warnings)
	whileApplied()

	// A new runner stands for a restart.
	ran := s.commands(func() {
		assert.Equal(t, created.Outputs, s.expect(loop.OutcomeUnchanged, s.runner(c).Reconcile).Outputs)
	})
	assert.Equal(t, map[string]float64{"plan": 1}, ran)

	s.write("out/page", "defaced")
	repaired := s.expect(loop.OutcomeApplied, runner.Reconcile)
	require.Len(t, repaired.Drift, 1)
	assert.Equal(t, "module.page.local_file.page", repaired.Drift[0].Address)
	assert.Equal(t, "HELLO, WORLD", s.read("out/page"))
	assert.Equal(t, source, s.files("src"), "the source is never written to")

	s.write("src/app/main.tf", strings.Replace(s.read("src/app/main.tf"), "first", "second", 1))
	ran = s.commands(func() {
		edited := s.expect(loop.OutcomeApplied, runner.Reconcile)
		assert.Equal(t, []loop.Change{{Address: "terraform_data.where", Action: loop.ActionUpdate}}, edited.Changes)
		assert.Empty(t, edited.Drift)
		assert.Equal(t, created.Outputs["key"], edited.Outputs["key"])
	})
	assert.NotContains(t, ran, "init")

	s.remove("src")
	assert.ErrorIs(t, s.expect(loop.OutcomeFailed, runner.Reconcile).Err, os.ErrNotExist)
	assert.FileExists(t, s.path("out/page"))
	assert.Equal(t, 4, s.expect(loop.OutcomeDestroyed, s.app().Destroy).Destroy)
	assert.NoFileExists(t, s.path("out/page"))
	assert.NoDirExists(t, s.path("state/app"))
	assert.Zero(t, s.expect(loop.OutcomeDestroyed, s.app().Destroy).Destroy)
}

func TestModuleIsKeptAppliedAndDestroyedAfterItsSourceIsGone(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		wholeLife(t, s, "", func() {
			assert.Contains(t, s.read("state/app/terraform.tfstate"), "HELLO, WORLD")
			for _, name := range []string{".", "terraform.tfstate", "snapshot.json", "record.json"} {
				info, err := os.Stat(s.path("state/app/" + name))
				require.NoError(t, err)
				assert.Zero(t, info.Mode().Perm()&0o077, name)
			}
		})
	})
}

func TestPlanThatChangesNoResourceIsStillApplied(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/app/main.tf", one+`output "o" { value = 1 }`)
		s.expect(loop.OutcomeApplied, s.app().Reconcile)

		s.write("src/app/main.tf", one+`output "o" { value = 2 }`)
		result := s.expect(loop.OutcomeApplied, s.app().Reconcile)
		assert.Equal(t, []loop.Change{{Address: "output.o", Action: loop.ActionUpdate}}, result.Changes)
		assert.Equal(t, "2", result.Outputs["o"].String())

		s.write("src/app/main.tf", `
resource "terraform_data" "b" {}
output "o" { value = 2 }
moved {
  from = terraform_data.a
  to   = terraform_data.b
}`)
		result = s.expect(loop.OutcomeApplied, s.app().Reconcile)
		assert.Equal(t, []loop.Change{{Address: "terraform_data.b", Action: loop.ActionMove}}, result.Changes)
		assert.Zero(t, result.Add+result.Change+result.Destroy)
		assert.Empty(t, result.Drift)
		s.expect(loop.OutcomeUnchanged, s.app().Reconcile)
	})
}

func TestDriftIsRememberedUntilItIsRepaired(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/app/main.tf", fmt.Sprintf(`
resource "local_file" "f" {
  filename = %q
  content  = "text"
}`, s.path("out/file")))
		s.expect(loop.OutcomeApplied, s.app().Reconcile)
		s.remove("out")

		seen := s.expect(loop.OutcomePlanned, s.app(loop.WithMode(loop.ModeObserve)).Reconcile)
		require.Len(t, seen.Drift, 1)
		assert.Equal(t, loop.ActionDelete, seen.Drift[0].Action)
		assert.NoDirExists(t, s.path("out"))

		// The repair fails, but saves the refreshed state: the CLI has forgotten.
		require.NoError(t, os.Symlink("nowhere/at/all", s.path("out")))
		assert.Equal(t, seen.Drift, s.expect(loop.OutcomeFailed, s.app().Reconcile).Drift)
		require.NotContains(t, s.read("state/app/terraform.tfstate"), "content_sha1")
		s.remove("out")

		assert.Equal(t, seen.Drift, s.expect(loop.OutcomeApplied, s.app().Reconcile).Drift)
		assert.Empty(t, s.expect(loop.OutcomeUnchanged, s.app().Reconcile).Drift)
	})
}

func TestInitRunsOnlyWhenItMust(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		runner := s.app(loop.WithMode(loop.ModeObserve))
		inits := func(source string) float64 {
			s.write("src/app/main.tf", source)
			return s.commands(func() { s.expect(loop.OutcomePlanned, runner.Reconcile) })["init"]
		}
		const null = `resource "null_resource" "n" {}`
		assert.EqualValues(t, 1, inits(one))
		assert.EqualValues(t, 0, inits(two))
		assert.EqualValues(t, 1, inits(null), "a new provider")
		s.remove(filepath.Join(s.workingCopy(), ".terraform/providers"))
		assert.EqualValues(t, 1, inits(null), "a provider that has vanished")

		lock := s.read(filepath.Join(s.workingCopy(), ".terraform.lock.hcl"))
		s.write("src/app/.terraform.lock.hcl", strings.Replace(lock, `"3.3.0"`, `"3.0.0"`, 1))
		assert.ErrorContains(t, s.expect(loop.OutcomeFailed, runner.Reconcile).Err, "3.0.0", "the lock file is respected")
		s.write("src/app/.terraform.lock.hcl", lock)
		assert.EqualValues(t, 1, inits(null))

		s.remove("src/app/.terraform.lock.hcl")
		assert.EqualValues(t, 1, inits(one))
		assert.Empty(t, s.files(filepath.Join(s.workingCopy(), ".terraform/providers")), "what is no longer used is removed")
	})
}

func TestProvidersComeOnlyFromAMirror(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/app/main.tf", `resource "null_resource" "n" {}`)
		s.write("empty/.keep", "")
		observe, empty := loop.WithMode(loop.ModeObserve), loop.WithMirror(s.path("empty"))

		// The site's CLI configuration has the provider.
		assert.ErrorContains(t, s.expect(loop.OutcomeFailed, s.app(observe, empty).Reconcile).Err, "/empty")
		s.expect(loop.OutcomePlanned, s.app(observe).Reconcile)

		here, err := os.Getwd()
		require.NoError(t, err)
		relative, err := filepath.Rel(here, testbed.Mirror(t))
		require.NoError(t, err)
		ran := s.commands(func() { s.expect(loop.OutcomePlanned, s.app(observe, loop.WithMirror(relative), empty).Reconcile) })
		assert.Contains(t, ran, "init")
	})
}

func TestQuietPassWritesNothingAndEditsLeaveNothingBehind(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/app/main.tf", `
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "./make.sh" }
}`)
		s.write("src/app/make.sh", "#!/bin/sh\necho made >made\n")
		require.NoError(t, os.Chmod(s.path("src/app/make.sh"), 0o755))
		runner := s.app()
		s.expect(loop.OutcomeApplied, runner.Reconcile)
		s.expect(loop.OutcomeUnchanged, runner.Reconcile)
		before := s.files("state")

		s.expect(loop.OutcomeUnchanged, runner.Reconcile)
		assert.Equal(t, before, s.files("state"))

		for _, dir := range []string{"src/app/x", "src/app/y"} {
			s.write(dir+"/notes.txt", strings.Repeat("x", 10_000))
			s.expect(loop.OutcomeUnchanged, runner.Reconcile)
			s.remove(dir)
		}
		s.expect(loop.OutcomeUnchanged, runner.Reconcile)
		after := s.files("state")
		assert.Len(t, after, len(before))
		for name, info := range after {
			assert.Equal(t, before[name].size, info.size, name)
		}
		assert.FileExists(t, s.path(filepath.Join(s.workingCopy(), "made")), "a sync removes only its own files")
	})
}

func TestLongLinesAndLargePlansAreRead(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/app/main.tf", `
variable "text" {}
resource "terraform_data" "a" {
  count = 4
  input = "${count.index}${var.text}"
}
output "text" { value = var.text }`)
		text := strings.Repeat("x", 200_000)

		result := s.expect(loop.OutcomeApplied, s.runner(loop.Configuration{Variables: map[string]any{"text": text}}).Reconcile)

		assert.Equal(t, 4, result.Add)
		assert.Equal(t, len(text)+2, len(result.Outputs["text"].Value))
	})
}

func TestSecretsReachNoResultLogOrRecord(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		const module = `
variable "password" { sensitive = true }
variable "pin" { sensitive = true }
output "password" {
  value     = var.password
  sensitive = true
}
`
		var seen strings.Builder
		log := funcr.New(func(_, line string) { seen.WriteString(line) }, funcr.Options{Verbosity: 9})
		runner := s.runner(loop.Configuration{Variables: map[string]any{"password": "hunter2"}},
			loop.WithEnv(map[string]string{"TOKEN": "correct-horse-battery", "TF_VAR_pin": "tr0ub4"}), loop.WithLogger(log),
			loop.WithProgress(func(p loop.Progress) { fmt.Fprint(&seen, p) }),
			loop.WithResults(func(r loop.Result) {
				fmt.Fprintf(&seen, "%v %v %#v", r, r.Outputs, r)
				require.NoError(t, json.NewEncoder(&seen).Encode(r))
				log.Info("result", "result", r)
				seen.WriteString(s.read("state/app/record.json"))
			}))

		s.write("src/app/main.tf", module)
		assert.JSONEq(t, `"hunter2"`, string(s.expect(loop.OutcomeApplied, runner.Reconcile).Outputs["password"].Value))
		s.write("src/app/main.tf", module+`
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "echo refused ${nonsensitive(var.password)} $TOKEN $TF_VAR_pin; exit 1" }
}`)
		assert.ErrorContains(t, s.expect(loop.OutcomeFailed, runner.Reconcile).Err, "refused")

		assert.NotContains(t, seen.String(), "hunter2")
		assert.NotContains(t, seen.String(), "tr0ub4")
		assert.NotContains(t, seen.String(), "correct-horse")
		assert.NotContains(t, s.read("state/app/snapshot.json"), "correct-horse")
	})
}

func TestProgressIsReportedDuringALongApply(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/app/main.tf", stalls)
		var steps []loop.Step
		s.expect(loop.OutcomeApplied, s.app(loop.WithProgress(func(p loop.Progress) {
			// A slow machine sees more heartbeats, the later ones perhaps after the end.
			if p.Address == "terraform_data.done" || p.Step == loop.StepResourceRunning && slices.Contains(steps, p.Step) {
				return
			}
			if steps = append(steps, p.Step); p.Step == loop.StepResourceRunning {
				assert.Equal(t, loop.ActionCreate, p.Action)
				assert.Positive(t, p.Elapsed)
				assert.EqualValues(t, 1, s.metric("running_clis")[""])
				s.write("proceed", "")
			}
		})).Reconcile)

		assert.Equal(t, []loop.Step{
			loop.StepInitializing, loop.StepPlanning, loop.StepApplying,
			loop.StepResourceStarted, loop.StepResourceRunning, loop.StepResourceDone, loop.StepPlanning,
		}, steps)
		assert.Zero(t, s.metric("running_clis")[""])
		assert.Equal(t, map[string]float64{"applied": 1}, s.metric("pass_duration_seconds"))
	})
}
