package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/settle/settle/internal/cli"
)

const maxModuleDepth = 64

var (
	moduleSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "terraform"},
		{Type: "provider", LabelNames: []string{"name"}},
		{Type: "module", LabelNames: []string{"name"}},
		{Type: "variable", LabelNames: []string{"name"}},
		{Type: "resource", LabelNames: []string{"type", "name"}},
		{Type: "data", LabelNames: []string{"type", "name"}},
		{Type: "ephemeral", LabelNames: []string{"type", "name"}},
		{Type: "output", LabelNames: []string{"name"}},
		{Type: "removed"},
	}}
	settingsSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "backend", LabelNames: []string{"type"}},
		{Type: "state_store", LabelNames: []string{"type"}},
		{Type: "cloud"},
	}}
)

// module adds the module in dir, and those that it calls.
func (t *taker) module(dir place, depth int) error {
	if depth > maxModuleDepth {
		return fmt.Errorf("modules are nested deeper than %d levels at %s", maxModuleDepth, dir.disk)
	}
	if dir.disk == t.exclude {
		return fmt.Errorf("the module %s is the state directory", dir.disk)
	}
	if err := t.copy(dir, nil); err != nil {
		return err
	}
	if t.loaded[dir.tree] {
		return nil
	}
	t.loaded[dir.tree] = true
	names := t.configurationFiles(dir)
	if len(names) == 0 {
		return fmt.Errorf("%s has no .tf or .tf.json file", dir.disk)
	}
	blocks := 0
	for _, name := range names {
		text, err := t.decode(dir, name)
		if err != nil {
			return err
		}
		body, err := parse(filepath.Join(dir.disk, name), text)
		if err != nil {
			return err
		}
		content, _, diags := body.PartialContent(moduleSchema)
		if diags.HasErrors() {
			return diags
		}
		blocks += len(content.Blocks)
		for _, block := range content.Blocks {
			if err := t.block(dir, block, text, depth); err != nil {
				return err
			}
		}
		if err := t.filesReadBy(dir, body); err != nil {
			return err
		}
	}
	if blocks == 0 && depth == 0 {
		return fmt.Errorf("the module %s is empty", dir.disk)
	}
	return nil
}

// configurationFiles returns those that the CLI loads, in its order.
func (t *taker) configurationFiles(dir place) []string {
	var primary, overrides []string
	all := t.list(dir)
	for _, name := range all {
		if !IsConfiguration(name) {
			continue
		}
		native := strings.TrimSuffix(name, ".json")
		stem := strings.TrimSuffix(native, path.Ext(native))
		if path.Ext(native) == ".tofu" {
			if t.flavor != cli.OpenTofu {
				continue
			}
		} else if t.flavor == cli.OpenTofu && slices.Contains(all, stem+".tofu"+name[len(native):]) {
			continue
		}
		if stem == "override" || strings.HasSuffix(stem, "_override") {
			overrides = append(overrides, name)
		} else {
			primary = append(primary, name)
		}
	}
	return append(primary, overrides...)
}

// decode replaces a file with its plain UTF-8 text.
func (t *taker) decode(dir place, name string) ([]byte, error) {
	key := path.Join(dir.tree, name)
	text, err := cli.Decode(filepath.Join(dir.disk, name), t.Files[key].Data)
	t.Files[key] = File{Data: text}
	return text, err
}

func (t *taker) block(dir place, block *hcl.Block, text []byte, depth int) error {
	switch block.Type {
	case "terraform":
		for _, piece := range source(block.Body, text) {
			t.require("terraform", dir.tree, piece)
		}
		if depth == 0 {
			return t.backend(block.Body)
		}
	case "provider":
		t.require("provider", block.Labels[0])
	case "resource", "data", "ephemeral":
		implied, _, _ := strings.Cut(block.Labels[0], "_")
		t.require("provider", implied)
		if block.Type == "resource" {
			t.Resources++
		}
	case "variable":
		if depth == 0 {
			t.declare(block)
		}
	case "module":
		return t.call(dir, block, text, depth)
	}
	return nil
}

func (t *taker) require(parts ...string) { t.requirements[Hash(parts...)] = true }

func (t *taker) backend(settings hcl.Body) error {
	content, _, diags := settings.PartialContent(settingsSchema)
	if diags.HasErrors() {
		return diags
	}
	for _, block := range content.Blocks {
		t.Backend, t.StatePath = block.Type, ""
		if block.Type == "backend" {
			t.Backend = block.Labels[0]
		}
		if t.Backend != "local" {
			continue
		}
		t.StatePath = "terraform.tfstate"
		if expr := attribute(block.Body, "path"); expr != nil {
			if t.StatePath, _ = constant(expr, nil); t.StatePath == "" {
				return fmt.Errorf("%s: the local backend's path must be a plain string", expr.Range())
			}
		}
	}
	return nil
}

func (t *taker) call(dir place, block *hcl.Block, text []byte, depth int) error {
	for _, name := range []string{"source", "version"} {
		if expr := attribute(block.Body, name); expr != nil {
			t.require("module", dir.tree, block.Labels[0], name, string(expr.Range().SliceBytes(text)))
		}
	}
	address, _ := constant(attribute(block.Body, "source"), nil)
	address = strings.ReplaceAll(address, `\`, "/")
	if !strings.HasPrefix(address, "./") && !strings.HasPrefix(address, "../") {
		t.Resources++
		t.RemoteCalls = append(t.RemoteCalls, block.Labels[0])
		return nil
	}
	child, err := dir.follow(address)
	if err != nil {
		return fmt.Errorf("%s: read module %q: %w", block.DefRange, block.Labels[0], err)
	}
	return t.module(child, depth+1)
}

// filesReadBy adds what body reads from outside its module, as in
// file("${path.module}/../policy.json"). Were those missing, fileset and
// fileexists would give a wrong answer and no error.
func (t *taker) filesReadBy(dir place, body hcl.Body) (err error) {
	native, ok := body.(*hclsyntax.Body)
	if !ok {
		return nil
	}
	const here = "<module>" // no path starts so
	paths := &hcl.EvalContext{Variables: map[string]cty.Value{"path": cty.ObjectVal(map[string]cty.Value{
		"module": cty.StringVal(here), "root": cty.StringVal("."), "cwd": cty.StringVal("."),
	})}}
	_ = hclsyntax.VisitAll(native, func(node hclsyntax.Node) hcl.Diagnostics {
		call, ok := node.(*hclsyntax.FunctionCallExpr)
		if !ok || len(call.Args) == 0 || !strings.HasPrefix(call.Name, "file") && call.Name != "templatefile" {
			return nil
		}
		name, _ := constant(call.Args[0], paths)
		if call.Name == "fileset" && len(call.Args) > 1 {
			pattern, _ := constant(call.Args[1], paths)
			name += "/" + fixedPart(pattern)
		}
		from := t.root
		if rest, ok := strings.CutPrefix(name, here+"/"); ok {
			from, name = dir, rest
		}
		if strings.HasPrefix(path.Clean(name)+"/", "../") {
			if failure := t.include(from, name); !errors.Is(failure, fs.ErrNotExist) {
				err = errors.Join(err, failure)
			}
		}
		return nil
	})
	return err
}

// fixedPart returns the path that everything which matches a pattern is at or below.
func fixedPart(pattern string) string {
	if i := strings.IndexAny(pattern, `*?[{\`); i >= 0 {
		pattern, _ = path.Split(pattern[:i])
	}
	return pattern
}
