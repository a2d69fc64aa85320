package rolloutctrl

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/settle/settle/rollout"
)

// Option configures [Setup].
type Option func(*options)

type options struct {
	registerer      prometheus.Registerer
	configNamespace string
	gate            GateFunc
	gateInterval    time.Duration
}

// WithRegisterer sets where metrics are registered. By default that is
// controller-runtime's registry, which the manager serves.
func WithRegisterer(r prometheus.Registerer) Option {
	return func(o *options) { o.registerer = r }
}

// WithConfigMap reads settings for all orchestrators from the ConfigMap named
// [rollout.ConfigMapName] in namespace, whenever it exists. By default no
// ConfigMap is read.
func WithConfigMap(namespace string) Option {
	return func(o *options) { o.configNamespace = namespace }
}

// WithGate asks gate before each step of a rollout, and at least once per
// interval while one is under way. By default only [GateAnnotation] is heeded.
func WithGate(gate GateFunc, interval time.Duration) Option {
	return func(o *options) { o.gate, o.gateInterval = gate, interval }
}

// Setup adds the controller to mgr, and its types to mgr's scheme.
func Setup(mgr manager.Manager, opts ...Option) error {
	r := &reconciler{
		options:  options{registerer: ctrlmetrics.Registry},
		client:   mgr.GetClient(),
		cache:    mgr.GetCache(),
		live:     mgr.GetAPIReader(),
		recorder: mgr.GetEventRecorder("settle-rollout"),
		drivers:  map[string]driver{},
	}
	for _, opt := range opts {
		opt(&r.options)
	}
	if r.gate != nil && r.gateInterval <= 0 {
		return fmt.Errorf("the gate's interval is %s, and must be positive", r.gateInterval)
	}
	if err := addTypes(mgr.GetScheme()); err != nil {
		return err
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

	var err error
	if r.metrics, err = newMetrics(r.registerer); err != nil {
		return err
	}
	if r.configNamespace != "" {
		if r.config, err = configCache(mgr, r.configNamespace); err != nil {
			return fmt.Errorf("watch ConfigMap %s: %w", rollout.ConfigMapName, err)
		}
	}
	return r.watch(context.Background(), mgr)
}

// addTypes leaves alone a scheme that has them, since it may be in use.
func addTypes(s *runtime.Scheme) error {
	var missing runtime.SchemeBuilder
	if !s.IsVersionRegistered(rollout.GroupVersion) {
		missing.Register(rollout.AddToScheme)
	}
	if !s.Recognizes(httpRouteKind) {
		missing.Register(gatewayv1.Install)
	}
	return missing.AddToScheme(s)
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
