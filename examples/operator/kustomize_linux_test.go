package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/internal/testbed"
	"github.com/settle/settle/internal/testbed/cluster"
)

// installed has the fields that are checked in what a kustomization has applied.
type installed struct {
	metav1.PartialObjectMetadata
	RoleRef rbacv1.RoleRef
}

// The shared cluster has every CRD and role already, so what is applied is also checked
// to be whole in itself. An exhaustive run gives each controller an empty cluster.
func TestEachControllerIsInstalledByItsKustomization(t *testing.T) {
	controllers := []struct {
		name, group, resource string
		samples               []string
	}{
		{"rollout", "rollout.settle.dev", "rolloutorchestrators", []string{"rollout.yaml"}},
		{"ehpa", "autoscaling.settle.dev", "effectivehorizontalpodautoscalers", []string{"ehpa.yaml"}},
		{"space", "space.settle.dev", "spaces", []string{"space-tier.yaml", "space.yaml"}},
	}
	for _, c := range controllers {
		t.Run(c.name, func(t *testing.T) {
			var s *site
			if testbed.Exhaustive() {
				s = bareSite(t)
				s.useProgram(t, os.Args[0])
			} else {
				s = install(t)
			}
			namespace := "settle-" + c.name
			var applied struct{ Items []installed }
			printed := s.kubectl("apply", "-k", cluster.Root("config", c.name), "-o", "json")
			require.NoError(t, json.Unmarshal([]byte(printed[strings.Index(printed, "{\n"):]), &applied)) // warnings come first
			assertWholeAndAlone(t, applied.Items, namespace, c.group)

			s.usePod(namespace)
			assert.Contains(t, s.pod.Containers[0].Args, "-controllers="+c.name)
			cluster.Eventually(t, func(ct *assert.CollectT) {
				for _, other := range controllers {
					assert.Equal(ct, other.name == c.name, s.accountMay(ct, "update", other.group, other.resource, "status"), other.name)
				}
				assert.False(ct, s.accountMay(ct, "get", "", "secrets", ""))
			})

			// It leads, and makes its sample Ready, with no right but those that it was given.
			s.kubectl("wait", "--for=condition=Established", "crd", "--all", timeout)
			operator := s.start(s.account)
			work := s.Namespace(t)
			if c.name == "space" {
				work = namespace
			}
			own := strings.NewReplacer(home, work, ": org", ": kustomized", "team-a", "kustomized-team")
			for _, name := range c.samples {
				sample, err := os.ReadFile(filepath.Join("samples", name))
				require.NoError(t, err)
				s.Apply(t, work, own.Replace(string(sample)))
			}
			s.kubectl("wait", "-n", work, "--for=condition=Ready", c.resource, "--all", timeout)
			s.kubectl("wait", "-n", namespace, "--for=condition=Available", "deployment/operator", timeout)
			s.kubectl("get", "-n", namespace, "lease/settle-operator-0")
			assert.NotContains(t, operator.said(), "cannot list")
		})
	}
}

// assertWholeAndAlone checks objects in the order in which they were applied.
func assertWholeAndAlone(t *testing.T, objects []installed, namespace, group string) {
	var seen, crds []string
	for _, obj := range objects {
		switch {
		case obj.Kind == "CustomResourceDefinition":
			resource, group, _ := strings.Cut(obj.Name, ".")
			crds = append(crds, cluster.Root("config", "crd", group+"_"+resource+".yaml"))
		case obj.Namespace != "":
			assert.Equal(t, namespace, obj.Namespace, obj.Name)
		default:
			assert.True(t, strings.HasPrefix(obj.Name, namespace), "%s %s is not this controller's", obj.Kind, obj.Name)
		}
		if ref := obj.RoleRef; ref.Name != "" {
			assert.Contains(t, seen, ref.Kind+" "+ref.Name)
		}
		if obj.Name == namespace+"-queries" {
			assert.False(t, slices.Contains(seen, "ClusterRole "+namespace+"-edit"), "the role is not safe without the policy")
		}
		seen = append(seen, obj.Kind+" "+obj.Name)
	}
	want, err := filepath.Glob(cluster.Root("config", "crd", group+"_*.yaml"))
	require.NoError(t, err)
	assert.Equal(t, want, crds)
}

func (s *site) accountMay(t require.TestingT, verb, group, resource, subresource string) bool {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               s.account.Impersonate.UserName,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: group, Resource: resource, Subresource: subresource},
	}}
	require.NoError(t, s.Client.Create(s.t.Context(), review))
	return review.Status.Allowed
}
