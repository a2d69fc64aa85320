package loop_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/proc"
	"github.com/settle/settle/internal/testbed"
	"github.com/settle/settle/loop"
)

// byHand runs the CLI in dir as a person would.
func (s *site) byHand(dir string) cli.CLI {
	return cli.CLI{Binary: cli.Binary{Path: s.cli}, Dir: s.path(dir), Env: map[string]string{"TF_CLI_CONFIG_FILE": testbed.CLIConfig(s)}}
}

const withID = one + `output "id" { value = terraform_data.a.id }` + "\n"

func TestStateBesideTheModuleIsAdoptedOnce(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/app/main.tf", withID)
		s.write("src/app/terraform.tfstate", "")
		assert.ErrorContains(t, s.expect(loop.OutcomeFailed, s.app().Reconcile).Err, "terraform.tfstate: it is empty")
		require.NoError(t, s.byHand("src/app").Apply(t.Context()))
		source := s.files("src")

		s.expect(loop.OutcomeUnchanged, s.app(loop.WithMode(loop.ModeObserve)).Reconcile)
		assert.ErrorContains(t, s.expect(loop.OutcomeFailed, s.app().Destroy).Err, "never applied")
		adopted := s.expect(loop.OutcomeUnchanged, s.app().Reconcile)
		assert.Contains(t, s.read("src/app/terraform.tfstate"), adopted.Outputs["id"].String())

		assert.Equal(t, 1, s.expect(loop.OutcomeDestroyed, s.app().Destroy).Destroy)
		assert.Equal(t, source, s.files("src"))
		held, err := loop.LastResults(s.path("state"))
		require.NoError(t, err)
		assert.Empty(t, held)
		assert.Equal(t, 1, s.expect(loop.OutcomeApplied, s.app().Reconcile).Add, "what was destroyed is not adopted again")

		s.write("src/app/terraform.tfstate", s.read("src/app/terraform.tfstate")+"\n")
		warnings := s.expect(loop.OutcomeUnchanged, s.app().Reconcile).Warnings
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0], "is not used")
	})
}

func TestSelectedWorkspaceIsNotPassedOver(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/app/main.tf", one)
		cmd := exec.CommandContext(t.Context(), s.cli, "workspace", "new", "prod")
		cmd.Dir, cmd.Env = s.path("src/app"), proc.Environ(map[string]string{"CHECKPOINT_DISABLE": "1"})
		require.NoError(t, cmd.Run())

		assert.ErrorContains(t, s.expect(loop.OutcomeFailed, s.app().Reconcile).Err, `the workspace "prod" selected`)
		chosen := loop.Configuration{Env: map[string]string{"TF_WORKSPACE": "default"}}
		s.expect(loop.OutcomePlanned, s.runner(chosen, loop.WithMode(loop.ModeObserve)).Reconcile)
	})
}

func TestLocalBackendsPathIsRespected(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		backend := func(path string) string {
			return fmt.Sprintf("terraform {\n  backend \"local\" { path = %q }\n}\n", path)
		}
		s.write("src/app/main.tf", one+backend("../states/app.json"))
		require.NoError(t, s.byHand("src/app").Init(t.Context()))
		require.NoError(t, s.byHand("src/app").Apply(t.Context()))
		s.expect(loop.OutcomeUnchanged, s.app().Reconcile)

		s.remove("state")
		s.write("src/app/main.tf", two+backend(s.path("src/states/app.json")))
		assert.Equal(t, 1, s.expect(loop.OutcomeApplied, s.app().Reconcile).Add)
		assert.Contains(t, s.read("src/states/app.json"), `"b"`)
	})
}

