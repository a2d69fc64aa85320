package settle

import (
	"cmp"
	"time"
)

// Resource is the desired state of one object. Key and Type are required.
type Resource struct {
	// Key says where the object's record is stored, and may be any text. It
	// must survive a restore from backup, so do not make it a Kubernetes UID.
	Key string
	// Type is the provider's resource type, such as "random_password".
	Type string
	// Name is the resource's name in the files that a CLI reads. The default
	// is "this".
	Name string

	// Parameters are the resource's arguments, shaped as in a .tf.json file. They
	// are data: "${x}" is that text. A value is nil, a bool, a string, a number,
	// a slice or map of values, a [Value], or anything with a JSON form. A block
	// is a map, and several are a slice of maps.
	//
	// They may nest 100 deep and total 16 MiB.
	Parameters map[string]any
	// CreateParameters fill the gaps in Parameters when the object is created,
	// and are ignored afterwards.
	CreateParameters map[string]any
	// IgnoreChanges are paths, such as size, rule[0].port or tags["team"], that
	// keep whatever value the object has. "*" stands for all of them.
	IgnoreChanges []string

	// Replace says what to do about a change that cannot be made in place.
	Replace ReplacePolicy
	// Rotation forces a replacement, under the Replace policy, whenever it takes
	// a new value other than "". Use a counter or a date.
	Rotation string

	// ID is the import ID that the object has or will have. Knowing it lets a
	// create that was cut off be resolved without a person.
	ID string
	// Identity takes the place of ID, for a type that has an identity schema.
	Identity map[string]any
	// Adopt says what to do if an object already has that ID or identity.
	Adopt AdoptPolicy
	// From is an object in an existing state, to be taken over if Key has never
	// held one.
	From *Instance
	// Repeatable says that it does no harm to create the object twice, as with a
	// random_password. A create that was cut off is then made again, where it
	// would otherwise give an [*UnconfirmedCreateError].
	Repeatable bool

	// Timeouts override the store's. They are passed on to the provider too, if
	// the type takes them.
	Timeouts Timeouts
}

// ReplacePolicy says whether an object may be replaced, and in which order.
type ReplacePolicy string

const (
	// ReplaceRefuse returns a [*ReplacementError] instead. It is the default.
	ReplaceRefuse ReplacePolicy = ""
	// ReplaceDestroyFirst destroys the old object, then creates the new one.
	ReplaceDestroyFirst ReplacePolicy = "DestroyFirst"
	// ReplaceCreateFirst creates the new object, then destroys the old one.
	// The two must be able to exist side by side.
	ReplaceCreateFirst ReplacePolicy = "CreateFirst"
)

// AdoptPolicy says whether an object that settle did not create may be taken over.
type AdoptPolicy string

const (
	// AdoptNever returns [ErrExists] if there is such an object. It is the default.
	AdoptNever AdoptPolicy = ""
	// AdoptIfPresent imports the object if it exists, and creates it if not.
	AdoptIfPresent AdoptPolicy = "IfPresent"
	// AdoptRequired returns [ErrNotFound] instead of making a first create.
	AdoptRequired AdoptPolicy = "Required"
)

// Timeouts bound the steps of an operation. Zero leaves a default in force.
type Timeouts struct {
	Create, Update, Delete time.Duration
	// Read bounds each step that changes nothing: a read, a plan, an import,
	// or a call to storage.
	Read time.Duration
}

func (t Timeouts) or(defaults Timeouts) Timeouts {
	return Timeouts{
		Create: cmp.Or(t.Create, defaults.Create), Update: cmp.Or(t.Update, defaults.Update),
		Delete: cmp.Or(t.Delete, defaults.Delete), Read: cmp.Or(t.Read, defaults.Read),
	}
}
