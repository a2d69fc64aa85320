// Package tfstate reads and writes the CLIs' state format, version 4.
package tfstate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/settle/settle/internal/tree"
)

// Limits on what Parse accepts.
const (
	MaxBytes = 256 << 20
	MaxDepth = 512
)

const formatVersion = 4

// TerraformVersion is the version that we claim to be, in states and to
// providers: the first with write-only attributes.
const TerraformVersion = "1.11.0"

// File is a whole state, with any number of resources.
type File struct {
	Version          int             `json:"version"`
	TerraformVersion string          `json:"terraform_version"`
	Serial           uint64          `json:"serial"`
	Lineage          string          `json:"lineage"`
	Outputs          json.RawMessage `json:"outputs"`
	Resources        []Resource      `json:"resources"`
}

// Resource is one resource block and its instances.
type Resource struct {
	Module    string    `json:"module,omitempty"`
	Mode      string    `json:"mode"`
	Type      string    `json:"type"`
	Name      string    `json:"name"`
	Provider  string    `json:"provider"`
	Instances []*Object `json:"instances"`
}

// Parse reads a state. Its errors never quote the content.
func Parse(data []byte) (*File, error) {
	switch {
	case len(data) > MaxBytes:
		return nil, fmt.Errorf("it exceeds the limit of %d MiB", MaxBytes>>20)
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("it is empty")
	case depth(data) > MaxDepth:
		return nil, fmt.Errorf("it is nested deeper than the limit of %d levels", MaxDepth)
	}
	var f struct {
		File
		Encrypted json.RawMessage `json:"encrypted_data"`
	}
	err := json.Unmarshal(data, &f)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		if syntax.Offset >= int64(len(data)) {
			return nil, fmt.Errorf("it is truncated after %d bytes", len(data))
		}
		return nil, fmt.Errorf("it is not JSON at byte %d", syntax.Offset)
	}
	mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case f.Encrypted != nil:
		return nil, errors.New("it is encrypted: use the output of `tofu state pull`")
	case f.Version > formatVersion:
		return nil, fmt.Errorf("its format version %d is newer than %d, the latest known", f.Version, formatVersion)
	case f.Version == 0:
		return nil, errors.New("it has no format version, so it is not a state file")
	case f.Version < formatVersion:
		return nil, fmt.Errorf("its format version %d is older than %d: refresh it once with a current CLI", f.Version, formatVersion)
	case isMistyped:
		return nil, fmt.Errorf("its field %s has the wrong type", mistyped.Field)
	case err != nil:
		return nil, err
	case f.Resources == nil:
		return nil, errors.New("it has no list of resources")
	}
	for _, r := range f.Resources {
		for _, o := range r.Instances {
			if err := o.compact(); err != nil {
				return nil, fmt.Errorf("an instance of %s %w", r.address(), err)
			}
		}
	}
	return &f.File, nil
}

// depth returns how deeply the JSON in data nests.
func depth(data []byte) (deepest int) {
	level, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			level++
			deepest = max(deepest, level)
		case c == '}' || c == ']':
			level--
		}
	}
	return deepest
}

func (r *Resource) address() string {
	if r.Module == "" {
		return r.Type + "." + r.Name
	}
	return r.Module + "." + r.Type + "." + r.Name
}

// ProviderAddress returns the provider that manages r, without any module or alias.
func (r *Resource) ProviderAddress() (tfaddr.Provider, error) {
	_, source, found := strings.Cut(r.Provider, `provider["`)
	source, _, closed := strings.Cut(source, `"]`)
	if !found || !closed {
		return tfaddr.Provider{}, fmt.Errorf("%s has the unreadable provider %q", r.address(), r.Provider)
	}
	return tfaddr.ParseProviderSource(source)
}

// Instance is one object of a File.
type Instance struct {
	Resource *Resource
	Object   *Object
	// HasDeposed means that an unfinished replacement left an older object too.
	HasDeposed bool
}

// Instances returns the managed objects by address, such as
// module.db["eu"].random_password.this[0].
func (f *File) Instances() (map[string]Instance, error) {
	all := map[string]Instance{}
	for i := range f.Resources {
		r := &f.Resources[i]
		if r.Mode != "managed" {
			continue
		}
		for _, o := range r.Instances {
			address, err := r.instanceAddress(o)
			if err != nil {
				return nil, err
			}
			instance := all[address]
			if instance.Resource = r; o.Deposed == "" {
				instance.Object = o
			} else {
				instance.HasDeposed = true
			}
			all[address] = instance
		}
	}
	return all, nil
}

func (r *Resource) instanceAddress(o *Object) (string, error) {
	var key any
	if o.IndexKey != nil {
		if err := tree.Unmarshal(o.IndexKey, &key); err != nil {
			return "", err
		}
	}
	switch key := key.(type) {
	case string:
		return fmt.Sprintf("%s[%q]", r.address(), key), nil
	case json.Number:
		return fmt.Sprintf("%s[%s]", r.address(), key), nil
	}
	return r.address(), nil
}
