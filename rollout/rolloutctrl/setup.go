package rolloutctrl

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/settle/settle/internal/kube"
	"github.com/settle/settle/rollout"
)

const controllerName = "settle-rollout"

// Setup adds the controller to mgr, and its types to mgr's scheme.
func Setup(mgr manager.Manager, opts ...Option) error {
	settings, err := newSettings(opts)
	if err != nil {
		return err
	}
	if err := errors.Join(
		kube.EnsureScheme(mgr.GetScheme(), rollout.GroupVersion, rollout.AddToScheme),
		kube.EnsureScheme(mgr.GetScheme(), httpRouteKind.GroupVersion(), gatewayv1.Install),
	); err != nil {
		return err
	}
	r := &reconciler{
		settings: settings,
		client:   mgr.GetClient(),
		cache:    mgr.GetCache(),
		live:     mgr.GetAPIReader(),
		recorder: mgr.GetEventRecorder(controllerName),
		drivers:  map[string]driver{},
	}

	for kind, d := range map[schema.GroupVersionKind]driver{
		httpRouteKind:      httpRouteDriver{r.client, r.cache},
		knativeServiceKind: knativeDriver{r.client, r.cache},
	} {
		_, err := mgr.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
		if meta.IsNoMatchError(err) {
			continue
		}
		if err != nil {
			return fmt.Errorf("look for the CRD of %s: %w", kind.GroupKind(), err)
		}
		r.drivers[kind.Kind] = d
	}

	if r.metrics, err = newCollectors(r.Registerer); err != nil {
		return err
	}
	if r.configNamespace != "" {
		if r.config, err = configCache(mgr, r.configNamespace); err != nil {
			return fmt.Errorf("watch ConfigMap %s: %w", rollout.ConfigMapName, err)
		}
	}
	return r.watch(context.Background(), mgr)
}

// configCache holds the one ConfigMap. The manager's own cache would hold all
// of the cluster's, and would need the right to read them.
func configCache(mgr manager.Manager, namespace string) (cache.Cache, error) {
	c, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient:           mgr.GetHTTPClient(),
		Scheme:               mgr.GetScheme(),
		Mapper:               mgr.GetRESTMapper(),
		DefaultNamespaces:    map[string]cache.Config{namespace: {}},
		DefaultFieldSelector: fields.OneTermEqualSelector("metadata.name", rollout.ConfigMapName),
	})
	if err != nil {
		return nil, err
	}
	return c, mgr.Add(c)
}
