package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/plugin"
	"github.com/settle/settle/internal/proc"
	"github.com/settle/settle/internal/testbed"
)

// baseline runs the commands that upjet's workspace runs, with none of our settings.
type baseline struct {
	testing.TB
	fixture
	kind, cli, root string
	env             []string
}

func newBaseline(tb testing.TB, kind string, fx fixture, shared bool) *baseline {
	env := map[string]string{"TF_CLI_CONFIG_FILE": testbed.CLIConfig(tb)}
	if shared {
		setup := fx.setup
		setup.Env = map[string]string{}
		for name := range plugin.Quiet {
			setup.Env[name] = ""
		}
		provider := settle.NewSharedProvider(setup)
		attachment, err := provider.Start(tb.Context())
		require.NoError(tb, err)
		tb.Cleanup(func() { require.NoError(tb, provider.Stop()) })
		env["TF_REATTACH_PROVIDERS"] = attachment
	}
	return &baseline{TB: tb, fixture: fx, kind: kind, cli: testbed.Tool(tb, *cliName), root: tb.TempDir(), env: proc.Environ(env)}
}

func (b *baseline) run(name string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(b.Context(), b.cli, args...)
	cmd.Dir, cmd.Env = filepath.Join(b.root, name), b.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%v: %w\n%s", args, err, out)
	}
	return out, nil
}

func (b *baseline) write(name string) {
	type object = map[string]any
	required, configuration := b.setup.Requirement, b.setup.Configuration
	if configuration == nil {
		configuration = object{}
	}
	provider := path.Base(required.Source)
	main, err := json.Marshal(object{
		"terraform": object{"required_providers": object{provider: object{"source": required.Source, "version": required.Version}}},
		"provider":  object{provider: configuration},
		"resource":  object{b.kind: object{"this": b.parameters(name)}},
	})
	require.NoError(b, err)
	require.NoError(b, os.Mkdir(filepath.Join(b.root, name), 0o700))
	require.NoError(b, os.WriteFile(filepath.Join(b.root, name, "main.tf.json"), main, 0o600))
}

func (b *baseline) create(name string) error {
	_, err := b.run(name, "init", "-input=false")
	if err == nil {
		_, err = b.run(name, "apply", "-auto-approve", "-input=false", "-lock=false", "-json")
	}
	return err
}

func (b *baseline) check(name string) error {
	if _, err := b.run(name, "apply", "-refresh-only", "-auto-approve", "-input=false", "-lock=false", "-json"); err != nil {
		return err
	}
	out, err := b.run(name, "plan", "-refresh=false", "-input=false", "-lock=false", "-json")
	if err == nil && !bytes.Contains(out, []byte("0 to add, 0 to change, 0 to destroy")) {
		err = fmt.Errorf("the plan is not empty:\n%s", out)
	}
	return err
}

func (b *baseline) checks(name string, ops int) row {
	b.write(name)
	require.NoError(b, b.create(name))
	return row{ops: ops, do: func(int) error { return b.check(name) }}
}

func (b *baseline) creates(name func(int) string, ops int) row {
	for i := range ops {
		b.write(name(i))
	}
	return row{ops: ops, do: func(i int) error { return b.create(name(i)) }}
}
