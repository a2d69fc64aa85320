// Package managed turns one function into a controller for a custom resource.
//
// The custom resource must have a status subresource, and embed [Spec] and [Status]:
//
//	type AccountSpec struct {
//		managed.Spec `json:",inline"`
//		Length       int `json:"length"`
//	}
//
//	type AccountStatus struct {
//		managed.Status `json:",inline"`
//	}
//
//	func (a *Account) Managed() (*managed.Spec, *managed.Status) { return &a.Spec.Spec, &a.Status.Status }
//
// The function ensures the group of provider resources that one object stands for:
//
//	func ensure(ctx context.Context, account *Account, g *managed.Group) error {
//		password, err := g.Ensure(ctx, settle.Resource{
//			Key: "password", Type: "random_password", Parameters: map[string]any{"length": account.Spec.Length},
//		}, settle.Provider("hashicorp/random", "~> 3.9"))
//		if err != nil {
//			return err
//		}
//		g.Publish("password", password.Get("result"))
//		return nil
//	}
//
// One call adds the controller, and says where its providers are to be found:
//
//	err := managed.Setup(mgr, "account-system", managed.Kind[*Account]{Ensure: ensure},
//		managed.WithStoreOptions(settle.WithMirror("/plugins")))
//
// That supplies conditions and events, a finalizer, polling and back-off, slow
// changes in the background, and the connection Secret. For a Reconcile of your
// own, [Reconciler.ReconcileWith] offers the same steps one by one. A [Sandbox]
// runs the function in a unit test, with no API server.
//
// A Kind's [ApprovalPolicy] makes risky plans wait for a person, [PlanFleet] says
// what a new build would change, and [Group.Use] lets one object depend on another.
//
// Records are kept by a [SecretStorage] in the controller's namespace, so a
// replica needs no disk. To divide the objects among replicas, give each a [Shard].
//
// The controller's namespace must exist. The manager needs to get, list, watch and
// patch the custom resource and to update its status, besides the rules on Secrets,
// events and Leases that are in config/rbac/managed.yaml. The directory examples/aws
// has a small operator whole, with the markers from which controller-gen writes its
// CRD, its deep copies and its role.
package managed

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
