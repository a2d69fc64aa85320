package inventory

import (
	"regexp"

	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/tfstate"
)

// Kept has the objects that must outlast a prune. The record of a member that is to be
// pruned may name one of them too. The zero value is ready for use.
type Kept struct {
	byLineage map[string]string
	byID      map[objectID][]keptObject
}

type objectID struct{ kind, setup, id string }

type keptObject struct {
	member string
	object *tfstate.Object
	// named means that the member names its object, as by an ID.
	named bool
}

var typeVersion = regexp.MustCompile(`_v\d+((alpha|beta)\d+)?$`)

// Unversioned returns one name for the types, such as x and x_v1, that can hold one object.
func Unversioned(resourceType string) string { return typeVersion.ReplaceAllString(resourceType, "") }

func objectIDOf(rec record.Record) objectID {
	return objectID{Unversioned(rec.State.Type), rec.Meta.Provider.Setup, rec.State.Current.ID()}
}

// Add keeps the object in the record of member, if there is one. named means that the
// member names its object, as by an ID.
func (k *Kept) Add(member string, rec record.Record, named bool) {
	if rec.State.Current == nil {
		return
	}
	if k.byID == nil {
		k.byLineage, k.byID = map[string]string{}, map[objectID][]keptObject{}
	}
	id := objectIDOf(rec)
	k.byLineage[rec.State.Lineage], k.byID[id] = member, append(k.byID[id], keptObject{member, rec.State.Current, named})
}

// Holder returns another member that keeps the object in the record of member, if any, and
// whether that record is the other half of a move.
func (k *Kept) Holder(member string, rec record.Record) (holder string, isCopy bool) {
	if !rec.IsLive() {
		return "", false
	}
	if holder := k.byLineage[rec.State.Lineage]; holder != "" && holder != member && rec.State.Lineage != "" {
		return holder, true
	}
	if obj := rec.State.Current; obj != nil {
		for _, other := range k.byID[objectIDOf(rec)] {
			if other.member != member && obj.IsSameAs(other.object) && (other.named || obj.HasNamesOf(other.object)) {
				return other.member, false
			}
		}
	}
	return "", false
}
