package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/settle/settle"
)

// demonstrate takes one file through its life.
func demonstrate(ctx context.Context, o options, out *report) (err error) {
	dir, err := os.MkdirTemp("", "reconcile")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	o.dir = filepath.Join(dir, "state")
	store, err := openStore(o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()

	setup := settle.Setup{
		Requirement:   settle.ProviderRequirement{Source: "example.com/demo/demo"},
		Configuration: settle.ProviderConfiguration{"directory": dir},
		ProtoV6:       providerserver.NewProtocol6(demoProvider{}),
	}
	const address = "demo_file.motd"
	reconcile := func(content string) (settle.Outcome, error) {
		file := settle.Resource{Key: address, Type: "demo_file", Parameters: map[string]any{"name": "motd.txt", "content": content}}
		return store.Reconcile(ctx, file, setup)
	}
	hello := func() (settle.Outcome, error) { return reconcile("hello") }
	path := filepath.Join(dir, "motd.txt")

	out.width = len(address)
	for i, step := range []struct {
		story  string
		damage func() error
		do     func() (settle.Outcome, error)
	}{
		{"there is no file yet", nil, hello},
		{"nothing has changed", nil, hello},
		{"someone edited the file", func() error { return os.WriteFile(path, []byte("oops"), 0o600) }, hello},
		{"someone deleted the file", func() error { return os.Remove(path) }, hello},
		{"we want other content", nil, func() (settle.Outcome, error) { return reconcile("goodbye") }},
		{"we want it gone", nil, func() (settle.Outcome, error) { return store.Destroy(ctx, address, setup) }},
	} {
		if step.damage != nil {
			if err := step.damage(); err != nil {
				return err
			}
		}
		start := time.Now()
		outcome, err := step.do()
		l := newLine(i+1, address, start, outcome, err)
		if l.note = step.story; outcome.Action == settle.ActionUpdate {
			l.note += ": " + outcome.Plan.Changes[0].String()
		}
		if err := errors.Join(out.print(l), out.err()); err != nil {
			return err
		}
	}
	return nil
}