func TestLostStateIsAnErrorAndNeverAFreshStart(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		const state = "state/app/terraform.tfstate"
		s.write("src/app/main.tf", one)
		s.expect(loop.OutcomeApplied, s.app().Reconcile)
		whole := s.read(state)

		for cause, damage := range map[string]func(){
			"it is empty":     func() { s.write(state, "") },
			"it is cut short": func() { s.write(state, whole[:len(whole)/2]) },
			"not a state":     func() { s.write(state, "{}") },
			"no such file":    func() { s.remove(state) },
		} {
			damage()
			err := s.expect(loop.OutcomeFailed, s.app().Reconcile).Err
			assert.ErrorContains(t, err, cause)
			assert.ErrorContains(t, err, "last-good-state.json")
			s.expect(loop.OutcomeFailed, s.app().Destroy)
		}
		s.write(state, s.read("state/app/last-good-state.json"))

		const errored = "state/app/errored.tfstate"
		s.write(filepath.Join(s.workingCopy(), "errored.tfstate"), whole)
		assert.ErrorContains(t, s.expect(loop.OutcomeFailed, s.app().Reconcile).Err, "state push on "+s.path(errored))
		assert.Contains(t, s.read("state/app/record.json"), `"version": 2`, "a release that knows only 1 would not find it")
		s.remove(errored)
		other := s.runner(loop.Configuration{Env: map[string]string{"TF_WORKSPACE": "other"}})
		assert.ErrorContains(t, s.expect(loop.OutcomeFailed, other.Reconcile).Err, "TF_WORKSPACE")

		// The working copy is of no value, and the directory may move.
		s.remove("state/app/work")
		require.NoError(t, os.Rename(s.path("state"), s.path("moved")))
		moved, err := loop.NewRunner(loop.Configuration{Name: "app", Dir: s.path("src/app")}, s.path("moved"), s.options(nil)...)
		require.NoError(t, err)
		s.expect(loop.OutcomeUnchanged, moved.Reconcile)

		s.remove("moved/app/terraform.tfstate")
		s.remove("moved/app/last-good-state.json")
		assert.Equal(t, 1, s.expect(loop.OutcomeApplied, moved.Reconcile).Add, "without both, it starts afresh")
	})
}

func TestDirectoryOfSomeoneElsesIsNeverUsed(t *testing.T) {
	s := newSite(t, testbed.Tool(t, "tofu"))
	s.write("src/app/main.tf", one)
	runner, err := loop.NewRunner(loop.Configuration{Name: "app", Dir: s.path("src/app")}, s.path("src"), s.options(nil)...)
	require.NoError(t, err)

	assert.ErrorContains(t, s.expect(loop.OutcomeFailed, runner.Reconcile).Err, "choose another state directory")
	s.expect(loop.OutcomeFailed, runner.Destroy)
	assert.Len(t, s.files("src"), 1)
}

const encrypted = `
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = "sixteen characters or more"
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
    plan { method = method.aes_gcm.m }
  }
}`

func TestEncryptedStateWorks(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Tool(t, "tofu"))
	s.write("src/app/main.tf", withID+encrypted)
	id := s.expect(loop.OutcomeApplied, s.app().Reconcile).Outputs["id"]
	require.NotEmpty(t, id.Value)
	assert.NotContains(t, s.read("state/app/terraform.tfstate"), id.String())
	assert.Equal(t, id, s.expect(loop.OutcomeUnchanged, s.app().Reconcile).Outputs["id"])
}

func pgBackend(pg *testbed.Postgres, schema string) string {
	return fmt.Sprintf("terraform {\n  backend \"pg\" {\n    conn_str = %q\n    schema_name = %q\n  }\n}\n",
		pg.URL("postgres", pg.Password, "postgres"), schema)
}

func TestPostgreSQLBackend(t *testing.T) {
	t.Parallel()
	pg := testbed.StartPostgres(t)
	testbed.EachCLI(t, func(t *testing.T, cli string) {
		stored := func(schema string) (id int, state string) {
			require.NoError(t, pg.DB.QueryRow("SELECT id, data FROM "+schema+".states").Scan(&id, &state))
			return id, state
		}
		schema := filepath.Base(cli)

		s := newSite(t, cli)
		wholeLife(t, s, pgBackend(pg, schema), func() {
			_, state := stored(schema)
			assert.Contains(t, state, "HELLO, WORLD")
			assert.NoFileExists(t, s.path("state/app/terraform.tfstate"))
		})
		_, state := stored(schema)
		assert.NotContains(t, state, "HELLO, WORLD")

		// A setting that only a person has passed is not passed over.
		s = newSite(t, cli)
		s.write("src/app/main.tf", one+pgBackend(pg, schema+"_in_code"))
		require.NoError(t, s.byHand("src/app").Init(t.Context(), "-backend-config=schema_name="+schema))
		assert.ErrorContains(t, s.expect(loop.OutcomeFailed, s.app().Reconcile).Err, "another schema_name in its backend")

		// A state never moves, or is left behind, unless a person says so.
		s, schema = newSite(t, cli), schema+"_later"
		s.write("src/app/main.tf", withID)
		first := s.expect(loop.OutcomeApplied, s.app().Reconcile).Outputs["id"]
		s.write("src/app/backend.tf", pgBackend(pg, schema))
		err := s.expect(loop.OutcomeFailed, s.app().Reconcile).Err
		assert.ErrorContains(t, err, "-migrate-state")
		assert.ErrorContains(t, err, s.path(s.workingCopy()))
		person := s.byHand(s.workingCopy())
		runCLI(t, person, "init", "-migrate-state", "-force-copy")
		assert.Equal(t, first, s.expect(loop.OutcomeUnchanged, s.app().Reconcile).Outputs["id"])

		require.NoError(t, person.Apply(t.Context(), "-replace=terraform_data.a"))
		assert.NotEqual(t, first, s.expect(loop.OutcomeUnchanged, s.app().Reconcile).Outputs["id"], "outputs follow the backend")

		// A person pushes a state that the backend did not take.
		const errored = "state/app/errored.tfstate"
		_, err = pg.DB.Exec("ALTER TABLE " + schema + ".states ADD CONSTRAINT refuse CHECK (data NOT LIKE '%latecomer%')")
		require.NoError(t, err)
		s.write("src/app/more.tf", `
resource "terraform_data" "latecomer" {
  provisioner "local-exec" { command = "echo made >>\"$SITE/log\"" }
}`)
		s.expect(loop.OutcomeFailed, s.app().Reconcile)
		_, err = pg.DB.Exec("ALTER TABLE " + schema + ".states DROP CONSTRAINT refuse")
		require.NoError(t, err)
		assert.ErrorContains(t, s.expect(loop.OutcomeFailed, s.app().Reconcile).Err, "state push on "+s.path(errored))
		runCLI(t, person, "state", "push", s.path(errored))
		s.remove(errored)
		assert.Empty(t, s.expect(loop.OutcomeUnchanged, s.app(loop.WithResolutionRequired(true)).Reconcile).Unconfirmed)
		assert.Equal(t, "made\n", s.read("log"))

		id, _ := stored(schema)
		holder, err := pg.DB.Conn(t.Context())
		require.NoError(t, err)
		defer holder.Close()
		_, err = holder.ExecContext(t.Context(), "SELECT pg_advisory_lock($1)", id)
		require.NoError(t, err)
		var locked *loop.LockedError
		require.ErrorAs(t, s.expect(loop.OutcomeFailed, s.app().Reconcile).Err, &locked)
		assert.Zero(t, *locked, "pg does not know the holder")
	})
}

