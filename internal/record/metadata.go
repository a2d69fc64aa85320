package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// newestFormat is the newest version of the metadata. A record is written in the
// oldest format that no release can do harm with: see [Metadata.neededFormat].
const newestFormat = 2

// EncryptedFormat is the format of whatever package keyring has encrypted.
const EncryptedFormat = 100

// Metadata is settle's part of a record. It holds no secret.
type Metadata struct {
	Format int `json:"format"`

	Lineage  string      `json:"lineage,omitempty"`
	Type     string      `json:"type,omitempty"`
	Provider ProviderRef `json:"provider,omitzero"`
	Group    string      `json:"group,omitempty"`
	Timeouts Timeouts    `json:"timeouts,omitzero"`
	// Rank orders the members that an open [Inventory] does not list yet.
	Rank int `json:"rank,omitempty"`
	// Missing and Deletion are the resource's policies of those names. A prune obeys Deletion.
	// Missing is here to keep off a release that would make a vanished object again.
	Missing  string `json:"missing,omitempty"`
	Deletion string `json:"deletion,omitempty"`
	Object   Notes  `json:"object,omitzero"`
	// Sensitive is every path that the caller has ever marked. A value stays in
	// the state for a while after its parameter has gone.
	Sensitive []tree.Path `json:"sensitive,omitempty"`
	// Rotation is that of the resource when its object was made.
	Rotation string `json:"rotation,omitempty"`
	// DeposedRotation is the same for the object that was last deposed.
	DeposedRotation string `json:"deposedRotation,omitempty"`
	// Used means that the record holds an object, or once did.
	Used bool `json:"used,omitempty"`
	// KnewID means that the last object's ID was known before it was created.
	KnewID bool `json:"foreseen,omitempty"`
	// Export is a digest of the configuration that was last exported.
	Export string  `json:"export,omitempty"`
	Intent *Intent `json:"intent,omitempty"`
	// Overtaken are the creates whose objects may yet appear beside the recorded one.
	Overtaken []Overtaken `json:"overtaken,omitempty"`

	// Inventory is set, alone, in the record of a group.
	Inventory *Inventory `json:"inventory,omitempty"`
}

// neededFormat returns 2 if a release that knows only format 1 would lose or
// replace an object, or take it for finished, by ignoring one of m's fields. A field that
// releases with format 2 must not ignore needs a third, and newestFormat raised to that.
func (m Metadata) neededFormat() int {
	if m.Provider.Account != "" || m.Missing != "" || m.Deletion != "" || m.Object.Imported || len(m.Object.Unfinished) > 0 ||
		m.Inventory != nil && m.Inventory.Open {
		return 2
	}
	return 1
}

// AllAttributes stands in [Notes.Unfinished] for every attribute that is configured.
const AllAttributes = "*"

// Notes are what is known of the current object, and has no place in a state.
type Notes struct {
	// Created is when the object was first recorded, or zero if that is not known.
	Created time.Time `json:"created,omitzero"`

	// The rest is dropped once the object has been found as desired.

	// Unfinished are the attributes that a change which did not succeed may or may
	// not have set. The state cannot be trusted for those that cannot be read back.
	Unfinished []string `json:"unfinished,omitempty"`
	// Imported means that the state comes from an import, so that a plan to replace
	// the object may rest on nothing but what the import could not see.
	Imported bool `json:"imported,omitempty"`
	// Deleting means that a delete was sent, so that the object may well be gone.
	Deleting bool `json:"deleting,omitempty"`
}

// IsSettled reports whether n leaves nothing in doubt.
func (n Notes) IsSettled() bool { return len(n.Unfinished) == 0 && !n.Imported && !n.Deleting }

// ProviderRef is enough to find the setup that can destroy an object.
type ProviderRef struct {
	Source string `json:"source"`
	// Version is that of the provider that last wrote the object's state.
	Version string `json:"version,omitempty"`
	// Constraint is the versions that the caller allowed at the last write.
	Constraint string `json:"constraint,omitempty"`
	// Setup is the setup's name.
	Setup string `json:"setup,omitempty"`
	// Account is the caller's name for what the setup's credentials reach.
	Account string `json:"account,omitempty"`
	// Plain means that the setup had nothing but its requirement.
	Plain bool `json:"plain,omitempty"`
}

// Timeouts are those of the resource's own that a destroy needs, in nanoseconds.
type Timeouts struct {
	Read   time.Duration `json:"read,omitempty"`
	Delete time.Duration `json:"delete,omitempty"`
	// Consistency is how long the API may take to show a new object.
	Consistency time.Duration `json:"consistency,omitempty"`
}

// Action is an effect on an object.
type Action string

