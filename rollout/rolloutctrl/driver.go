package rolloutctrl

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/rollout"
)

// driver knows one kind of router and the workloads behind it.
type driver interface {
	// watches returns what it reads besides Deployments and Pods.
	watches() []client.Object
	// observe reads the router and its revisions through reader. It may
	// complete ro's spec with what it learns.
	observe(ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator) (*view, error)
}

// view is what a driver saw.
type view struct {
	rollout.Observed
	// service is nil unless the router is Knative's.
	service *rollout.Service
	// missing names the absent object of each revision that lacks one.
	missing map[string]string
	// writes returns, in order, the changes that would make what was seen
	// match step.
	writes func(step rollout.Step) ([]write, error)
}

func newView() *view {
	return &view{Observed: rollout.Observed{Revisions: map[string]rollout.Pods{}}, missing: map[string]string{}}
}

// write is one change to the cluster.
type write struct {
	what string
	do   func(context.Context) error
}

// refusalError is a state in which nothing may be changed. It is shown in the
// Ready condition and not retried, since a watch reports its end.
type refusalError struct{ reason, message string }

func (e *refusalError) Error() string { return e.message }

func refuse(reason, format string, args ...any) error {
	return &refusalError{reason, fmt.Sprintf(format, args...)}
}

// get reads the object with a name in ro's namespace, if there is one.
func get(ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator, name string, obj client.Object) (found bool, err error) {
	err = reader.Get(ctx, client.ObjectKey{Namespace: ro.Namespace, Name: name}, obj)
	return err == nil, client.IgnoreNotFound(err)
}
