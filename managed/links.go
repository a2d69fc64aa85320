package managed

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/kube"
)

// Objects' own metadata says who uses whom. That needs no field in a CRD, holds across
// controllers and shards, is read with the objects anyway, and goes when they do.
const (
	// usesAnnotation lists the objects that one uses or waits for. Cycles are found by it.
	usesAnnotation = "settle.dev/uses"
	// holdPrefix begins the label that an object has for each that it uses. That one is
	// not destroyed while any object has its label.
	holdPrefix = "uses.settle.dev/"
	// usedByAnnotation lists the kinds among which an object's label is to be looked for.
	// One that ends in everywhere is looked for in other namespaces too.
	usedByAnnotation = "settle.dev/used-by"
	everywhere       = "/*"
)

// maxReach bounds the objects that a search for a cycle reads.
const maxReach = 500

func holdLabel(target objectID) string {
	return fmt.Sprintf("%s%.16x", holdPrefix, sha256.Sum256([]byte(target.String())))
}

func holds(user metav1.Object, target objectID) bool {
	_, ok := user.GetLabels()[holdLabel(target)]
	return ok
}

// links are one object's references, during one pass. Several goroutines may call use.
type links[T Object] struct {
	resolver resolver
	self     objectID
	object   *object[T]
	watcher  *watcher
	// namespaces are those in which others may use the object. None means all.
	namespaces []string

	mu sync.Mutex
	// asked has the objects that the pass has referred to.
	asked sets.Set[objectID]
}

// use reads what ref names into target, and keeps that from being destroyed. Once the
// object holds the target, this is one read.
func (l *links[T]) use(ctx context.Context, ref Reference, target Object) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	id, err := l.resolver.read(ctx, ref, target)
	if err == nil || has[*waitingError](err) || has[*outOfReachError](err) && l.resolver.allow != nil {
		err = cmp.Or(l.watcher.follow(ctx, l.resolver.client, target), err)
	}
	if l.asked.Insert(id); err != nil || l.resolver.isDeleted {
		return err
	}
	// The link is stored before the search, so that of two objects which close a cycle
	// at once, at least one finds it.
	if uses := listed(l.object.stored, usesAnnotation); !slices.Contains(uses, id.String()) {
		if err := l.object.patchStored(ctx, func(obj T) { setListed(obj, usesAnnotation, append(uses, id.String())) }); err != nil {
			return err
		}
	}
	held := holds(l.object.stored, id)
	unusable := checkUsable(id, target, held)
	if !held || unusable != nil {
		if err := l.checkAcyclic(ctx, []objectID{l.self, id}, sets.New[objectID]()); err != nil {
			return err
		}
	}
	if unusable != nil || held && slices.Contains(listed(target, usedByAnnotation), l.userKind(id)) {
		return unusable
	}
	return l.hold(ctx, ref, id, target, held)
}

// hold labels the object as a user of target, and then reads that again. A deletion looks
// for labels after it has begun, so either it sees this one, or the read sees it.
func (l *links[T]) hold(ctx context.Context, ref Reference, id objectID, target Object, held bool) error {
	if kinds := listed(target, usedByAnnotation); !slices.Contains(kinds, l.userKind(id)) {
		marked := target.DeepCopyObject().(Object)
		setListed(marked, usedByAnnotation, append(kinds, l.userKind(id)))
		if err := patchMetadata(ctx, l.resolver.client, target, marked); err != nil {
			return err
		}
	}
	if err := l.object.patchStored(ctx, func(obj T) { obj.SetLabels(withEntry(obj.GetLabels(), holdLabel(id), "true")) }); err != nil {
		return err
	}
	_, err := l.resolver.read(ctx, ref, target)
	if err == nil {
		err = checkUsable(id, target, held)
	}
	if err != nil && !held {
		return errors.Join(err, l.object.patchStored(ctx, func(obj T) { delete(obj.GetLabels(), holdLabel(id)) }))
	}
	return err
}

// userKind returns the entry in target's [usedByAnnotation] that leads to this object.
func (l *links[T]) userKind(target objectID) string {
	if target.name.Namespace != l.self.name.Namespace {
		return l.self.kind.String() + everywhere
	}
	return l.self.kind.String()
}

// dropUnasked removes from obj the links that the pass has not asked for. That is right
// only once its resources have stopped using them.
func (l *links[T]) dropUnasked(obj metav1.Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	keepLinks(obj, l.asked)
}