func TestLostRemoteStateIsAnErrorAndNeverAFreshStart(t *testing.T) {
	t.Parallel()
	pg := testbed.StartPostgres(t)
	testbed.EachCLI(t, func(t *testing.T, cli string) {
		s, schema := newSite(t, cli), filepath.Base(cli)
		declare := func(schema string) { s.write("src/app/backend.tf", pgBackend(pg, schema)) }
		refused := func(pass func(context.Context) (loop.Result, error)) {
			t.Helper()
			err := s.expect(loop.OutcomeFailed, pass).Err
			assert.ErrorIs(t, err, settle.ErrBadRecord)
			assert.ErrorContains(t, err, "backend no longer has the state")
		}
		s.write("src/app/main.tf", withID)
		s.write("src/app/more.tf", map[string]string{
			"tofu":      encrypted + "\nvariable \"early\" {}\n", // The plan does not show the lineage.
			"terraform": "variable \"early\" { const = true }\n", // Reading the state needs its value.
		}[schema])
		s.write("early.tfvars", `early = "x"`)
		app := func() *loop.Runner { return s.runner(loop.Configuration{VarFiles: []string{s.path("early.tfvars")}}) }
		declare(schema)
		id := s.expect(loop.OutcomeApplied, app().Reconcile).Outputs["id"]

		// Only the working copy tells the CLI that the backend has changed, and a backup lacks it.
		s.remove("state/app/work")
		declare(schema + "_other")
		refused(app().Reconcile)
		s.remove("state/app/work")
		s.write("src/app/backend.tf", fmt.Sprintf("terraform {\n  backend \"local\" { path = %q }\n}\n", s.path("elsewhere.tfstate")))
		refused(app().Reconcile)
		s.remove("state/app/work")
		declare(schema)
		assert.Equal(t, id, s.expect(loop.OutcomeUnchanged, app().Reconcile).Outputs["id"])

		require.NoError(t, s.byHand(s.workingCopy()).Destroy(t.Context(), "-var=early=x"))
		assert.Equal(t, 1, s.expect(loop.OutcomeApplied, app().Reconcile).Add, "a state that a person has emptied is not lost")

		_, err := pg.DB.Exec("DELETE FROM " + schema + ".states")
		require.NoError(t, err)
		refused(app().Reconcile)
		refused(app().Destroy)
		s.remove("state/app")
		assert.Equal(t, 1, s.expect(loop.OutcomeApplied, app().Reconcile).Add)
	})
}

func runCLI(t *testing.T, c cli.CLI, args ...string) {
	cmd := exec.CommandContext(t.Context(), c.Binary.Path, args...)
	cmd.Dir, cmd.Env = c.Dir, proc.Environ(c.Env)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
}

