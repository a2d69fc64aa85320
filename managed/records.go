package managed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle"
)

// GroupKey returns the key of an object's group: APIGROUP/KIND/NAMESPACE/NAME. The
// keys of all its records start with that.
func GroupKey(kind schema.GroupKind, object types.NamespacedName) string {
	return strings.Join([]string{kind.Group, kind.Kind, object.Namespace, object.Name}, "/")
}

// ownership is the record that ties a group to one object. It is the first to be
// written, and the last to be deleted.
type ownership struct {
	Format int       `json:"format"`
	UID    types.UID `json:"uid"`
}

const ownershipFormat = 1

// ownerKey is no other object's key, since a name cannot hold "#".
func (p *Pass[T]) ownerKey() string { return p.key + "#owner" }

func (p *Pass[T]) memberKey(key string) string { return p.key + "/" + url.PathEscape(key) }

// memberOf undoes memberKey. It returns "" for any other key.
func (p *Pass[T]) memberOf(recordKey string) string {
	escaped, ok := strings.CutPrefix(recordKey, p.key+"/")
	if !ok {
		return ""
	}
	key, _ := url.PathUnescape(escaped)
	return key
}

// load returns a record with no version if there is none.
func (p *Pass[T]) load(ctx context.Context, key string) (settle.Record, error) {
	record, err := p.r.storage.Load(ctx, key)
	if errors.Is(err, settle.ErrNotFound) {
		return settle.Record{}, nil
	}
	return record, err
}

// holdings says what is stored under an object's name.
type holdings struct {
	owner        types.UID
	ownerVersion string
	hasGroup     bool
}

// inspect returns a [*ForeignRecordError] unless the object may use what is
// stored under its name.
func (p *Pass[T]) inspect(ctx context.Context) (h holdings, _ error) {
	// In the order opposite to that of writing, so that a group which another
	// replica is just making is never seen without its owner.
	group, err := p.load(ctx, p.key)
	if err != nil {
		return h, err
	}
	stored, err := p.load(ctx, p.ownerKey())
	if err != nil {
		return h, err
	}
	var owner ownership
	if stored.Version != "" && (json.Unmarshal(stored.Metadata, &owner) != nil || owner.Format != ownershipFormat) {
		return h, fmt.Errorf("%w: %q is damaged, or of a later release", settle.ErrBadRecord, p.ownerKey())
	}
	h = holdings{owner: owner.UID, ownerVersion: stored.Version, hasGroup: group.Version != ""}
	if h.owner != p.uid && (h.hasGroup || h.owner != "") && p.annotation(AnnotationTakeOver) != string(p.uid) {
		return h, &ForeignRecordError{Owner: h.owner}
	}
	return h, nil
}

// own makes the object the owner of its records.
func (p *Pass[T]) own(ctx context.Context, h holdings) error {
	if h.owner == p.uid {
		return nil
	}
	data, err := json.Marshal(ownership{Format: ownershipFormat, UID: p.uid})
	if err == nil {
		_, err = p.r.storage.Save(ctx, p.ownerKey(), settle.Record{Metadata: data, Version: h.ownerVersion})
	}
	return err
}
