package testprovider

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/settle/settle/internal/tree"
)

// Cloud is the directory in which the providers keep their objects, one JSON
// file each. It is the value of their one setting, "cloud". Nothing in it is
// random, so equal calls leave equal files.
type Cloud string

// Object is an object's attributes, as a state has them.
type Object map[string]any

// IDs returns the ID of every object, in order.
func (c Cloud) IDs() (ids []string, err error) {
	files, err := os.ReadDir(string(c))
	for _, file := range files {
		if id, ok := strings.CutSuffix(file.Name(), ".json"); ok {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Get returns an object, or nil if there is none.
func (c Cloud) Get(id string) (obj Object, err error) {
	data, err := c.read(id + ".json")
	if data == nil {
		return nil, err
	}
	return obj, tree.Unmarshal(data, &obj)
}

// Put creates or overwrites an object.
func (c Cloud) Put(id string, obj Object) error {
	data, err := json.Marshal(obj)
	if err != nil {
		return err
	}
	return os.WriteFile(c.path(id+".json"), data, 0o600)
}

// Delete removes an object.
func (c Cloud) Delete(id string) error { return os.Remove(c.path(id + ".json")) }

// newID lets objects of one name exist side by side, as name-1, name-2 and so on.
func (c Cloud) newID(name string) string {
	for n := 1; ; n++ {
		id := fmt.Sprintf("%s-%d", name, n)
		if _, err := os.Stat(c.path(id + ".json")); err != nil {
			return id
		}
	}
}

func (c Cloud) path(name string) string { return filepath.Join(string(c), name) }

func (c Cloud) read(name string) ([]byte, error) {
	data, err := os.ReadFile(c.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Fault is a way for the providers to go wrong. It is also their error's text.
type Fault string

// The faults.
const (
	Healthy Fault = ""
	// RefuseCreate fails a create before there is an object.
	RefuseCreate Fault = "the create was refused"
	// FailHalfway fails a create or an update after it has taken effect.
	FailHalfway Fault = "it failed halfway"
	// RefuseDelete fails a delete, and keeps the object.
	RefuseDelete Fault = "the delete was refused"
	// RefuseRead fails a read.
	RefuseRead Fault = "the read was refused"
	// Inconsistent has a create or an update return another note than was planned.
	Inconsistent Fault = "not what was planned"
)

// SetFault makes f happen from now on.
func (c Cloud) SetFault(f Fault) error { return os.WriteFile(c.path("fault"), []byte(f), 0o600) }

// fault returns an error if f is in force.
func (c Cloud) fault(f Fault) error {
	current, err := c.read("fault")
	if Fault(current) == f {
		return errors.New(string(f))
	}
	return err
}

// Call is a create, update or delete, with what the provider was given that no
// state shows.
type Call struct {
	Verb, ID string
	Timeout  time.Duration
	// Token is the write-only attribute token_wo.
	Token string
	// Private is the framework provider's private data: how many times it has
	// written the object. SDK v2 keeps its own there, the timeouts.
	Private string
}

// Calls returns every call so far, in order.
func (c Cloud) Calls() (calls []Call, _ error) {
	data, err := c.read("calls")
	for line := range bytes.Lines(data) {
		var call Call
		err = errors.Join(err, json.Unmarshal(line, &call))
		calls = append(calls, call)
	}
	return calls, err
}

func (c Cloud) record(call Call) error {
	f, err := os.OpenFile(c.path("calls"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(f).Encode(call), f.Close())
}

// write ends a create or an update.
func (c Cloud) write(call Call, obj Object) error {
	return errors.Join(c.record(call), c.Put(call.ID, obj), c.fault(FailHalfway))
}

func (c Cloud) destroy(call Call) error {
	if err := c.fault(RefuseDelete); err != nil {
		return err
	}
	return errors.Join(c.record(call), c.Delete(call.ID))
}

func (c Cloud) fetch(id string) (Object, error) {
	if err := c.fault(RefuseRead); err != nil {
		return nil, err
	}
	return c.Get(id)
}

// lookUp is fetch for a data source, to which an absent object is an error.
func (c Cloud) lookUp(id string) (Object, error) {
	obj, err := c.fetch(id)
	if obj == nil && err == nil {
		err = fmt.Errorf("there is no thing %q", id)
	}
	return obj, err
}