func TestBackendsLockIsReportedAndNeverForced(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		var unlocks atomic.Int32
		backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.Method {
			case "LOCK":
				w.WriteHeader(http.StatusLocked)
				fmt.Fprint(w, `{"ID": "lock-7", "Who": "ci@build", "Created": "2026-01-02T03:04:05Z"}`)
			case "UNLOCK":
				unlocks.Add(1)
			default:
				w.WriteHeader(http.StatusNotFound)
			}
		}))
		defer backend.Close()
		s.write("src/app/main.tf", one+strings.ReplaceAll(`
terraform {
  backend "http" {
    address        = "URL"
    lock_address   = "URL"
    unlock_address = "URL"
  }
}`, "URL", backend.URL))

		err := s.expect(loop.OutcomeFailed, s.app().Reconcile).Err

		var locked *loop.LockedError
		require.ErrorAs(t, err, &locked)
		assert.Equal(t, "lock-7", locked.ID, err)
		assert.Equal(t, "ci@build", locked.Holder, err)
		assert.Equal(t, "2026-01-02T03:04:05Z", locked.Since.Format(time.RFC3339), err)
		assert.Zero(t, unlocks.Load())
	})
}

func TestStateDirectoryOfFormatOneStillOpens(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		require.NoError(t, os.CopyFS(s.path("state"), os.DirFS("testdata/v1")))
		// The working copy has a broken file, which only its manifest can remove.
		assert.Equal(t, 1, s.expect(loop.OutcomeDestroyed, s.app().Destroy).Destroy)

		s.write("state/app/record.json", `{"version": 3}`)
		assert.ErrorContains(t, s.expect(loop.OutcomeFailed, s.app().Destroy).Err, "has format version 3")
		assert.Equal(t, `{"version": 3}`, s.read("state/app/record.json"))
	})
}

func TestStateDirectoryOfFormatOneGoesOnWithAQuietPlan(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		require.NoError(t, os.CopyFS(s.path("state"), os.DirFS("testdata/v1")))
		s.write("src/app/main.tf", `
variable "greeting" {}
resource "terraform_data" "a" { input = var.greeting }
output "greeting" { value = terraform_data.a.output }`)
		runner := s.runner(loop.Configuration{Variables: map[string]any{"greeting": "hello"}})

		assert.Empty(t, s.expect(loop.OutcomeUnchanged, runner.Reconcile).Warnings)

		assert.Contains(t, s.read("state/app/record.json"), `"version": 1`, "it has nothing that needs a later one")
		assert.Equal(t, 1, s.expect(loop.OutcomeDestroyed, s.app().Destroy).Destroy)
	})
}

// With -backend-config, format 1 had the state in the working copy.
func TestStateOfFormatOneIsMovedOutOfTheWorkingCopy(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		const left = "state/app/work/srv/infra/app/live.tfstate"
		require.NoError(t, os.CopyFS(s.path("state"), os.DirFS("testdata/v1")))
		require.NoError(t, os.Rename(s.path("state/app/terraform.tfstate"), s.path(left)))
		s.remove("state/app/last-good-state.json")
		s.write("state/app/work/srv/infra/app/.terraform/terraform.tfstate", `{"version": 3, "backend": {"type": "local", "config": {"path": "live.tfstate"}}}`)
		s.write("src/app/main.tf", `
terraform {
  backend "local" {}
}
resource "terraform_data" "a" { input = "hello" }
output "greeting" { value = terraform_data.a.output }`)

		s.expect(loop.OutcomeUnchanged, s.runner(loop.Configuration{Env: map[string]string{"TF_CLI_ARGS_init": "-backend-config=path=live.tfstate"}}).Reconcile)

		assert.NoFileExists(t, s.path(left))
		assert.Contains(t, s.read("state/app/record.json"), `"version": 2`, "a release that knows only 1 would not find the state")
	})
}

// In testdata/v2, app takes an output of net, and reads a file through a link.
func TestStateDirectoryOfFormatTwoStillOpens(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		require.NoError(t, os.CopyFS(s.path("state"), os.DirFS("testdata/v2")))
		net := s.runner(loop.Configuration{Name: "net"})
		s.expectBlocked(loop.GateDependency, net.Destroy)
		assert.Contains(t, s.read("state/net/record.json"), `"version": 1`)

		s.writeMember("new", "net")
		assert.Equal(t, `"new(10.0.0.0/16)"`, s.expect(loop.OutcomeApplied, s.runner(on("new", "net")).Reconcile).Outputs["out"].String())
		assert.Contains(t, s.read("state/new/record.json"), `"version": 2`)
		assert.Equal(t, 1, s.expect(loop.OutcomeDestroyed, s.app().Destroy).Destroy)
	})
}
