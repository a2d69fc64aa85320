package cluster

import (
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/proc"
)

// Patience is how long a test waits for something that should happen, on a
// machine that may be very busy.
const Patience = 3 * time.Minute

// Eventually retries check until it passes, and fails the test with its last
// complaint if [Patience] runs out.
func Eventually(t testing.TB, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, Patience, 100*time.Millisecond)
}

// Namespace creates a namespace with a new name. It is not deleted afterwards,
// which would take seconds.
func (c *Cluster) Namespace(t testing.TB) string {
	t.Helper()
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	require.NoError(t, c.Client.Create(t.Context(), ns))
	return ns.Name
}

// Apply applies each document of a YAML manifest on the server, which refuses
// unknown fields, and returns the objects. Those that need a namespace and name
// none go into namespace.
func (c *Cluster) Apply(t testing.TB, namespace, manifest string) []*unstructured.Unstructured {
	t.Helper()
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		obj := &unstructured.Unstructured{}
		err := decoder.Decode(&obj)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		if obj == nil || obj.Object == nil {
			continue
		}
		namespaced, err := c.Client.IsObjectNamespaced(obj)
		require.NoError(t, err)
		if namespaced && obj.GetNamespace() == "" {
			obj.SetNamespace(namespace)
		}
		require.NoError(t, c.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("test"), client.ForceOwnership))
		objects = append(objects, obj)
	}
}

// Kubectl runs kubectl as an administrator, and returns all that it printed.
func (c *Cluster) Kubectl(t testing.TB, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), c.env.ControlPlane.KubectlPath, args...)
	cmd.Env = proc.Environ(map[string]string{"KUBECONFIG": c.Kubeconfig, "KUBECACHEDIR": filepath.Join(c.dir, "cache")})
	out, err := cmd.CombinedOutput()
	return string(out), err
}
