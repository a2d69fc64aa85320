package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/examples/operator/internal/tenant"
	"github.com/settle/settle/internal/testbed/cluster"
	"github.com/settle/settle/managed"
)

func (s *site) applyTenant(namespace, name, spec string) {
	s.Apply(s.t, namespace, fmt.Sprintf("apiVersion: example.settle.dev/v1alpha1\nkind: Tenant\nmetadata: {name: %s}\nspec: {%s}", name, spec))
}

func (s *site) awaitReady(namespace, name string) {
	s.t.Helper()
	s.kubectl("wait", "--for=condition=Ready", "-n", namespace, "tenant/"+name, timeout)
}

// synced returns the Synced condition of each Tenant, which is zero if it has none.
func (s *site) synced(t require.TestingT, namespace string) map[string]metav1.Condition {
	var list tenant.TenantList
	require.NoError(t, s.Client.List(s.t.Context(), &list, client.InNamespace(namespace)))
	conditions := map[string]metav1.Condition{}
	for _, item := range list.Items {
		conditions[item.Name] = *cmp.Or(meta.FindStatusCondition(item.Status.Conditions, managed.ConditionSynced), &metav1.Condition{})
	}
	return conditions
}

// awaitReason returns the reason's message.
func (s *site) awaitReason(namespace, name, reason string) string {
	s.t.Helper()
	var synced metav1.Condition
	cluster.Eventually(s.t, func(ct *assert.CollectT) {
		synced = s.synced(ct, namespace)[name]
		assert.Equal(ct, reason, synced.Reason, synced.Message)
	})
	return synced.Message
}

// assertUsable checks a Tenant's password and its certificate.
func (s *site) assertUsable(namespace, name string) {
	t, details, database := s.t, s.connection(namespace, name), namespace+"_"+name
	t.Helper()
	who, err := login(details)
	require.NoError(t, err)
	assert.Equal(t, database+" in "+database, who)
	pair, err := tls.X509KeyPair([]byte(details["tls.crt"]), []byte(details["tls.key"]))
	require.NoError(t, err)
	assert.Equal(t, database, pair.Leaf.Subject.CommonName)
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: s.ca, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	assert.NoError(t, err)
}

