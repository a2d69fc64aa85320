package rolloutctrl

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube"
)

// The revisions of a workload are copies of its Deployment and its Service. Both
// are named after the orchestrator and the template, so that the names of all pods
// begin with the orchestrator's, which is how their history is found.
const (
	// labelOrchestrator is on the copies.
	labelOrchestrator = "rollout.settle.dev/orchestrator"
	// labelRevision is on their pods, beside the template's own labels.
	labelRevision = "rollout.settle.dev/revision"

	hashBytes           = 4
	maxOrchestratorName = validation.DNS1035LabelMaxLength - 1 - 2*hashBytes
)

var deploymentKind = appsv1.SchemeGroupVersion.WithKind("Deployment")

func selects(service *corev1.Service, d *appsv1.Deployment) bool {
	return len(service.Spec.Selector) > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(d.Spec.Template.Labels))
}

// templateOf returns the template that a copy was made from.
func templateOf(d *appsv1.Deployment) corev1.PodTemplateSpec {
	template := d.Spec.Template
	template.Labels = maps.Clone(template.Labels)
	delete(template.Labels, labelRevision)
	return template
}

func (w *workload) listRevisions(ctx context.Context, reader client.Reader) error {
	var deployments appsv1.DeploymentList
	var services corev1.ServiceList
	for _, list := range []client.ObjectList{&deployments, &services} {
		if err := reader.List(ctx, list, client.InNamespace(w.ro.Namespace), client.MatchingLabels{labelOrchestrator: w.ro.Name}); err != nil {
			return err
		}
	}
	w.deployments, w.services = map[string]*appsv1.Deployment{}, map[string]*corev1.Service{}
	for i, d := range deployments.Items {
		w.deployments[d.Name] = &deployments.Items[i]
	}
	for i, s := range services.Items {
		w.services[s.Name] = &services.Items[i]
	}
	return nil
}

// nameRevision returns the revision of the source's template. One that exists
// keeps its name, since an upgrade of Kubernetes can change a template's hash.
func (w *workload) nameRevision() (string, error) {
	for _, name := range slices.Sorted(maps.Keys(w.deployments)) {
		if equality.Semantic.DeepEqual(templateOf(w.deployments[name]), w.source.Spec.Template) {
			return name, nil
		}
	}
	template, err := json.Marshal(w.source.Spec.Template)
	hash := sha256.Sum256(template)
	return fmt.Sprintf("%s-%x", w.ro.Name, hash[:hashBytes]), err
}

// metaOfLatest has none of the source's labels, by which a GitOps tool would take
// the copy for its own and prune it. The source is the owner, since deleting the
// orchestrator in the foreground would delete the pods before they are handed back.
func (w *workload) metaOfLatest() metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: w.ro.Namespace, Name: w.latest, Labels: map[string]string{labelOrchestrator: w.ro.Name},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: deploymentKind.GroupVersion().String(), Kind: deploymentKind.Kind, Name: w.name, UID: w.source.UID}},
	}
}

// makeLatest returns the writes that the latest revision lacks. Its Service follows
// the ports of the source's. Older ones keep those that their pods were made for.
func (w *workload) makeLatest(replicas int32) (writes []write) {
	if w.deployments[w.latest] == nil {
		writes = append(writes, write{"create Deployment " + w.latest, func(ctx context.Context) error { return w.copySource(ctx, replicas) }})
	}

	from := w.service.Spec
	ports := slices.Clone(from.Ports)
	for i := range ports {
		ports[i].NodePort = 0
	}
	switch have := w.services[w.latest]; {
	case have == nil:
		service := &corev1.Service{ObjectMeta: w.metaOfLatest(), Spec: corev1.ServiceSpec{
			Ports: ports, Selector: map[string]string{labelRevision: w.latest}, IPFamilies: from.IPFamilies, IPFamilyPolicy: from.IPFamilyPolicy,
			SessionAffinity: from.SessionAffinity, SessionAffinityConfig: from.SessionAffinityConfig, TrafficDistribution: from.TrafficDistribution,
		}}
		if from.ClusterIP == corev1.ClusterIPNone {
			service.Spec.ClusterIP = corev1.ClusterIPNone
		}
		writes = append(writes, write{"create Service " + w.latest, func(ctx context.Context) error { return w.client.Create(ctx, service) }})
	case !equality.Semantic.DeepEqual(have.Spec.Ports, ports):
		writes = append(writes, write{"update the ports of Service " + w.latest, func(ctx context.Context) error {
			return patchUnchanged(ctx, w.client, have, patchOperation{"add", "/spec/ports", ports})
		}})
	}
	return writes
}

// readWhole reads a Deployment again, with the fields that a newer Kubernetes has
// than our types. It fails with a conflict if the spec is no longer d's.
func (w *workload) readWhole(ctx context.Context, d *appsv1.Deployment) (*unstructured.Unstructured, error) {
	whole := kube.Unstructured(deploymentKind)
	err := w.live.Get(ctx, client.ObjectKeyFromObject(d), whole)
	if err == nil && (whole.GetUID() != d.UID || whole.GetGeneration() != d.Generation) {
		err = apierrors.NewConflict(appsv1.Resource("deployments"), d.Name, errors.New("its spec has changed"))
	}
	return whole, err
}

func (w *workload) copySource(ctx context.Context, replicas int32) error {
	whole, err := w.readWhole(ctx, w.source)
	if err != nil {
		return err
	}
	made, meta := kube.Unstructured(deploymentKind), w.metaOfLatest()
	made.SetNamespace(meta.Namespace)
	made.SetName(meta.Name)
	made.SetLabels(meta.Labels)
	made.SetOwnerReferences(meta.OwnerReferences)
	made.Object["spec"] = whole.Object["spec"]
	if err := errors.Join(
		unstructured.SetNestedField(made.Object, false, "spec", "paused"),
		unstructured.SetNestedField(made.Object, int64(replicas), "spec", "replicas"),
		unstructured.SetNestedField(made.Object, w.latest, "spec", "selector", "matchLabels", labelRevision),
		unstructured.SetNestedField(made.Object, w.latest, "spec", "template", "metadata", "labels", labelRevision),
	); err != nil {
		return err
	}
	return w.client.Create(ctx, made)
}

// revertTemplate gives the source the template of the last good revision.
func (w *workload) revertTemplate() write {
	good := w.deployments[w.lastGood()]
	return write{fmt.Sprintf("give Deployment %s the template of %s", w.name, good.Name), func(ctx context.Context) error {
		whole, err := w.readWhole(ctx, good)
		if err != nil {
			return err
		}
		unstructured.RemoveNestedField(whole.Object, "spec", "template", "metadata", "labels", labelRevision)
		template, _, err := unstructured.NestedMap(whole.Object, "spec", "template")
		if err != nil {
			return err
		}
		return patchUnchanged(ctx, w.client, w.source.DeepCopy(), patchOperation{"replace", "/spec/template", template})
	}}
}

// deleteRevision returns the writes that delete a revision's Deployment and Service.
func (w *workload) deleteRevision(name string) (writes []write) {
	remove := func(kind string, obj client.Object) {
		writes = append(writes, write{fmt.Sprintf("delete %s %s", kind, name), func(ctx context.Context) error {
			return client.IgnoreNotFound(w.client.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground)))
		}})
	}
	if d := w.deployments[name]; d != nil && d.DeletionTimestamp == nil {
		remove("Deployment", d)
	}
	if s := w.services[name]; s != nil && s.DeletionTimestamp == nil {
		remove("Service", s)
	}
	return writes
}
