package loop_test

import (
	"context"
	"errors"
	"testing"
	"time"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/stretchr/testify/assert"

	"github.com/settle/settle/loop"
)

func TestDeletionNeedsAnAllowanceOrApproval(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/app/main.tf", two+`resource "terraform_data" "c" {}`)
		s.expect(loop.OutcomeApplied, s.app().Reconcile)

		s.write("src/app/main.tf", one+`resource "terraform_data" "b" { triggers_replace = 1 }`)
		blocked := s.expectBlocked(loop.GateDeletion, s.app().Reconcile)
		assert.Equal(t, []loop.Change{
			{Address: "terraform_data.b", Action: loop.ActionReplace}, {Address: "terraform_data.c", Action: loop.ActionDelete},
		}, blocked.Changes)
		assert.ErrorContains(t, blocked.Err, "approve "+blocked.Digest)
		s.expectBlocked(loop.GateDeletion, s.app(loop.WithMaxDeletes(1)).Reconcile)

		applied := s.expect(loop.OutcomeApplied, s.app(loop.WithMaxDeletes(2)).Reconcile)
		assert.Equal(t, blocked.Digest, applied.Digest)
		assert.Equal(t, [2]int{1, 2}, [2]int{applied.Add, applied.Destroy})
	})
}

func TestEmptiedOrHalfSavedModuleDeletesNothing(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		files := map[string]string{
			"src/app/main.tf":          two,
			"src/app/more.tf":          "variable \"n\" { default = 0 }\nresource \"terraform_data\" \"n\" { count = var.n }",
			"src/app/terraform.tfvars": "n = 1",
		}
		restore := func() {
			for name, content := range files {
				s.write(name, content)
			}
		}
		restore()
		s.expect(loop.OutcomeApplied, s.app().Reconcile)
		state, generous := s.read("state/app/terraform.tfstate"), s.app(loop.WithMaxDeletes(100))

		for _, c := range []struct {
			damage  func()
			runner  *loop.Runner
			outcome loop.Outcome
			cause   string
		}{
			{func() { s.write("src/app/main.tf", one) }, s.app(), loop.OutcomeBlocked, "the allowance is 0"},
			{func() { s.write("src/app/main.tf", two[:len(two)-2]) }, generous, loop.OutcomeFailed, "main.tf:2"},
			{func() { s.write("src/app/main.tf", "") }, generous, loop.OutcomeBlocked, "main.tf became empty"},
			{func() { s.write("src/app/terraform.tfvars", "\n") }, generous, loop.OutcomeBlocked, "terraform.tfvars became empty"},
			{func() { s.write("src/app/main.tf", "\x00\x00\x00") }, generous, loop.OutcomeFailed, "main.tf is not UTF-8"},
			{func() { s.write("src/app/main.tf", "# soon"); s.write("src/app/more.tf", "") }, generous, loop.OutcomeFailed, "is empty"},
			{func() { s.remove("src/app/main.tf"); s.write("src/app/more.tf", `variable "n" {}`) }, generous, loop.OutcomeBlocked, "no resources left"},
			{func() { s.remove("src/app/main.tf"); s.remove("src/app/more.tf") }, generous, loop.OutcomeFailed, "has no .tf"},
			{
				func() { s.write("src/app/main.tf", one) },
				s.app(loop.WithMaxDeletes(100), loop.WithProgress(func(loop.Progress) { restore() })),
				loop.OutcomeFailed, "the module changed while",
			},
		} {
			c.damage()
			assert.ErrorContains(t, s.expect(c.outcome, c.runner.Reconcile).Err, c.cause)
			assert.Equal(t, state, s.read("state/app/terraform.tfstate"))
			restore()
		}

		// What was blocked is not what a destroy works from.
		s.write("src/app/main.tf", one+`resource "absent_thing" "x" {}`)
		s.expect(loop.OutcomeFailed, generous.Reconcile)
		assert.Equal(t, 3, s.expect(loop.OutcomeDestroyed, generous.Destroy).Destroy)
	})
}

