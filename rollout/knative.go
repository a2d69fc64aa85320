package rollout

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// These types hold the few fields of serving.knative.dev/v1 that a rollout
// reads. They decode from Knative's JSON, so no Knative module is imported.

// Service is a Knative Service.
type Service struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec   ServiceSpec         `json:"spec"`
	Status ConfigurationStatus `json:"status"`
}

// ServiceSpec is the spec of a Knative Service.
type ServiceSpec struct {
	Template Revision `json:"template"`
	// Traffic uses the fields that Knative's traffic targets have.
	Traffic []TargetRevision `json:"traffic,omitempty"`
}

// Configuration is a Knative Configuration.
type Configuration struct {
	metav1.ObjectMeta `json:"metadata"`

	Status ConfigurationStatus `json:"status"`
}

// ConfigurationStatus is the status of a Knative Configuration, which its
// Service repeats.
type ConfigurationStatus struct {
	LatestCreatedRevisionName string `json:"latestCreatedRevisionName,omitempty"`
}

// Revision is a Knative Revision, or the template of one.
type Revision struct {
	metav1.ObjectMeta `json:"metadata"`
}

// Route is a Knative Route.
type Route struct {
	metav1.ObjectMeta `json:"metadata"`

	Status RouteStatus `json:"status"`
}

// RouteStatus is the status of a Knative Route.
type RouteStatus struct {
	// Traffic is the split that is being served.
	Traffic []TargetRevision `json:"traffic,omitempty"`
}
