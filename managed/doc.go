// Package managed turns one function into a controller for a custom resource.
//
// The resource embeds [Spec] and [Status]. The function ensures the group of
// provider resources that one object stands for:
//
//	func ensure(ctx context.Context, account *Account, g *managed.Group) error {
//		password, err := g.Ensure(ctx, settle.Resource{
//			Key: "password", Type: "random_password", Parameters: map[string]any{"length": 24},
//		}, random)
//		if err != nil {
//			return err
//		}
//		g.Publish("password", password.Get("result"))
//		return nil
//	}
//
// [Setup] supplies the rest: conditions and events, a finalizer, polling and
// back-off, slow changes in the background, and the connection Secret. For a
// Reconcile of your own, [NewReconciler] and [Pass] offer the same steps one by
// one.
//
// Records are kept by a [SecretStorage] in the controller's namespace, so a
// replica needs no disk. To use more than one machine, give each a [Shard].
//
// The manager needs to get, list, watch and patch the custom resource and to
// update its status, besides the rules on Secrets and events that are in
// config/rbac/managed.yaml.
package managed

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
