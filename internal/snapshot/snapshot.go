// Package snapshot captures everything that the CLI reads to run a root module,
// and keeps a working copy equal to it.
package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/settle/settle/internal/cli"
)

// lockFile is the dependency lock file's name.
const lockFile = ".terraform.lock.hcl"

// Request says what to capture.
type Request struct {
	// Dir is the root module.
	Dir string
	// Root is where Dir goes in the snapshot's tree. It defaults to Dir's own
	// absolute path, which leaves room for every ../ that works there.
	Root string
	// Include are further files and directories, relative to Dir.
	Include []string
	// Exclude is a directory that is never entered.
	Exclude string
	// VarFiles and then Variables override the module's own variable files.
	VarFiles  []string
	Variables map[string]json.RawMessage
	// Flavor decides whether .tofu files count.
	Flavor cli.Flavor
}

// Snapshot is a tree of files and what they declare. Its JSON is stored.
type Snapshot struct {
	// Root is the root module's directory. It and the keys of Files are
	// slash-separated paths within the tree.
	Root  string          `json:"root"`
	Files map[string]File `json:"files"`
	// Requirements changes whenever init has to run again.
	Requirements string `json:"requirements"`
	// Backend is the backend's type: "local" if none is declared.
	Backend string `json:"backend"`
	// StatePath is where a local backend keeps the state, as the module has it.
	StatePath string `json:"statePath,omitempty"`
	// RemoteCalls are the names of the module calls that init has to install.
	RemoteCalls []string `json:"remoteCalls,omitempty"`
	// Secrets are the strings in the values of sensitive variables.
	Secrets []string `json:"secrets,omitempty"`
	// Sensitive names those variables, which the environment may set too.
	Sensitive []string `json:"sensitive,omitempty"`

	// Resources is the number of resource blocks and calls to remote modules.
	Resources int `json:"-"`
	// Warnings name the values in variable files that nothing declares.
	Warnings []string `json:"-"`
}

// File is one file's content.
type File struct {
	Data       []byte `json:"data"`
	Executable bool   `json:"executable,omitempty"`
}

// Take reads the root module, the local modules and files that it refers to,
// and its variables. It fails if a configuration or variable file does not
// parse, or if a module is empty.
func Take(r Request) (*Snapshot, error) {
	dir, err := resolve(r.Dir)
	if err != nil {
		return nil, fmt.Errorf("read the module: %w", err)
	}
	if r.Root == "" {
		r.Root = path.Join(".", filepath.ToSlash(strings.TrimPrefix(dir, filepath.VolumeName(dir))))
	}
	s := &Snapshot{Root: r.Root, Files: map[string]File{}, Backend: "local", StatePath: "terraform.tfstate"}
	t := &taker{
		Snapshot: s, root: place{disk: dir, tree: r.Root}, flavor: r.Flavor,
		origins: map[string]string{}, loaded: map[string]bool{}, requirements: map[string]bool{}, variables: map[string]bool{},
	}
	if r.Exclude != "" {
		if t.exclude, err = resolve(r.Exclude); err != nil {
			return nil, err
		}
	}
	if err := t.module(t.root, 0); err != nil {
		return nil, err
	}
	for _, name := range r.Include {
		if err := t.include(t.root, name); err != nil {
			return nil, err
		}
	}
	if err := t.setVariables(r.VarFiles, r.Variables); err != nil {
		return nil, err
	}
	if s.StatePath != "" {
		delete(s.Files, path.Join(s.Root, filepath.ToSlash(s.StatePath)))
	}
	t.require("lock", string(s.Files[path.Join(s.Root, lockFile)].Data))
	s.Requirements = Hash(slices.Sorted(maps.Keys(t.requirements))...)
	return s, nil
}

// HasLockFile reports whether the module pins its providers.
func (s *Snapshot) HasLockFile() bool {
	_, ok := s.Files[path.Join(s.Root, lockFile)]
	return ok
}

// RedirectState makes the module keep its state in file, a path relative to
// the top of the tree.
func (s *Snapshot) RedirectState(file string) error {
	// A relative path lets the whole state directory be moved.
	target := path.Join(strings.Repeat("../", strings.Count(path.Join(s.Root, "x"), "/")), file)
	type object = map[string]any
	data, err := cli.Marshal(object{"terraform": object{"backend": object{"local": object{"path": target}}}})
	s.Files[path.Join(s.Root, "~settle_override.tf.json")] = File{Data: data}
	return err
}

// Digest identifies the content of the files.
func (s *Snapshot) Digest() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		parts = append(parts, name, s.Files[name].digest())
	}
	return Hash(parts...)
}

// Emptied returns the files, relative to the root module, that are blank in s
// and were not in earlier. That is how a file looks while it is being saved.
func (s *Snapshot) Emptied(earlier *Snapshot) (names []string) {
	blank := func(f File) bool { return len(bytes.TrimSpace(f.Data)) == 0 }
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		if blank(s.Files[name]) && !blank(earlier.Files[name]) {
			names = append(names, relative(s.Root, name))
		}
	}
	return names
}

func (f File) digest() string { return fmt.Sprintf("%x %t", sha256.Sum256(f.Data), f.Executable) }

// Hash returns a hex SHA-256 of a list of strings.
func Hash(parts ...string) string {
	sum := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(sum, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// relative returns the path from one place in the tree to another.
func relative(from, to string) string {
	rel, _ := filepath.Rel(from, to) // both are local, so there is one
	return filepath.ToSlash(rel)
}