// The effects. A replacement is a create and a delete.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// Intent says that an effect may be under way.
type Intent struct {
	Action Action `json:"action"`
	// Nonce identifies the intent, and Writer the store that saved it.
	Nonce   string    `json:"nonce"`
	Writer  string    `json:"writer"`
	Started time.Time `json:"started"`
	// Lease names the lease that the writer held, if it had one.
	Lease string `json:"lease,omitempty"`
	// Deadline is when the writer is certain to have given up.
	Deadline time.Time `json:"deadline"`
	// Abandoned means that the writer gave up on a call that may go on, so that
	// not even the writer's death proves the effect to be over.
	Abandoned bool `json:"abandoned,omitempty"`
	// Ended is a time by which the call was over, if one is known.
	Ended time.Time `json:"ended,omitzero"`
	// Presumed means that Ended rests on an expired lease or on a person's word.
	Presumed bool `json:"presumed,omitempty"`
	// Changes are the attributes that an update sets.
	Changes []string `json:"changes,omitempty"`
	// OfDeposed means that a delete is that of a deposed object.
	OfDeposed bool `json:"ofDeposed,omitempty"`

	// The rest is for a create.

	// ExpectedID is where the object will be, and where nothing was beforehand.
	ExpectedID Locator `json:"absent,omitzero"`
	Repeatable bool    `json:"repeatable,omitempty"`
	Rotation   string  `json:"rotation,omitempty"`
	// Deposed is the key of the object that the new one is to replace.
	Deposed string `json:"deposed,omitempty"`
	// Search, if set, finds the object when there is no ExpectedID.
	Search *Search `json:"search,omitempty"`
	// Failed means that the provider, undisturbed, reported a failure and no object.
	Failed bool `json:"failed,omitempty"`
}

// CanLook reports whether the object of a create can be looked for.
func (in *Intent) CanLook() bool { return in.ExpectedID.IsSet() || in.Search != nil }

// Search says how to find an object whose ID the server assigns.
type Search struct {
	// By has the text that the object has at each path.
	By map[string]string `json:"by"`
	// Listed means that the provider lists the type, given Query. Otherwise a
	// function of the caller's does the search.
	Listed bool              `json:"listed,omitempty"`
	Query  map[string]string `json:"query,omitempty"`
	// Before are the IDs that matched before the create was sent.
	Before []string `json:"before,omitempty"`
}

// Overtaken is a create whose writer was presumed to have stopped, and whose object was
// not found. If that writer was only frozen, it can make the object until Deadline.
type Overtaken struct {
	Nonce    string    `json:"nonce"`
	Deadline time.Time `json:"deadline"`
	Search   Search    `json:"search"`
}

// Locator is what an object is imported by: an ID or an identity.
type Locator struct {
	ID       string         `json:"id,omitempty"`
	Identity map[string]any `json:"identity,omitzero"`
}

// LocatorOf returns the identity of an object that a provider has listed.
func LocatorOf(listed *tfstate.Object) (where Locator) {
	_ = tree.Unmarshal(listed.Identity, &where.Identity) // the engine has encoded it
	return where
}

// ErrNoObject returns the error of finding nothing at l.
func (l Locator) ErrNoObject() error {
	return fmt.Errorf("an object with %s is %w", l, errs.ErrNotFound)
}

// IsSet reports whether l locates anything.
func (l Locator) IsSet() bool { return l.ID != "" || l.Identity != nil }

func (l Locator) String() string {
	if l.Identity != nil {
		return "that identity"
	}
	return fmt.Sprintf("the ID %q", l.ID)
}

// Inventory lists everything that a group may have made. Each member comes after
// those that it may depend on, so they are destroyed from the end.
type Inventory struct {
	Members []Member `json:"members"`
	// Open means that records which name the group may exist and not be listed yet.
	Open bool `json:"open,omitempty"`
	// Approved is a plan that a gate has allowed and no pass has finished, by member.
	Approved map[string]Approved `json:"approved,omitempty"`
}

// Approved is what a plan does to one member. Package approval compares them.
type Approved struct {
	Action string `json:"action"`
	// Adopts means that the object is adopted first, and Sweeps that objects which it
	// has replaced are destroyed.
	Adopts    bool   `json:"adopts,omitempty"`
	Sweeps    bool   `json:"sweeps,omitempty"`
	MovedFrom string `json:"movedFrom,omitempty"`
	// Object is the ID of the object that is changed, masked if it is a secret.
	Object string `json:"object,omitempty"`
	// Attributes are those that an update changes.
	Attributes []string `json:"attributes,omitempty"`
	// Inputs is a digest of the configuration, less what was Unknown.
	Inputs  string      `json:"inputs,omitempty"`
	Unknown []tree.Path `json:"unknown,omitempty"`
}

// Member is one resource of a group.
type Member struct {
	Key string `json:"key"`
	// Recorded means that the member has had a record, so that the lack of one
	// is a loss, and not a sign that nothing was made yet.
	Recorded bool `json:"recorded,omitempty"`
	// Beside is how many of the members just before this one it does not depend on.
	Beside int `json:"beside,omitempty"`
}

// DecodeMetadata reads metadata. Its error continues a sentence about it.
func DecodeMetadata(data []byte) (m Metadata, err error) {
	var header struct{ Format int }
	switch err := json.Unmarshal(data, &header); {
	case err != nil:
		return m, fmt.Errorf("cannot be read: %w", err)
	case header.Format == EncryptedFormat:
		return m, errors.New("is encrypted, and the storage is not one that settle.Encrypted has returned")
	case header.Format > newestFormat:
		return m, fmt.Errorf("has format %d, and this release knows none newer than %d", header.Format, newestFormat)
	case header.Format < 1:
		return m, errors.New("has no format version")
	}
	if err := tree.Unmarshal(data, &m); err != nil {
		return m, fmt.Errorf("cannot be read: %w", err)
	}
	if needed := m.neededFormat(); m.Format > needed {
		return m, fmt.Errorf("has format %d but none of its fields: if you removed them on purpose, set the format to %d", m.Format, needed)
	}
	return m, nil
}

// Encode writes m for a person to read too.
func (m Metadata) Encode() ([]byte, error) {
	m.Format = m.neededFormat()
	data, err := json.MarshalIndent(m, "", "  ")
	return append(data, '\n'), err
}
