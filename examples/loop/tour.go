package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/settle/settle/loop"
)

// module needs no provider but the CLI's own, and so no network.
const module = `
variable "regions" { type = set(string) }

resource "terraform_data" "site" {
  for_each = var.regions
  input    = "www.${each.key}.example.com"
}

output "sites" { value = [for site in terraform_data.site : site.output] }
`

// tour takes a module through its life in a temporary directory.
func tour(ctx context.Context, out *printer, opts []loop.Option) error {
	tmp, err := os.MkdirTemp("", "settle-loop")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tmp)
	dir := filepath.Join(tmp, "sites")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	runner, err := loop.NewRunner(loop.Configuration{Name: "sites", Dir: dir}, filepath.Join(tmp, "state"), append(opts, loop.WithMaxDeletes(0))...)
	if err != nil {
		return err
	}

	var last loop.Result
	write := func(name, text string) func() error {
		return func() error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600) }
	}
	regions := func(list string) func() error { return write("terraform.tfvars", "regions = "+list) }
	if err := write("main.tf", module)(); err != nil {
		return err
	}
	for _, step := range []struct {
		caption string
		prepare func() error
		pass    func(context.Context) (loop.Result, error)
		want    loop.Outcome
	}{
		{"a new module", regions(`["eu", "us"]`), runner.Reconcile, loop.OutcomeApplied},
		{"nothing has changed", func() error { return nil }, runner.Reconcile, loop.OutcomeUnchanged},
		{"a region is added", regions(`["ap", "eu", "us"]`), runner.Reconcile, loop.OutcomeApplied},
		{"a region is removed", regions(`["ap", "eu"]`), runner.Reconcile, loop.OutcomeBlocked},
		{"that plan is approved", func() error { runner.Approve(last.Digest); return nil }, runner.Reconcile, loop.OutcomeApplied},
		{"main.tf is emptied", write("main.tf", ""), runner.Reconcile, loop.OutcomeFailed},
		{"destroy, with no source", func() error { return os.RemoveAll(dir) }, runner.Destroy, loop.OutcomeDestroyed},
	} {
		if err := step.prepare(); err != nil {
			return err
		}
		out.caption = step.caption
		if last, _ = step.pass(ctx); last.Outcome != step.want {
			return fmt.Errorf("%s: the outcome is %s, not %s", step.caption, last.Outcome, step.want)
		}
	}
	return nil
}