func TestApprovalAppliesOnlyThePlanThatWasApproved(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		// The suffix is in no plan, since the ID before it is not known yet.
		module := func(suffix string) string {
			return one + `
variable "world" {}
resource "terraform_data" "b" { input = "${terraform_data.a.id}` + suffix + `" }
resource "terraform_data" "c" { input = file(var.world) }`
		}
		s.write("src/app/main.tf", module("-x"))
		s.write("world", "as reviewed")
		runner := s.runner(loop.Configuration{Variables: map[string]any{"world": s.path("world")}}, loop.WithApprovalRequired(true))
		reviewed := s.expectBlocked(loop.GateApproval, runner.Reconcile).Digest

		runner.Approve(reviewed)
		s.write("src/app/main.tf", module("-y"))
		assert.NotEqual(t, reviewed, s.expectBlocked(loop.GateApproval, runner.Reconcile).Digest)
		s.write("src/app/main.tf", module("-x"))

		runner.Approve(reviewed)
		s.write("world", "moved on")
		assert.NotEqual(t, reviewed, s.expectBlocked(loop.GateApproval, runner.Reconcile).Digest)
		s.write("world", "as reviewed")
		assert.Equal(t, reviewed, s.expectBlocked(loop.GateApproval, runner.Reconcile).Digest, "a void approval stays void")

		// What moves after the gates is too late: the saved plan is applied.
		runner = s.runner(loop.Configuration{Variables: map[string]any{"world": s.path("world")}}, loop.WithApprovalRequired(true),
			loop.WithPolicy(func(context.Context, string, *tfjson.Plan) error {
				s.write("src/app/main.tf", module("-z"))
				return nil
			}))
		runner.Approve(reviewed)
		s.expect(loop.OutcomeApplied, runner.Reconcile)
		assert.Contains(t, s.read("state/app/terraform.tfstate"), `-x"`)
		assert.NotContains(t, s.read("state/app/terraform.tfstate"), `-z"`)
	})
}

func TestApprovalDoesNotCarryOverToAnotherEnvironment(t *testing.T) {
	eachSite(t, func(_ *testing.T, s *site) {
		s.write("src/app/main.tf", one)
		in := func(account string) *loop.Runner {
			return s.runner(loop.Configuration{Env: map[string]string{"ACCOUNT": account}}, loop.WithApprovalRequired(true))
		}
		production := in("production")
		production.Approve(s.expectBlocked(loop.GateApproval, in("staging").Reconcile).Digest)
		s.expectBlocked(loop.GateApproval, production.Reconcile)
	})
}

func TestPolicyAndModeHoldBackEvenWhatIsApprovedOrWithdrawn(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/app/main.tf", one)
		errFrozen := errors.New("changes are frozen")
		strict := s.app(loop.WithPolicy(func(_ context.Context, name string, plan *tfjson.Plan) error {
			assert.Equal(t, "app terraform_data.a", name+" "+plan.ResourceChanges[0].Address)
			return errFrozen
		}))
		observer := s.app(loop.WithMode(loop.ModeObserve))

		planned := s.expect(loop.OutcomePlanned, observer.Reconcile)
		assert.Equal(t, 1, planned.Add)
		strict.Approve(planned.Digest)
		assert.ErrorIs(t, s.expectBlocked(loop.GatePolicy, strict.Reconcile).Err, errFrozen)
		assert.NoFileExists(t, s.path("state/app/terraform.tfstate"))

		s.expect(loop.OutcomeApplied, s.app().Reconcile)
		assert.Equal(t, 1, s.expect(loop.OutcomePlanned, observer.Destroy).Destroy)
		s.expectBlocked(loop.GatePolicy, strict.Destroy)
		s.expect(loop.OutcomeUnchanged, observer.Reconcile)
	})
}

func TestModuleThatNeverSettlesIsReportedAndHeldBack(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		const restless = `resource "terraform_data" "now" { input = timestamp() }` + "\n"
		s.write("src/app/main.tf", one+restless)
		for range 2 {
			assert.Empty(t, s.expect(loop.OutcomeApplied, s.app().Reconcile).Unsettled)
		}
		third := s.expect(loop.OutcomeApplied, s.app(loop.WithResync(time.Nanosecond)).Reconcile)
		assert.Equal(t, []string{"terraform_data.now"}, third.Unsettled)

		s.expect(loop.OutcomeApplied, s.app().Reconcile) // that short hold is over
		held := s.expectBlocked(loop.GateConvergence, s.app().Reconcile)
		assert.ErrorContains(t, held.Err, "terraform_data.now")

		s.write("src/app/main.tf", two+restless)
		assert.Equal(t, 1, s.expect(loop.OutcomeApplied, s.app().Reconcile).Add, "other changes are not held back")
		s.write("src/app/main.tf", two+`resource "terraform_data" "now" { input = "fixed" }`)
		assert.Empty(t, s.expect(loop.OutcomeApplied, s.app().Reconcile).Unsettled)
	})
}
