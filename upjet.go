package settle

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/spf13/afero"

	"github.com/settle/settle/internal/atomicfile"
	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/plugin"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/tfconfig"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// This file has the names that are here only for those who come from upjet's pkg/terraform.
// Nothing else in the package uses them.

// SetupFn returns the setup for one of the caller's objects. Call it at every
// reconcile, so that rotated credentials are noticed.
type SetupFn[T any] func(ctx context.Context, object T) (Setup, error)

// StoreCleaner removes a workspace that is no longer needed. A
// [*WorkspaceStore] is one.
type StoreCleaner interface {
	Remove(ctx context.Context, key string) error
}

// Finalizer adds and removes a finalizer on the caller's objects.
type Finalizer[T any] interface {
	AddFinalizer(ctx context.Context, object T) error
	RemoveFinalizer(ctx context.Context, object T) error
}

// WorkspaceFinalizer is a [Finalizer] that lets an object go only once its
// workspace has gone.
type WorkspaceFinalizer[T any] struct {
	Finalizer[T]
	Store StoreCleaner
	// Key returns the key of an object's workspace.
	Key func(T) string
}

// NewWorkspaceFinalizer wraps finalizer.
func NewWorkspaceFinalizer[T any](store StoreCleaner, finalizer Finalizer[T], key func(T) string) *WorkspaceFinalizer[T] {
	return &WorkspaceFinalizer[T]{Finalizer: finalizer, Store: store, Key: key}
}

// RemoveFinalizer removes the workspace, and then the finalizer. If the
// workspace is busy or still holds an object, the finalizer stays.
func (f *WorkspaceFinalizer[T]) RemoveFinalizer(ctx context.Context, object T) error {
	if err := f.Store.Remove(ctx, f.Key(object)); err != nil {
		return err
	}
	return f.Finalizer.RemoveFinalizer(ctx, object)
}

// FileProducer writes the files with which a person runs a CLI on a workspace.
// A [DirStorage] has the configuration and the state already, and lacks only the
// variables.
type FileProducer struct {
	fileOptions
	module tfconfig.Module
	// ephemeral means that some of the variables have ephemeral values.
	ephemeral bool
}

// FileProducerOption configures a [FileProducer].
type FileProducerOption func(*fileOptions)

type fileOptions struct{ fs afero.Fs }

// WithFileSystem sets where files are written. The default is the disk.
func WithFileSystem(fs afero.Fs) FileProducerOption {
	return func(o *fileOptions) { o.fs = fs }
}

// NewFileProducer returns the producer of w's files. It reads the record, and
// may start the provider, unconfigured, to learn its schema.
func NewFileProducer(ctx context.Context, w *Workspace, opts ...FileProducerOption) (*FileProducer, error) {
	p := &FileProducer{fileOptions: withOptions(fileOptions{fs: afero.NewOsFs()}, opts), ephemeral: w.desired.origins != nil || w.setup.Origins != nil}
	err := w.inspect(ctx, OpValidate, func(ctx context.Context, t *task) (err error) {
		if err := t.load(ctx); err != nil {
			return err
		}
		if err := t.connect(ctx, provider.NeedSchemas, plugin.Managed); err != nil {
			return err
		}
		p.module, err = t.config.Export(t.hidden(t.journal.Record().Meta.Sensitive))
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// BuildMainTF returns the content of main.tf.json. It has a variable in place of
// each sensitive or write-only value, and of each of the provider's settings.
func (p *FileProducer) BuildMainTF() map[string]any {
	return tree.Reveal(p.module.Main).(map[string]any) // a copy
}

// WriteMainTF writes main.tf.json in dir.
func (p *FileProducer) WriteMainTF(dir string) error {
	return p.write(filepath.Join(dir, exportFile), p.module.Main)
}

// WriteVariables writes the values of those variables, in plain text, for the
// CLI's -var-file. The name must end in .json. Delete the file after use. If one
// of them is ephemeral, it writes nothing and returns [ErrInvalid].
func (p *FileProducer) WriteVariables(path string) error {
	if p.ephemeral {
		return errs.Invalidf("the variables have an ephemeral value, which is never written: give it to the CLI in a TF_VAR_ variable")
	}
	return p.write(path, p.module.Variables)
}

func (p *FileProducer) write(path string, content map[string]any) error {
	data, err := cli.Marshal(content)
	if err == nil {
		err = p.fs.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return atomicfile.Write(p.fs, path, data)
}

// EnsureTFState writes a state with no object in dir, unless there is one. A
// state that cannot be read is an [ErrBadRecord], and is left as it is.
func (p *FileProducer) EnsureTFState(dir string) error {
	path := filepath.Join(dir, stateFile)
	data, err := afero.ReadFile(p.fs, path)
	if err == nil {
		if _, err := tfstate.Parse(data); err != nil {
			return errs.BadRecordf("%s cannot be read: %w", path, err)
		}
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	data, err = tfstate.State{Serial: 1, Lineage: rand.Text()}.Encode()
	if err := errors.Join(err, p.fs.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	return atomicfile.Write(p.fs, path, data)
}

// ProviderRunner runs a provider for a CLI of the caller's own. Workspaces need
// none: they get their providers from a [ProviderScheduler].
type ProviderRunner interface {
	// Start returns the value for TF_REATTACH_PROVIDERS.
	Start(ctx context.Context) (attachment string, err error)
	Stop() error
}

// NoOpProviderRunner leaves it to the CLI to run the provider.
type NoOpProviderRunner struct{}

// NewNoOpProviderRunner returns a runner that runs nothing.
func NewNoOpProviderRunner() NoOpProviderRunner { return NoOpProviderRunner{} }

// Start returns an empty attachment.
func (NoOpProviderRunner) Start(context.Context) (string, error) { return "", nil }

// Stop does nothing.
func (NoOpProviderRunner) Stop() error { return nil }

// SharedProvider is a [ProviderRunner] that keeps one process running for any
// number of CLI commands. It is safe for concurrent use.
type SharedProvider struct {
	setup   Setup
	options processOptions

	mu      sync.Mutex
	process *provider.Process
}

// NewSharedProvider returns a runner for setup, which must have a Path or link
// its provider. It starts nothing yet.
func NewSharedProvider(setup Setup, opts ...SharedProviderOption) *SharedProvider {
	return &SharedProvider{setup: setup, options: withOptions(processOptions{}, opts)}
}

// Start returns the same attachment for as long as the process lives, and
// starts another once it has died.
func (p *SharedProvider) Start(ctx context.Context) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.process != nil && p.process.Err() != nil {
		p.process.Close()
		p.process = nil
	}
	if p.process == nil {
		launch, err := launchOf(ctx, p.setup)
		if err != nil {
			return "", err
		}
		if p.process, err = launch.Start(ctx, "", p.options.RunOptions); err != nil {
			return "", err
		}
	}
	return p.process.Attachment, nil
}

// Stop ends the process and waits until it is gone. Without a Start before it,
// that is an error.
func (p *SharedProvider) Stop() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.process == nil {
		return errors.New("stop the provider: it is not started")
	}
	p.process.Close()
	p.process = nil
	return nil
}
