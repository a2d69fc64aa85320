package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/settle/settle"
)

func openStore(o options) (*settle.WorkspaceStore, error) {
	opts := []settle.WorkspaceStoreOption{settle.WithEngine(settle.Engine(o.engine)), settle.WithCLIPath(o.cli)}
	if o.plugins != "" {
		opts = append(opts, settle.WithMirror(o.plugins))
	}
	return settle.NewWorkspaceStore(settle.Dir(o.dir), opts...)
}

func reconcileFile(ctx context.Context, o options, out *report) (err error) {
	jobs, err := readFile(o.file)
	if err != nil {
		return err
	}
	store, err := openStore(o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }() // this reaps the providers

	if o.destroy {
		slices.Reverse(jobs)
	}
	for _, j := range jobs {
		out.width = max(out.width, len(j.resource.Key))
	}
	for pass := 1; pass <= o.passes && ctx.Err() == nil; pass++ {
		var workers errgroup.Group
		workers.SetLimit(o.workers)
		lines := make([]line, len(jobs))
		for i, j := range jobs {
			workers.Go(func() error {
				start := time.Now()
				outcome, err := j.run(ctx, store, o)
				lines[i] = newLine(pass, j.resource.Key, start, outcome, err)
				return nil // a failed resource does not stop the others
			})
		}
		err := workers.Wait()
		for _, l := range lines {
			err = errors.Join(err, out.print(l))
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(out.err(), ctx.Err())
}

// job is one resource of the file.
type job struct {
	resource settle.Resource
	setup    settle.Setup
	// adopt finds the object to take over from an existing state, or is nil.
	adopt func() (*settle.Instance, error)
	// err is why the resource cannot be reconciled.
	err error
}

var errPreview = errors.New("only a preview")

func (j job) run(ctx context.Context, store *settle.WorkspaceStore, o options) (settle.Outcome, error) {
	switch {
	case j.err != nil:
		return settle.Outcome{Action: settle.ActionNone}, j.err
	case o.destroy && o.preview:
		refuse := settle.WithGate(func(context.Context, settle.PlanResult) error { return errPreview })
		outcome, err := store.Destroy(ctx, j.resource.Key, j.setup, refuse)
		if errors.Is(err, errPreview) {
			err = nil
		}
		return outcome, err
	case o.destroy:
		return store.Destroy(ctx, j.resource.Key, j.setup)
	}
	// Once an object is adopted, the old state may lose it, or go altogether.
	if j.adopt != nil && isNew(ctx, o.dir, j.resource.Key) {
		var err error
		if j.resource.From, err = j.adopt(); err != nil {
			return settle.Outcome{Action: settle.ActionNone}, err
		}
	}
	if o.preview {
		return store.Preview(ctx, j.resource, j.setup)
	}
	return store.Reconcile(ctx, j.resource, j.setup)
}

func isNew(ctx context.Context, dir, key string) bool {
	_, err := settle.Dir(dir).Load(ctx, key)
	return errors.Is(err, settle.ErrNotFound)
}
