package cli

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCommandsCarryAResourceThroughItsLife(t *testing.T) {
	t.Parallel()
	eachCLI(t, `
resource "terraform_data" "a" { input = 9007199254740993 }
output "n" {
  value     = terraform_data.a.output
  sensitive = true
}`, func(t *testing.T, c CLI) {
		const big = json.Number("9007199254740993")
		var processes, applied []string
		c.OnProcess = func(command string) func() {
			processes = append(processes, command)
			return func() { processes = append(processes, "ended") }
		}
		c.OnEvent = func(e Event) {
			if e.Type == EventApplyComplete {
				applied = append(applied, e.Action+" "+e.Address)
			}
		}
		c.Scratch = t.TempDir()

		require.NoError(t, c.Init(t.Context()))
		assert.Equal(t, big, changes(t, c).ResourceChanges[0].Change.After.(map[string]any)["input"])
		require.NoError(t, c.Apply(t.Context(), "plan"))
		assert.Equal(t, []string{"init", "ended", "plan", "ended", "show", "ended", "apply", "ended"}, processes)

		changed, err := c.Plan(t.Context(), "plan", "-refresh=false")
		require.NoError(t, err)
		assert.False(t, changed)
		outputs, err := c.Outputs(t.Context())
		require.NoError(t, err)
		assert.Equal(t, map[string]Output{"n": {Sensitive: true, Value: json.RawMessage(big)}}, outputs)
		assert.Equal(t, big, changes(t, c, "-destroy").PriorState.Values.RootModule.Resources[0].AttributeValues["input"])

		require.NoError(t, c.Destroy(t.Context()))
		assert.Empty(t, stored(t, c))
		assert.Equal(t, []string{"create terraform_data.a", "delete terraform_data.a"}, applied)
		require.NoError(t, c.Import(t.Context(), "terraform_data.a", "-looks-like-a-flag"))
		assert.Contains(t, string(read(t, c, "terraform.tfstate")), "-looks-like-a-flag")

		left, err := os.ReadDir(c.Scratch)
		require.NoError(t, err)
		assert.Empty(t, left)
	})
}

func TestEmptyConfigurationPlansToDeleteEverything(t *testing.T) {
	t.Parallel()
	eachCLI(t, `resource "terraform_data" "a" {}`, func(t *testing.T, c CLI) {
		require.NoError(t, c.Apply(t.Context()))
		write(t, c, "main.tf", "")
		assert.True(t, changes(t, c).ResourceChanges[0].Change.Actions.Delete())
	})
}

func TestErrorDiagnosticIsAFailureWhateverTheExitStatus(t *testing.T) {
	t.Parallel()
	eachCLI(t, `
variable "v" { default = "default" }
resource "terraform_data" "a" { input = var.v }`, func(t *testing.T, c CLI) {
		write(t, c, "bad.tfvars", "v = \n")
		e := planFailure(t, c, "-var-file=bad.tfvars")
		assert.ErrorContains(t, e, "bad.tfvars:1")
		if c.Binary.Flavor == Terraform {
			assert.NoError(t, e.Cause, "Terraform itself went on with the default")
		}
	})
}

func TestPlanWithNoCountsStillHasChanges(t *testing.T) {
	t.Parallel()
	const resource = `resource "terraform_data" "a" {}` + "\n"
	eachCLI(t, resource, func(t *testing.T, c CLI) {
		require.NoError(t, c.Apply(t.Context()))

		write(t, c, "main.tf", resource+`output "o" { value = 1 }`)
		plan := changes(t, c)
		assert.True(t, plan.ResourceChanges[0].Change.Actions.NoOp())
		assert.True(t, plan.OutputChanges["o"].Actions.Create())

		write(t, c, "main.tf", `
resource "terraform_data" "b" {}
moved {
  from = terraform_data.a
  to   = terraform_data.b
}`)
		moved := changes(t, c).ResourceChanges[0]
		assert.True(t, moved.Change.Actions.NoOp())
		assert.Equal(t, "terraform_data.a", moved.PreviousAddress)
	})
}

func TestDriftIsReportedOnlyUntilARefreshIsApplied(t *testing.T) {
	t.Parallel()
	eachCLI(t, `
resource "local_file" "f" {
  filename = "file"
  content  = "text"
}`, func(t *testing.T, c CLI) {
		require.NoError(t, c.Init(t.Context()))
		require.NoError(t, c.Apply(t.Context()))
		require.NoError(t, os.Remove(filepath.Join(c.Dir, "file")))
		var drift []string
		c.OnEvent = func(e Event) {
			if e.Type == EventDrift {
				drift = append(drift, e.Action+" "+e.Address)
			}
		}

		require.NoError(t, c.Apply(t.Context(), "-refresh-only"))

		assert.Empty(t, changes(t, c).ResourceDrift)
		assert.Equal(t, []string{"delete local_file.f"}, drift)
	})
}

