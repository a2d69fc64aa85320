package managed

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle"
)

// Each of these lists, with commas between, the keys of resources that are stuck, and
// says how to go on. A key is removed once it has been acted on. Any change that follows
// still needs the Kind's Gate and whatever approval its policy asks for.
const (
	// AnnotationKeepTainted keeps a resource whose create failed halfway, and finishes
	// it with an update.
	AnnotationKeepTainted = "settle.dev/keep-tainted"
	// AnnotationAllowReplace lets a resource that has to be replaced be destroyed and
	// created, once. It does not hold for one with a [settle.DeletionPolicy].
	AnnotationAllowReplace = "settle.dev/allow-replace"
	// AnnotationAllowRecreate lets a resource that has vanished under
	// [settle.MissingRefuse] be created again, once.
	AnnotationAllowRecreate = "settle.dev/allow-recreate"
	// AnnotationOrphan deletes a resource's record, and leaves the resource as it is. If
	// it is still ensured, it is then created or adopted as a new one would be.
	AnnotationOrphan = "settle.dev/orphan"
)

// amendments has, by annotation, what a key in it does to the resource that Ensure gives.
var amendments = map[string]func(*settle.Resource){
	AnnotationKeepTainted:   func(r *settle.Resource) { r.Tainted = settle.TaintedKeep },
	AnnotationAllowRecreate: func(r *settle.Resource) { r.Missing = settle.MissingRecreate },
	AnnotationAllowReplace: func(r *settle.Resource) {
		if r.Replace == settle.ReplaceRefuse && r.Deletion == settle.DeletionDelete {
			r.Replace = settle.ReplaceDestroyFirst
		}
	},
}

// answers are the keys in each of the [amendments] that an object has.
type answers map[string][]string

func answersOf(obj metav1.Object) answers {
	found := answers{}
	for name := range amendments {
		if keys := listed(obj, name); keys != nil {
			found[name] = keys
		}
	}
	return found
}

// amend returns resource with the policies that a person has chosen for it.
func (a answers) amend(resource settle.Resource) settle.Resource {
	for name, keys := range a {
		if slices.Contains(keys, resource.Key) {
			amendments[name](&resource)
		}
	}
	return resource
}

// dropAnswers takes the keys that are spent out of obj's [amendments].
func dropAnswers(obj metav1.Object, isSpent func(key string) bool) {
	for name, keys := range answersOf(obj) {
		setListed(obj, name, slices.DeleteFunc(keys, isSpent))
	}
}
