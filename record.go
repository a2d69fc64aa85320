package settle

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// recordFormat is the version of the metadata. A field may be added without
// raising it only if a release that drops the field does no harm.
const recordFormat = 1

// record is a Record, decoded. It is never changed in place.
type record struct {
	version string
	state   tfstate.State
	// meta is zero beside a state that a CLI wrote by itself.
	meta metadata
}

// metadata is settle's part of a record. It holds no secret.
type metadata struct {
	Format int `json:"format"`

	Lineage  string      `json:"lineage,omitempty"`
	Type     string      `json:"type,omitempty"`
	Provider providerRef `json:"provider,omitzero"`
	Group    string      `json:"group,omitempty"`
	// Sensitive is every path that the caller has ever marked. A value stays in
	// the state for a while after its parameter has gone.
	Sensitive []tree.Path `json:"sensitive,omitempty"`
	// Rotation is that of the resource when its object was made.
	Rotation string `json:"rotation,omitempty"`
	// DeposedRotation is the same for the object that was last deposed.
	DeposedRotation string `json:"deposedRotation,omitempty"`
	// Used means that the record holds an object, or once did.
	Used bool `json:"used,omitempty"`
	// Foreseen means that the last object's ID was known before it was created.
	Foreseen bool `json:"foreseen,omitempty"`
	// Export is a digest of the configuration that was last exported.
	Export string  `json:"export,omitempty"`
	Intent *intent `json:"intent,omitempty"`

	// Inventory is set, alone, in the record of a group.
	Inventory *inventory `json:"inventory,omitempty"`
}

// providerRef is enough to find the setup that can destroy an object.
type providerRef struct {
	Source string `json:"source"`
	// Version is that of the provider that last wrote the object's state.
	Version string `json:"version,omitempty"`
	Setup   string `json:"setup,omitempty"`
	// Plain means that the setup had nothing but its requirement.
	Plain bool `json:"plain,omitempty"`
}

// intent says that an effect may be under way.
type intent struct {
	Action   Action    `json:"action"`
	Nonce    string    `json:"nonce"`
	Writer   string    `json:"writer"`
	Started  time.Time `json:"started"`
	Deadline time.Time `json:"deadline"`
	// Abandoned means that the writer gave up on a call that may go on, so that
	// not even its death proves the effect to be over.
	Abandoned bool `json:"abandoned,omitempty"`

	// The rest is for a create.

	// Absent is where the object will be, and where nothing was beforehand.
	Absent     locator `json:"absent,omitzero"`
	Repeatable bool    `json:"repeatable,omitempty"`
	Rotation   string  `json:"rotation,omitempty"`
	// Deposed is the key of the object that the new one is to replace.
	Deposed string `json:"deposed,omitempty"`
}

func (r *record) exists() bool { return r.version != "" }

// isLive reports whether forgetting r could leak an object.
func (r *record) isLive() bool {
	return !r.state.IsEmpty() || r.meta.Intent != nil || r.meta.Inventory != nil && len(r.meta.Inventory.Members) > 0
}

// isOutside reports whether r is someone else's, though it has the key that a
// member of group would have.
func (r *record) isOutside(group string) bool { return r.meta.Format != 0 && r.meta.Group != group }

// restore makes a deposed object the current one again.
func (r *record) restore(deposed *tfstate.Object) {
	r.state.Set(deposed.Deposed, nil)
	r.state.Current = deposed.With(func(o *tfstate.Object) { o.Deposed = "" })
	r.meta.Rotation = r.meta.DeposedRotation
}

// hold makes obj the current object. If it turns out to be a deposed one too, it
// must not be destroyed as that.
func (r *record) hold(obj *tfstate.Object, imported bool) {
	r.state.Current, r.meta.Used = obj, true
	for _, deposed := range r.state.Deposed {
		if imported && deposed.IsSameAs(obj) {
			r.state.Set(deposed.Deposed, nil)
		}
	}
}

func badRecord(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrBadRecord, fmt.Errorf(format, args...))
}

func decodeRecord(stored Record) (_ *record, err error) {
	r := &record{version: stored.Version}
	if !r.exists() {
		return r, nil
	}
	if stored.Metadata != nil {
		if r.meta, err = decodeMetadata(stored.Metadata); err != nil {
			return nil, badRecord("its metadata %w", err)
		}
	}
	switch {
	case r.meta.Inventory != nil:
		return r, nil
	case stored.State == nil:
		return nil, badRecord("its state is missing")
	}
	if r.state, err = tfstate.Decode(stored.State); err != nil {
		return nil, badRecord("its state cannot be read: %w", err)
	}
	if r.meta.Lineage != "" && r.state.Lineage != r.meta.Lineage {
		return nil, badRecord("its state has the lineage %q, but %q was recorded", r.state.Lineage, r.meta.Lineage)
	}
	r.meta.Used = r.meta.Used || !r.state.IsEmpty()
	return r, nil
}

func decodeMetadata(data []byte) (m metadata, err error) {
	var header struct{ Format int }
	switch err := json.Unmarshal(data, &header); {
	case err != nil:
		return m, fmt.Errorf("cannot be read: %w", err)
	case header.Format > recordFormat:
		return m, fmt.Errorf("has format %d, and this release knows none newer than %d", header.Format, recordFormat)
	case header.Format < 1:
		return m, errors.New("has no format version")
	}
	if err := tree.Unmarshal(data, &m); err != nil {
		return m, fmt.Errorf("cannot be read: %w", err)
	}
	return m, nil
}

func (m metadata) encode() ([]byte, error) {
	m.Format = recordFormat
	data, err := json.MarshalIndent(m, "", "  ")
	return append(data, '\n'), err
}
