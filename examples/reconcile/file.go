package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/settle/settle"
)

type file struct {
	Providers map[string]providerEntry `yaml:"providers"`
	Resources []*resourceEntry         `yaml:"resources"`
}

type providerEntry struct {
	Source        string `yaml:"source"`
	Version       string `yaml:"version"`
	Configuration values `yaml:"configuration"`
}

type resourceEntry struct {
	Type          string      `yaml:"type"`
	Name          string      `yaml:"name"`
	Parameters    values      `yaml:"parameters"`
	AllowReplace  bool        `yaml:"allowReplace"`
	ID            string      `yaml:"id"`
	Adopt         *adoptEntry `yaml:"adopt"`
	IgnoreChanges []string    `yaml:"ignoreChanges"`
}

type adoptEntry struct {
	State   string `yaml:"state"`
	Address string `yaml:"address"`
}

func readFile(path string) ([]job, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var (
		jobs   []job
		seen   = map[string]bool{}
		states = map[string]func() (*settle.State, error){}
	)
	for i, entry := range f.Resources {
		if entry == nil {
			continue
		}
		j, err := f.job(entry)
		if err == nil && seen[j.resource.Key] {
			err = fmt.Errorf("%s is listed twice", j.resource.Key)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: resource %d: %w", path, i+1, err)
		}
		if from := entry.Adopt; from != nil {
			if states[from.State] == nil {
				states[from.State] = sync.OnceValues(func() (*settle.State, error) { return readState(path, from.State) })
			}
			j.adopt = func() (*settle.Instance, error) {
				state, err := states[from.State]()
				if err != nil {
					return nil, err
				}
				return state.Instance(from.Address)
			}
		}
		jobs, seen[j.resource.Key] = append(jobs, j), true
	}
	if len(jobs) == 0 {
		return nil, fmt.Errorf("%s lists no resources", path)
	}
	return jobs, nil
}

func parse(data []byte) (f file, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&f); err != nil && !errors.Is(err, io.EOF) {
		return f, err
	}
	for {
		var more any
		if err := decoder.Decode(&more); errors.Is(err, io.EOF) {
			return f, nil
		} else if err != nil || more != nil {
			return f, errors.Join(errors.New("there is more than one document"), err)
		}
	}
}

func (f file) job(entry *resourceEntry) (job, error) {
	prefix, _, _ := strings.Cut(entry.Type, "_")
	provider, found := f.Providers[prefix]
	switch {
	case entry.Type == "" || entry.Name == "":
		return job{}, errors.New("it needs a type and a name")
	case entry.Adopt != nil && (entry.Adopt.State == "" || entry.Adopt.Address == "" || entry.ID != ""):
		return job{}, errors.New("adopt needs a state and an address, and no id beside it")
	}
	j := job{
		resource: settle.Resource{
			Key: entry.Type + "." + entry.Name, Type: entry.Type, Name: entry.Name,
			Parameters: entry.Parameters, IgnoreChanges: entry.IgnoreChanges, ID: entry.ID,
		},
		setup: settle.Setup{
			Requirement:   settle.ProviderRequirement{Source: provider.Source, Version: provider.Version},
			Configuration: settle.ProviderConfiguration(provider.Configuration),
		},
	}
	if !found {
		j.err = fmt.Errorf("%s needs the provider %q, which is not under providers", entry.Type, prefix)
	}
	if entry.AllowReplace {
		j.resource.Replace = settle.ReplaceDestroyFirst
	}
	if entry.ID != "" {
		j.resource.Adopt = settle.AdoptRequired
	}
	return j, nil
}

// readState looks for a relative path beside the file that names it, and then
// in the working directory.
func readState(file, path string) (*settle.State, error) {
	beside := filepath.Join(filepath.Dir(file), path)
	if _, err := os.Stat(beside); err == nil && !filepath.IsAbs(path) {
		path = beside
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	state, err := settle.ParseState(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return state, nil
}
