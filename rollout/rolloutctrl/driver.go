package rolloutctrl

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/rollout"
)

// driver knows one kind of router and the workloads behind it.
type driver interface {
	// watches returns what it reads besides Deployments and Pods.
	watches() []client.Object
	// observe reads the router and its revisions through reader. It may
	// complete ro, which is a copy, with what it learns. It sees as much as it
	// can in spite of a refusal, so that traffic can still be rescued.
	observe(ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator) (*observation, error)
}

// An observation is what a driver has read of one orchestrator's router and revisions.
type observation struct {
	rollout.Observed
	// refusal is the first reason why the rollout may not go on.
	refusal error
	// service is nil unless the router is Knative's.
	service *rollout.Service
	// missing names the absent object of each revision that lacks one.
	missing map[string]string
	// ownsReplicas is for [rollout.Input].
	ownsReplicas bool
	// holdsWorkload means that a Deployment must be handed back before the
	// orchestrator may go.
	holdsWorkload bool
	// unwatched means that a wait may end without any watch reporting it.
	unwatched bool
	// selector selects the pods of the named revisions.
	selector func(revisions []string) string
	// writes returns, in order, the changes that would make what was seen match
	// step. Each is safe without the others. Beside a refusal of the step, it
	// returns those that are possible nonetheless.
	writes func(step rollout.Step) ([]write, error)
}

func newObservation() *observation {
	return &observation{Observed: rollout.Observed{Revisions: map[string]rollout.Pods{}}, missing: map[string]string{}}
}

func (v *observation) refuse(reason, format string, args ...any) {
	v.refusal = cmp.Or(v.refusal, refuse(reason, format, args...))
}

// write is one change to the cluster.
type write struct {
	what string
	do   func(context.Context) error
}

// patchOperation is one operation of a JSON patch. Unlike an update or a merge
// patch, that keeps the fields in a list that a newer API has than ours.
type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// patchUnchanged fails with a conflict if obj has changed since it was read.
func patchUnchanged(ctx context.Context, c client.Client, obj client.Object, ops ...patchOperation) error {
	patch, err := json.Marshal(append(ops, patchOperation{"replace", "/metadata/resourceVersion", obj.GetResourceVersion()}))
	if err != nil {
		return err
	}
	return c.Patch(ctx, obj, client.RawPatch(types.JSONPatchType, patch))
}

// refusalError is a state in which only [rollout.Rescue] may change anything. It
// is shown in the Ready condition and not retried, since a watch reports its end.
type refusalError struct{ reason, message string }

func (e *refusalError) Error() string { return e.message }

func refuse(reason, format string, args ...any) error {
	return &refusalError{reason, fmt.Sprintf(format, args...)}
}

// find returns the object with a name in ro's namespace, or nil if there is none.
func find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator, name string) (P, error) {
	obj := P(new(T))
	if err := reader.Get(ctx, client.ObjectKey{Namespace: ro.Namespace, Name: name}, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}