func TestTenantsWorkAsPeopleExpect(t *testing.T) {
	s := newSite(t)
	door := s.newDoor()
	operator := s.start(door.config, "-controllers=tenant", "-leader-elect=false", "-tenant-resync=2s")
	ns := s.Namespace(t)
	database := ns + "_acme"
	ask := func(query string) (answer string) {
		require.NoError(t, s.pg.DB.QueryRow(query, database).Scan(&answer))
		return answer
	}
	const limit, mayCreate = "SELECT rolconnlimit FROM pg_roles WHERE rolname = $1", "SELECT has_database_privilege($1::name, $1::text, 'CREATE')"

	s.kubectl("apply", "-n", ns, "-f", "samples/tenant.yaml")
	s.awaitReady(ns, "acme")
	s.assertUsable(ns, "acme")
	assert.Regexp(t, `NAME +READY +SYNCED +REASON +DATABASE +SECRET +AGE\nacme +True +True +Reconciled +`+database+` +acme-connection`,
		s.kubectl("get", "tenants", "-n", ns))
	process, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", operator.Process.Pid))
	require.NoError(t, err)
	assert.NotContains(t, string(process), "Uid:\t0\t")

	t.Log("a bad spec shows its cause")
	long := strings.Repeat("x", 60)
	s.applyTenant(ns, long, "")
	assert.Contains(t, s.awaitReason(ns, long, "Invalid"), "63 bytes")
	s.applyTenant(ns, "thief", "passwordSecretRef: {name: tenant-postgres, key: password}")
	assert.Contains(t, s.awaitReason(ns, "thief", "NotFound"), ns+"/tenant-postgres")
	s.applyTenant(ns, "negative", "connectionLimit: -5")
	assert.Contains(t, s.awaitReason(ns, "negative", "Invalid"), "connection_limit")
	misnamed := &tenant.Tenant{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "misnamed"}}
	misnamed.Spec.ConnectionSecretName = "Bad_Name"
	assert.ErrorContains(t, s.Client.Create(t.Context(), misnamed), "spec.connectionSecretName")

	t.Log("neither those nor a quiet Tenant write anything")
	door.takeWrites()
	began, polls := time.Now(), 0
	for rounds := 0; rounds == 0 || len(door.takeWrites()) > 0; rounds++ { // events may still be on their way
		require.Less(t, time.Since(began), cluster.Patience, "every round of polls wrote something")
		polls += door.awaitPolls(ns, "acme", "negative", "thief", long)[long]
	}
	assert.LessOrEqual(t, polls, 3+int(time.Since(began)/time.Second), "a bad spec is checked once a resync")
	s.kubectl("delete", "-n", ns, "tenant", long, "thief", "negative", timeout)

	t.Log("outside changes are repaired")
	_, err = s.pg.DB.Exec(fmt.Sprintf(`ALTER ROLE %[1]q NOLOGIN CONNECTION LIMIT 1; REVOKE CREATE ON DATABASE %[1]q FROM %[1]q`, database))
	require.NoError(t, err)
	cluster.Eventually(t, func(ct *assert.CollectT) {
		assert.Equal(ct, []string{"10", "true"}, []string{ask(limit), ask(mayCreate)})
	})
	cluster.Eventually(t, func(ct *assert.CollectT) { // it gives up if the operator's session is slow to end
		_, err := s.pg.DB.Exec(fmt.Sprintf(`DROP DATABASE %q WITH (FORCE)`, database))
		assert.NoError(ct, err)
	})
	cluster.Eventually(t, func(ct *assert.CollectT) {
		require.Len(ct, s.made(ns), 2)
		assert.Equal(ct, "true", ask(mayCreate))
	})
	s.assertUsable(ns, "acme")

	t.Log("once kubectl wait returns, a new spec is in force")
	old := s.connection(ns, "acme")
	s.applyTenant(ns, "acme", "connectionLimit: 7, rotation: march, privileges: [CONNECT]")
	s.awaitReady(ns, "acme")
	assert.Equal(t, []string{"7", "false"}, []string{ask(limit), ask(mayCreate)})
	s.assertUsable(ns, "acme")
	_, err = login(old)
	assert.ErrorContains(t, err, "authentication failed")
	const chosen = `it's ${mine}`
	s.putSecret(ns, "chosen", map[string]string{"password": chosen})
	s.applyTenant(ns, "acme", "passwordSecretRef: {name: chosen, key: password}, deletionPolicy: Orphan")
	s.awaitReady(ns, "acme")
	assert.Equal(t, chosen, s.connection(ns, "acme")["password"])
	s.assertUsable(ns, "acme")

	t.Log("an orphaned database is adopted only on request")
	made := s.made(ns)
	s.kubectl("delete", "-n", ns, "tenant/acme", timeout)
	s.applyTenant(ns, "acme", "")
	assert.Contains(t, s.awaitReason(ns, "acme", "AlreadyExists"), database)
	s.applyTenant(ns, "acme", "adopt: true")
	s.awaitReady(ns, "acme")
	s.assertUsable(ns, "acme")
	assert.Equal(t, made, s.made(ns))

	t.Log("deleting a Tenant drops it, and so does deleting its namespace")
	s.applyTenant(ns, "other", "passwordSecretRef: {name: chosen, key: password}")
	s.kubectl("delete", "-n", ns, "tenant/acme", timeout)
	s.awaitReady(ns, "other")
	assert.NotContains(t, strings.Join(s.made(ns), " "), database)
	s.kubectl("delete", "namespace", ns, timeout)
	s.assertNothingIsLeft(ns)
	for _, secret := range []string{old["password"], chosen, s.pg.Password, "PRIVATE KEY"} {
		assert.NotContains(t, operator.said(), secret)
	}
}

func TestPodMeetsTheRestrictedStandard(t *testing.T) {
	s := install(t)
	ns := s.Namespace(t)
	s.kubectl("label", "namespace", ns, "pod-security.kubernetes.io/enforce=restricted")
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "operator"}, Spec: s.pod}
	lax := pod.DeepCopy()
	lax.Spec.SecurityContext = nil
	cluster.Eventually(t, func(ct *assert.CollectT) {
		assert.ErrorContains(ct, s.Client.Create(t.Context(), lax.DeepCopy(), client.DryRunAll), "violates PodSecurity")
	})
	assert.NoError(t, s.Client.Create(t.Context(), pod, client.DryRunAll))
	assert.True(t, *s.pod.Containers[0].SecurityContext.ReadOnlyRootFilesystem)
}

func TestPodTakesItsLeaseAndHandsItOn(t *testing.T) {
	s := install(t)
	operator := s.start(s.account, "-controllers=tenant")
	require.NoError(t, operator.Process.Signal(syscall.SIGTERM))
	require.NoError(t, operator.wait())
	var lease coordinationv1.Lease
	require.NoError(t, s.Client.Get(t.Context(), client.ObjectKey{Namespace: home, Name: "settle-operator-0"}, &lease))
	assert.Empty(t, *lease.Spec.HolderIdentity)
}

func TestStoredTenantLosesNoField(t *testing.T) {
	c := shared(t)
	c.CheckStored(t, schema.GroupVersion{Group: "example.settle.dev", Version: "v1alpha1"}, "testdata/tenant-v1alpha1.yaml", "testdata/tenant-v1alpha1-fields.yaml")
	// No operator has seen it, and none should.
	out, err := c.Kubectl(t, "delete", "tenants", "--all-namespaces", "--selector=fixture", timeout)
	require.NoError(t, err, out)
}
