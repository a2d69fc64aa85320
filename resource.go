package settle

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/tfconfig"
	"github.com/settle/settle/internal/timeout"
	"github.com/settle/settle/internal/tree"
)

// Resource is the desired state of one object. Key and Type are required.
type Resource struct {
	// Key says where the object's record is stored, and may be any text. It
	// must survive a restore from backup, so do not make it a Kubernetes UID.
	Key string
	// FormerKeys are keys that the resource has had. If Key has never held an object
	// and one of them does, its record is moved, with no call to the provider. In a
	// group they are those of members.
	FormerKeys []string
	// Type is the provider's resource type, such as "random_password". If it is
	// changed, the provider is asked to move the object's state to the new one.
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

	// Tainted says what to do about an object whose create failed halfway.
	Tainted TaintedPolicy
	// Missing says what to do if the object vanishes.
	Missing MissingPolicy
	// Deletion says what to do with the object when its group prunes it or is
	// destroyed. It is recorded, so it holds after the code that set it has gone.
	Deletion DeletionPolicy

	// ID is the import ID that the object has or will have. Knowing it lets a
	// create that was cut off be resolved without a person.
	ID string
	// Identity takes the place of ID, for a type that has an identity schema.
	Identity map[string]any
	// FindBy lets settle find an object whose ID the server assigns, if the reply to
	// its create is lost. It has the paths of parameters, such as tags["owner"], whose
	// values together no other resource has. They must be text, numbers or bools that
	// are not sensitive, and that the first request of a create sets. The provider must
	// be able to list the type, or else the store needs [WithFinder].
	FindBy []string
	// Adopt says what to do if an object already has that ID or identity. An
	// object that would have to be replaced is never adopted.
	Adopt AdoptPolicy
	// From is an object in an existing state, to be taken over if Key has never
	// held one.
	From *Instance
	// Repeatable says that it does no harm to create the object twice, as with a
	// random_password. A create that was cut off is then made again, where it
	// would otherwise give an [*UnconfirmedCreateError].
	Repeatable bool

	// AlwaysPlan exempts the resource from [WithPlanReuse]. Set it if the plan reads a
	// file or the clock, as that of a helm_release with a local chart does.
	AlwaysPlan bool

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

// TaintedPolicy says what becomes of an object that its provider returned beside
// the failure of its create. One whose create settle itself cut off is not tainted.
type TaintedPolicy string

const (
	// TaintedReplace replaces it, if the [ReplacePolicy] allows. It is the default.
	TaintedReplace TaintedPolicy = ""
	// TaintedKeep keeps it if it can be read, and finishes it with an update.
	TaintedKeep TaintedPolicy = "Keep"
)

// MissingPolicy says whether an object that has vanished is made again.
type MissingPolicy string

const (
	// MissingRecreate creates another. It is the default.
	MissingRecreate MissingPolicy = ""
	// MissingRefuse returns [ErrNotFound], and keeps the record as it is, until the
	// object is back, its key is destroyed, or the resource has a new Rotation.
	MissingRefuse MissingPolicy = "Refuse"
)

// DeletionPolicy says what a group does with the object of a member that it lets go.
// It does not bind a replacement, or a Destroy of the member's own key.
type DeletionPolicy string

const (
	// DeletionDelete destroys it. It is the default.
	DeletionDelete DeletionPolicy = ""
	// DeletionOrphan leaves it as it is, and deletes its record.
	DeletionOrphan DeletionPolicy = "Orphan"
	// DeletionRefuse returns [ErrRefused] before any member is destroyed.
	DeletionRefuse DeletionPolicy = "Refuse"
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

// Timeouts bound the steps of an operation. Zero leaves a default in force, and a
// default gives way to a provider that allows itself more, by a timeouts block
// among the parameters or by a default of its own.
type Timeouts struct {
	Create, Update, Delete time.Duration
	// Read bounds each step that changes nothing: a read, a plan, an import,
	// or a call to storage.
	Read time.Duration
	// Consistency is how long the API may take to show a new object. Until then,
	// the object's absence is only a retryable error, and a create whose result was
	// lost is not made again. Setting it also has each delete checked by a read.
	//
	// By default absence is believed after three reads in half a second, and a
	// lost create that is looked for by [Resource.FindBy] is given 30 seconds.
	Consistency time.Duration
}

func (t Timeouts) or(defaults Timeouts) Timeouts {
	choose := func(own, fallback time.Duration) time.Duration { return min(cmp.Or(own, fallback), timeout.Longest) }
	return Timeouts{
		Create: choose(t.Create, defaults.Create), Update: choose(t.Update, defaults.Update), Delete: choose(t.Delete, defaults.Delete),
		Read: choose(t.Read, defaults.Read), Consistency: choose(t.Consistency, defaults.Consistency),
	}
}

func (t Timeouts) of(action record.Action) time.Duration {
	return map[record.Action]time.Duration{record.Create: t.Create, record.Update: t.Update, record.Delete: t.Delete}[action]
}

// desired is a Resource that has been checked, and copied out of the caller's
// reach, since an operation may outlast the call that began it.
type desired struct {
	Resource // without its maps and its IgnoreChanges
	// spec is nil for a destroy that has only a record to go by.
	spec *tfconfig.Spec
	// digest is that of spec. lastingDigest leaves out the ephemeral values, whose origins follow.
	digest, lastingDigest tree.Sum
	origins               []tree.Origin
	// identity is a tree, which a preview may have left partly unknown.
	identity any
}

func newDesired(r Resource) (*desired, error) {
	r.Name, r.FindBy, r.FormerKeys = cmp.Or(r.Name, "this"), slices.Clone(r.FindBy), slices.Clone(r.FormerKeys)
	if err := r.check(); err != nil {
		return nil, errs.Invalid(err)
	}
	d := &desired{Resource: r, spec: &tfconfig.Spec{
		Type: r.Type, Name: r.Name, IgnoreChanges: slices.Clone(r.IgnoreChanges),
		PreventDestroy: r.Replace == ReplaceRefuse, CreateFirst: r.Replace == ReplaceCreateFirst,
	}}
	if t := r.Timeouts; t != (Timeouts{}) {
		d.spec.Timeouts = map[string]time.Duration{"create": t.Create, "read": t.Read, "update": t.Update, "delete": t.Delete}
	}
	d.Parameters, d.CreateParameters, d.Identity, d.IgnoreChanges = nil, nil, nil, nil
	var failures [3]error
	d.spec.Parameters, failures[0] = copyTree(r.Parameters)
	d.spec.CreateParameters, failures[1] = copyTree(r.CreateParameters)
	d.identity, failures[2] = copyTree(r.Identity)
	if err := errors.Join(failures[:]...); err != nil {
		return nil, errs.Invalid(err)
	}
	if tree.Origins(d.identity) != nil {
		return nil, errs.Invalidf("the Identity is stored, so it may have no ephemeral value")
	}
	d.digest, d.origins = d.spec.Digest(), tree.Origins(d.spec.Parameters, d.spec.CreateParameters)
	if d.lastingDigest = d.digest; d.origins != nil {
		d.lastingDigest = d.spec.WithoutEphemeral().Digest()
	}
	return d, nil
}

func (r *Resource) check() error {
	t := r.Timeouts
	switch {
	case r.Type == "":
		return errors.New("the resource has no Type")
	case r.Name != "this" && !tree.IsName(r.Name):
		return fmt.Errorf("the name %q must start with a letter and have only letters, digits, _ and -", r.Name)
	case !slices.Contains([]ReplacePolicy{ReplaceRefuse, ReplaceDestroyFirst, ReplaceCreateFirst}, r.Replace):
		return fmt.Errorf("there is no Replace policy %q: choose %q or %q, or none", r.Replace, ReplaceDestroyFirst, ReplaceCreateFirst)
	case !slices.Contains([]AdoptPolicy{AdoptNever, AdoptIfPresent, AdoptRequired}, r.Adopt):
		return fmt.Errorf("there is no Adopt policy %q: choose %q or %q, or none", r.Adopt, AdoptIfPresent, AdoptRequired)
	case r.Tainted != TaintedReplace && r.Tainted != TaintedKeep:
		return fmt.Errorf("there is no Tainted policy %q: choose %q, or none", r.Tainted, TaintedKeep)
	case r.Missing != MissingRecreate && r.Missing != MissingRefuse:
		return fmt.Errorf("there is no Missing policy %q: choose %q, or none", r.Missing, MissingRefuse)
	case !slices.Contains([]DeletionPolicy{DeletionDelete, DeletionOrphan, DeletionRefuse}, r.Deletion):
		return fmt.Errorf("there is no Deletion policy %q: choose %q or %q, or none", r.Deletion, DeletionOrphan, DeletionRefuse)
	case slices.ContainsFunc(r.FormerKeys, func(key string) bool { return key == r.Key || checkKey(key) != nil }):
		return errors.New("each of FormerKeys must be a valid key other than Key")
	case r.ID != "" && r.Identity != nil:
		return errors.New("set ID or Identity, not both")
	case r.Adopt != AdoptNever && r.ID == "" && r.Identity == nil:
		return errors.New("adopting needs an ID or an Identity")
	case min(t.Create, t.Read, t.Update, t.Delete, t.Consistency) < 0:
		return errors.New("a timeout is negative")
	}
	if err := cmp.Or(tree.CheckUnprinted(r.Key), tree.CheckUnprinted(r.ID), tree.CheckUnprinted(r.Rotation)); err != nil {
		return fmt.Errorf("the Key, the ID or the Rotation: %w", err)
	}
	return nil
}

// parameters returns the trees of the parameters and the create parameters.
func (d *desired) parameters() []any {
	if d.spec == nil {
		return nil
	}
	return []any{d.spec.Parameters, d.spec.CreateParameters}
}

// subject tells d from every other resource. One with no key goes by its parameters.
func (d *desired) subject() string {
	if d.Key == "" {
		return "\xff" + string(d.lastingDigest[:]) // no key has that byte
	}
	return d.Key
}

// locator returns the ID or the identity that the object has or will have.
func (d *desired) locator() record.Locator {
	identity, _ := tree.Reveal(d.identity).(map[string]any)
	return record.Locator{ID: d.ID, Identity: identity}
}
