package spacectrl

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/space"
)

// Cluster is the other side: a member to the host, or the host to a member.
//
// It is a configuration and not a client and a cache, because a manager waits
// for every cache that it shares, and one dead cluster would keep it from
// starting.
type Cluster struct {
	// Config says how to reach the cluster. It need not be up.
	Config *rest.Config
	// Namespace holds a member's NSTemplateSets, or the host's TierTemplates.
	Namespace string
}

// connect returns an uncached client for the kinds that cross clusters. It
// knows them without discovery, so it sends no request.
func (c Cluster) connect() (client.Client, error) {
	if c.Config == nil || c.Namespace == "" {
		return nil, errors.New("a cluster needs a Config and a Namespace")
	}
	scheme := runtime.NewScheme()
	if err := space.AddToScheme(scheme); err != nil {
		return nil, err
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(space.GroupVersion.WithKind("NSTemplateSet"), meta.RESTScopeNamespace)
	mapper.Add(space.GroupVersion.WithKind("TierTemplate"), meta.RESTScopeNamespace)

	config := rest.CopyConfig(c.Config)
	if config.QPS == 0 {
		// At client-go's default of 5 a second, a revocation would wait behind
		// routine reads. The server's own fairness limits still apply.
		config.QPS = -1
	}
	return client.New(config, client.Options{Scheme: scheme, Mapper: mapper})
}

// readTemplates returns by name those of refs that exist.
func readTemplates(ctx context.Context, host client.Reader, namespace string, refs []string) (map[string]*space.TierTemplate, error) {
	templates := map[string]*space.TierTemplate{}
	for _, ref := range refs {
		template := &space.TierTemplate{}
		switch err := host.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref}, template); {
		case err == nil:
			templates[ref] = template
		case !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("read TierTemplate %s: %w", ref, err)
		}
	}
	return templates, nil
}
