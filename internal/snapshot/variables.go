package snapshot

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/schema"
)

func (t *taker) declare(block *hcl.Block) {
	name := block.Labels[0]
	secret := t.variables[name]
	for _, mark := range []string{"sensitive", "ephemeral"} {
		if expr := attribute(block.Body, mark); expr != nil {
			v, _ := expr.Value(nil)
			v, err := convert.Convert(v, cty.Bool)
			secret = secret || err != nil || !v.RawEquals(cty.False)
		}
	}
	if secret && !t.variables[name] {
		t.Sensitive = append(t.Sensitive, name)
	}
	t.variables[name] = secret
	if expr := attribute(block.Body, "default"); secret && expr != nil {
		v, _ := expr.Value(nil)
		t.addSecrets(v)
	}
}

func (t *taker) addSecrets(value cty.Value) {
	for _, v := range cty.DeepValues(value) {
		if v.Type() == cty.String && v.IsKnown() && !v.IsNull() {
			t.Secrets = append(t.Secrets, v.AsString())
		}
	}
}

// setVariables checks the module's own variable files, and adds the caller's as
// files that the CLI loads after them. Unlike flags, those reach every command,
// and a person who runs the CLI in the working copy.
func (t *taker) setVariables(files []string, values map[string]json.RawMessage) error {
	prefix := "~settle"
	for _, name := range t.list(t.root) {
		if !isAutoVarFile(name) {
			continue
		}
		prefix = max(prefix, name) // they are loaded in the order of their names
		if err := t.addVarFile(name, filepath.Join(t.root.disk, name), t.Files[path.Join(t.Root, name)].Data); err != nil {
			return err
		}
	}
	for i, file := range files {
		info, err := os.Stat(file)
		if err != nil {
			return fmt.Errorf("read variables: %w", err)
		}
		if !info.Mode().IsRegular() {
			return fmt.Errorf("read variables: %s is not a regular file", file)
		}
		data, err := t.read(file, info)
		if err != nil {
			return fmt.Errorf("read variables: %w", err)
		}
		name := fmt.Sprintf("%s-%04d.auto.tfvars", prefix, i+1)
		if isJSON(file) {
			name += ".json"
		}
		if err := t.addVarFile(name, file, data); err != nil {
			return err
		}
	}
	if len(values) == 0 {
		return nil
	}
	undeclared := slices.DeleteFunc(slices.Sorted(maps.Keys(values)), t.isDeclared)
	if len(undeclared) > 0 {
		return fmt.Errorf("the module declares no variable named %s%s", strings.Join(undeclared, " or "), t.nearest(undeclared[0]))
	}
	data, err := cli.Marshal(values)
	if err != nil {
		return err
	}
	return t.addVarFile(prefix+"-variables.auto.tfvars.json", "variables.json", data)
}

func (t *taker) nearest(wrong string) string {
	return schema.Suggest(wrong, slices.Sorted(maps.Keys(t.variables)))
}

func (t *taker) isDeclared(name string) bool {
	_, ok := t.variables[name]
	return ok
}

// addVarFile puts data, which came from origin, in the root module as name.
func (t *taker) addVarFile(name, origin string, data []byte) error {
	text, err := cli.Decode(origin, data)
	if err != nil {
		return err
	}
	// A heredoc would otherwise take its line endings from the editor.
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	t.Files[path.Join(t.Root, name)] = File{Data: text}

	body, err := parse(origin, text)
	if err != nil {
		return err
	}
	attrs, diags := body.JustAttributes()
	if diags.HasErrors() {
		return diags
	}
	for _, variable := range slices.Sorted(maps.Keys(attrs)) {
		value, diags := attrs[variable].Expr.Value(nil)
		switch {
		case diags.HasErrors():
			return diags
		case !t.isDeclared(variable):
			t.Warnings = append(t.Warnings, fmt.Sprintf("%s:%d: the module declares no variable named %s",
				origin, attrs[variable].Range.Start.Line, variable))
		case t.variables[variable]:
			t.addSecrets(value)
		}
	}
	return nil
}