func keepLinks(obj metav1.Object, targets sets.Set[objectID]) {
	labels := sets.New[string]()
	for target := range targets {
		labels.Insert(holdLabel(target))
	}
	maps.DeleteFunc(obj.GetLabels(), func(label, _ string) bool { return strings.HasPrefix(label, holdPrefix) && !labels.Has(label) })
	setListed(obj, usesAnnotation, slices.DeleteFunc(listed(obj, usesAnnotation), func(text string) bool { return !targets.Has(parseObjectID(text)) }))
}

// cycleError means that objects refer to one another in a circle, whose first and last
// are the same.
type cycleError struct{ circle []objectID }

func (e *cycleError) Error() string {
	names := make([]string, len(e.circle))
	for i, id := range e.circle {
		names[i] = id.describe()
	}
	return "the references form a cycle: " + strings.Join(names, " -> ")
}

// checkAcyclic follows the links from the last object of path, whose first is this one.
func (l *links[T]) checkAcyclic(ctx context.Context, path []objectID, seen sets.Set[objectID]) error {
	id := path[len(path)-1]
	switch {
	case id == l.self:
		for _, other := range path[1 : len(path)-1] {
			l.watcher.watch(l.self.name, other)
		}
		return &cycleError{path}
	case seen.Has(id):
		return nil
	case seen.Insert(id).Len() > maxReach:
		return errs.Invalidf("the references lead to more than %d objects", maxReach)
	}
	other, err := l.metadataOf(id.kind)
	if err == nil {
		err = l.resolver.client.Get(ctx, id.name, other)
	}
	// What this controller may not read is another's, which looks for cycles too.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || meta.IsNoMatchError(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("follow the reference to the %s: %w", id.describe(), err)
	}
	for _, next := range listed(other, usesAnnotation) {
		if err := l.checkAcyclic(ctx, append(slices.Clip(path), parseObjectID(next)), seen); err != nil {
			return err
		}
	}
	return nil
}

// metadataOf returns an empty object of a kind.
func (l *links[T]) metadataOf(kind schema.GroupKind) (*metav1.PartialObjectMetadata, error) {
	mapping, err := l.resolver.client.RESTMapper().RESTMapping(kind)
	if err != nil {
		return nil, err
	}
	return kube.Metadata(mapping.GroupVersionKind), nil
}

// inUseError holds up the deletion of an object that others use.
type inUseError struct {
	users []objectID
	label string
}

func (e *inUseError) Error() string {
	names := make([]string, len(e.users))
	for i, id := range e.users {
		names[i] = id.describe()
	}
	return "it is not deleted while it is used by " + nameSome(names, ", ")
}

// checkUnused returns an error if any object holds this one, which is then woken when the
// last of those changes. For an object that none has ever used, it makes no request.
func (l *links[T]) checkUnused(ctx context.Context) error {
	for _, entry := range listed(l.object.stored, usedByAnnotation) {
		kind, isEverywhere := strings.CutSuffix(entry, everywhere)
		namespaces := []string{l.self.name.Namespace}
		if isEverywhere {
			namespaces = l.namespaces
		}
		if err := l.checkUnusedBy(ctx, schema.ParseGroupKind(kind), namespaces); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// checkUnusedBy looks among the objects of one kind.
func (l *links[T]) checkUnusedBy(ctx context.Context, kind schema.GroupKind, namespaces []string) error {
	sample, err := l.metadataOf(kind)
	if err != nil {
		return err
	}
	inUse := &inUseError{label: holdLabel(l.self)}
	err = eachObject(ctx, l.resolver.client, sample.GroupVersionKind(), namespaces, func(user client.Object) {
		// A copy of a user's manifest can bring the label to the object that it stands for.
		if id := idOf(kind, user); id != l.self {
			inUse.users = append(inUse.users, id)
		}
	}, client.HasLabels{inUse.label})
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("look for the objects that use this one: %w. Grant that, or to disregard them: kubectl annotate %s %s-", err, l.self.argument(), usedByAnnotation)
	} else if err != nil {
		return fmt.Errorf("look for the objects that use this one: %w", err)
	}
	if len(inUse.users) == 0 {
		return nil
	}
	l.watcher.watch(l.self.name, inUse.users[len(inUse.users)-1])
	if err := l.watcher.follow(ctx, l.resolver.client, sample); err != nil {
		return err
	}
	return inUse
}