func TestOnlyTheCallerChoosesTheEnvironment(t *testing.T) {
	for name, value := range map[string]string{
		"TF_CLI_ARGS": "-destroy", "TF_CLI_ARGS_apply": "-destroy", "TF_WORKSPACE": "other",
		"TF_DATA_DIR": "elsewhere", "TF_LOG": "trace", "TF_VAR_v": "inherited",
	} {
		t.Setenv(name, value)
	}
	eachCLI(t, `
variable "v" {}
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "env >env" }
}`, func(t *testing.T, c CLI) {
		c.Env = map[string]string{"TF_VAR_v": "passed"}
		require.NoError(t, c.Apply(t.Context()))

		var seen []string
		for _, v := range strings.Fields(string(read(t, c, "env"))) {
			if strings.HasPrefix(v, "TF_") || strings.HasPrefix(v, "CHECKPOINT_") {
				seen = append(seen, v)
			}
		}
		assert.ElementsMatch(t, []string{"TF_VAR_v=passed", "TF_IN_AUTOMATION=1", "CHECKPOINT_DISABLE=1"}, seen)
	})
}

func TestEqualPlansHaveOneDigest(t *testing.T) {
	t.Parallel()
	eachCLI(t, `
variable "n" { type = number }
resource "terraform_data" "a" {
  count = 6
  input = var.n
  lifecycle {
    precondition {
      condition     = var.n > count.index
      error_message = "Too small."
    }
  }
}
output "o" { value = [for i in range(6) : terraform_data.a[i].id] }`, func(t *testing.T, c CLI) {
		digest := func(plan *tfjson.Plan) string {
			sum, err := Digest(plan)
			require.NoError(t, err)
			return sum
		}
		first, second := changes(t, c, "-var=n=9007199254740992"), changes(t, c, "-var=n=9007199254740992")
		require.NotEmpty(t, second.Timestamp)
		second.Timestamp = "2000-01-01T00:00:00Z" // as if the second had not followed at once

		assert.Equal(t, digest(first), digest(second))
		assert.NotEqual(t, digest(first), digest(changes(t, c, "-var=n=9007199254740993")))
	})
}

func TestVeryLongEventIsReadWhole(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 300_000)
	eachCLI(t, `
resource "terraform_data" "a" {
  lifecycle {
    precondition {
      condition     = terraform.workspace == ""
      error_message = "`+long+`"
    }
  }
}`, func(t *testing.T, c CLI) {
		e := planFailure(t, c)
		require.Len(t, e.Diagnostics, 1)
		assert.True(t, e.Diagnostics[0].Detail == long, "the detail has %d bytes", len(e.Diagnostics[0].Detail))
	})
}

func TestErrorHasEveryDiagnosticAndNoSource(t *testing.T) {
	t.Parallel()
	eachCLI(t, `
locals { token = "hunter2" }
resource "terraform_data" "a" { input = ["hunter2", local.token + 1] }
resource "terraform_data" "b" { input = ["hunter2", -local.token] }`, func(t *testing.T, c CLI) {
		e := planFailure(t, c)
		assert.Len(t, e.Diagnostics, 2)
		assert.ErrorContains(t, e, "plan (exit status 1): ")
		assert.ErrorContains(t, e, "main.tf:3")
		assert.ErrorContains(t, e, "main.tf:4")
		assert.False(t, e.Killed || e.Interrupted)
		whole, err := json.Marshal(e.Diagnostics)
		require.NoError(t, err)
		assert.NotContains(t, e.Error()+string(whole), "hunter2")

		write(t, c, "main.tf", `resource "terraform_data" "a" { input = ["hunter2" 1] }`)
		e = failure(t, c.Import(t.Context(), "terraform_data.a", "id"))
		assert.ErrorContains(t, e, "Missing item separator")
		assert.NotContains(t, e.Error(), "hunter2")
	})
}

// Not parallel: a script cannot run if another test forked while it was written.
func TestPlainTextDoesNotHideDiagnostics(t *testing.T) {
	eachCLI(t, `resource "terraform_data" "a" { absent = 1 }`, func(t *testing.T, c CLI) {
		// Version managers put a script like this one on PATH.
		write(t, c, "wrapper", "#!/bin/sh\necho '{ choosing a version'\necho chosen >&2\nexec \"$REAL\" \"$@\"\n")
		c.Env["REAL"], c.Binary.Path = c.Binary.Path, filepath.Join(c.Dir, "wrapper")
		require.NoError(t, os.Chmod(c.Binary.Path, 0o700))
		c.Fs = afero.NewMemMapFs()

		e := planFailure(t, c)

		assert.Equal(t, []string{"{ choosing a version", "chosen"}, e.Output)
		require.Len(t, e.Diagnostics, 1)
		assert.Equal(t, "Unsupported argument", e.Diagnostics[0].Summary)
	})
}

func TestErrorKeepsBothEndsOfALongOutput(t *testing.T) {
	e := &Error{}
	e.addOutput("first\n" + strings.Repeat("middle\n", 1000) + strings.Repeat("é", 5000) + "\nlast\n")

	require.Len(t, e.Output, maxOutputLines)
	assert.Equal(t, "first", e.Output[0])
	assert.Contains(t, e.Output, "…")
	assert.Equal(t, strings.Repeat("é", maxOutputLine/2)+"…", e.Output[maxOutputLines-2])
	assert.Equal(t, "last", e.Output[maxOutputLines-1])
}

func TestRunThatCannotStartSaysWhy(t *testing.T) {
	c := CLI{Binary: Binary{Path: filepath.Join(t.TempDir(), "absent")}, Dir: t.TempDir()}
	e := failure(t, c.Apply(t.Context()))
	assert.ErrorIs(t, e, os.ErrNotExist)
	assert.False(t, e.Killed)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	e = failure(t, c.Apply(ctx))
	assert.ErrorIs(t, e, context.Canceled)
	assert.True(t, e.Interrupted)
	assert.False(t, e.Killed)
}
