package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"database/sql"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/examples/operator/internal/tenant"
	"github.com/settle/settle/internal/proc"
	"github.com/settle/settle/internal/testbed"
	"github.com/settle/settle/internal/testbed/cluster"
	"github.com/settle/settle/managed"
)

const (
	home = "settle-system"
	// asOperator, if set, makes the test binary the operator.
	asOperator = "SETTLE_TEST_OPERATOR"
)

// The operator watches every namespace, so these tests take turns.
var shared = cluster.Shared(clusterOptions)

var clusterOptions = cluster.Options{
	AddToScheme: tenant.AddToScheme, Workloads: true, Gateway: true,
	Controllers: []string{"namespace", "garbagecollector", "resourcequota", "horizontalpodautoscaling", "serviceaccount"},
}

// bareSite returns a site of the test's own, which has nothing of settle's yet.
func bareSite(t *testing.T) *site {
	options := clusterOptions
	options.Bare = true
	return &site{Cluster: cluster.Start(t, options), t: t}
}

func TestMain(m *testing.M) {
	if os.Getenv(asOperator) != "" {
		main()
		return
	}
	cluster.Main(m)
	for _, cleanup := range slices.Backward(common.cleanups) {
		cleanup()
	}
}

// common has what the first test to need it has set up for them all.
var common struct {
	site     site
	cleanups []func()
}

// lasting is a test whose cleanups wait until every test has ended.
type lasting struct{ testing.TB }

func (lasting) Cleanup(f func()) { common.cleanups = append(common.cleanups, f) }

// site is a cluster with the operator's manifests and Secrets, and a database server.
type site struct {
	*cluster.Cluster
	t   *testing.T
	pg  *testbed.Postgres
	ca  *x509.CertPool
	pod corev1.PodSpec
	// account is the pod's ServiceAccount.
	account *rest.Config
	// image has the program, where any user can run it.
	image string
}

// install returns a site that has at least the manifests and the program.
func install(t *testing.T) *site {
	s := new(common.site)
	if s.Cluster, s.t = shared(t), t; s.image != "" {
		return s
	}
	s.kubectl("apply", "--server-side", "-f", cluster.Root("config", "rbac"), "-f", "deploy.yaml")
	s.usePod(home)
	s.useProgram(lasting{t}, os.Args[0])
	common.site = *s
	return s
}

// usePod has the operator run as the Deployment in a namespace would run it.
func (s *site) usePod(namespace string) {
	var deployment appsv1.Deployment
	require.NoError(s.t, s.Client.Get(s.t.Context(), client.ObjectKey{Namespace: namespace, Name: "operator"}, &deployment))
	s.pod = deployment.Spec.Template.Spec
	container := &s.pod.Containers[0]
	for _, variable := range container.Env { // as the kubelet does
		require.Equal(s.t, "metadata.namespace", variable.ValueFrom.FieldRef.FieldPath)
		for i, arg := range container.Args {
			container.Args[i] = strings.ReplaceAll(arg, "$("+variable.Name+")", namespace)
		}
	}
	s.account = s.As("system:serviceaccount:" + namespace + ":" + s.pod.ServiceAccountName)
}

// useProgram makes an image that lasts as long as owner.
func (s *site) useProgram(owner testing.TB, path string) {
	s.image = publicDir(owner, 0o755)
	s.copyFile(path, filepath.Join(s.image, "operator"))
}

// newSite returns a whole site. Tests keep apart in it by their namespaces.
func newSite(t *testing.T) *site {
	s := install(t)
	if s.pg == nil {
		s.addDatabase(lasting{t})
		common.site = *s
	}
	return s
}

// addDatabase starts a server that lasts as long as owner, and stores the operator's Secrets.
func (s *site) addDatabase(owner testing.TB) {
	t := s.t
	s.pg, s.ca = testbed.StartPostgres(owner), x509.NewCertPool()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "tenants"}, NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	certDER, err := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	s.ca.AppendCertsFromPEM(certPEM)
	s.putSecret(home, tenant.CASecret, map[string]string{
		"tls.crt": string(certPEM), "tls.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
	})
	s.putSecret(home, tenant.ServerSecret, map[string]string{
		"host": "127.0.0.1", "port": strconv.Itoa(s.pg.Port), "sslmode": "disable", "username": "postgres", "password": s.pg.Password,
	})
}

func publicDir(t testing.TB, mode os.FileMode) string {
	dir, err := os.MkdirTemp("", "operator") // the parent of t.TempDir is closed to other users
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, os.Chmod(dir, mode))
	return dir
}

func (s *site) copyFile(from, to string) {
	data, err := os.ReadFile(from)
	require.NoError(s.t, err)
	require.NoError(s.t, testbed.WriteProgram(to, data))
}

func (s *site) putSecret(namespace, name string, data map[string]string) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, StringData: data}
	if s.Client.Update(s.t.Context(), secret) != nil {
		require.NoError(s.t, s.Client.Create(s.t.Context(), secret))
	}
}

func (s *site) kubectl(args ...string) string {
	s.t.Helper()
	out, err := s.Kubectl(s.t, args...)
	require.NoError(s.t, err, out)
	return out
}

// lastCommand returns the arguments of the kubectl command that ends a message.
func lastCommand(message string) []string {
	return strings.Fields(strings.ReplaceAll(message[strings.LastIndex(message, "kubectl "):], "'", ""))[1:]
}

// grant returns the configuration of a user who has one ClusterRole, and its name.
func (s *site) grant(role string) *rest.Config {
	s.kubectl("create", "clusterrolebinding", role, "--clusterrole="+role, "--user="+role)
	user := s.NewClient(s.t, s.As(role))
	cluster.Eventually(s.t, func(ct *assert.CollectT) { assert.NoError(ct, user.List(s.t.Context(), &tenant.TenantList{})) })
	return s.As(role)
}

// timeout is for a kubectl command that waits.
var timeout = "--timeout=" + cluster.Patience.String()

type operator struct {
	*exec.Cmd
	log  string
	wait func() error
}

// start launches the operator, and waits until it is at work.
func (s *site) start(cfg *rest.Config, args ...string) operator {
	s.t.Helper()
	o := s.launch(cfg, args...)
	cluster.Eventually(s.t, func(ct *assert.CollectT) { assert.Regexp(ct, "Starting workers|operator: ", o.said()) })
	require.NotContains(s.t, o.said(), "operator: ")
	return o
}

// launch runs the operator as its pod would be run, as far as that can be done
// with no container: with the pod's arguments, as its user if the test may
// choose one, with an empty PATH, and with one new, empty directory to write in.
func (s *site) launch(cfg *rest.Config, args ...string) operator {
	t := s.t
	t.Helper()
	kubeconfig := filepath.Join(s.image, "kubeconfig")
	s.copyFile(cluster.Kubeconfig(t, cfg), kubeconfig)
	args = slices.Concat(s.pod.Containers[0].Args, []string{"-plugins", testbed.Mirror(t), "-metrics-address=0", "-health-address=0"}, args)
	argv, tmp := append([]string{filepath.Join(s.image, "operator")}, args...), publicDir(t, 0o700)
	if os.Geteuid() == 0 {
		uid, gid := int(*s.pod.SecurityContext.RunAsUser), int(*s.pod.SecurityContext.RunAsGroup)
		require.NoError(t, os.Chown(tmp, uid, gid))
		argv = append([]string{"setpriv", "--reuid", strconv.Itoa(uid), "--regid", strconv.Itoa(gid), "--clear-groups", "--no-new-privs", "--pdeathsig", "keep"}, argv...)
	}
	o := operator{Cmd: exec.Command(argv[0], argv[1:]...), log: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(o.log)
	require.NoError(t, err)
	defer log.Close()
	o.Dir, o.Stdout, o.Stderr = "/", log, log
	o.Env = []string{asOperator + "=1", "PATH=", "HOME=/nonexistent", "KUBECONFIG=" + kubeconfig, "TMPDIR=" + tmp}
	require.NoError(t, proc.Start(o.Cmd))
	o.wait = sync.OnceValue(o.Wait)
	t.Cleanup(func() {
		o.kill()
		if said := o.said(); t.Failed() {
			t.Log("the operator said:\n" + said[max(0, len(said)-6000):])
		}
	})
	return o
}

func (o operator) kill() {
	_ = o.Process.Kill()
	_ = o.wait()
}

func (o operator) said() string {
	data, _ := os.ReadFile(o.log)
	return string(data)
}

func (s *site) connection(namespace, name string) map[string]string {
	var secret corev1.Secret
	require.NoError(s.t, s.Client.Get(s.t.Context(), client.ObjectKey{Namespace: namespace, Name: name + "-connection"}, &secret))
	details := map[string]string{}
	for key, value := range secret.Data {
		details[key] = string(value)
	}
	return details
}

// login uses nothing but the connection details, and returns who and where it is.
func login(details map[string]string) (who string, _ error) {
	address := url.URL{
		Scheme: "postgres", User: url.UserPassword(details["username"], details["password"]),
		Host: net.JoinHostPort(details["host"], details["port"]), Path: details["database"], RawQuery: "sslmode=" + details["sslmode"],
	}
	db, err := sql.Open("postgres", address.String())
	if err != nil {
		return "", err
	}
	defer db.Close()
	err = db.QueryRow("SELECT current_user || ' in ' || current_database()").Scan(&who)
	return who, err
}

// made lists the roles and databases of a namespace's Tenants, with their OIDs.
func (s *site) made(namespace string) []string {
	var list string
	require.NoError(s.t, s.pg.DB.QueryRow(`SELECT coalesce(string_agg(kind || ':' || name || ':' || oid, ' ' ORDER BY kind, name), '') FROM (
		SELECT 'role' AS kind, rolname AS name, oid FROM pg_roles UNION SELECT 'database', datname, oid FROM pg_database
	) AS made WHERE starts_with(name, $1)`, namespace+"_").Scan(&list))
	return strings.Fields(list)
}

// awaitIdleDatabase waits for the statements that a killed provider had sent.
func (s *site) awaitIdleDatabase() {
	cluster.Eventually(s.t, func(ct *assert.CollectT) {
		var running int
		require.NoError(ct, s.pg.DB.QueryRow(`SELECT count(*) FROM pg_stat_activity
			WHERE backend_type = 'client backend' AND state <> 'idle' AND pid <> pg_backend_pid()`).Scan(&running))
		assert.Zero(ct, running)
	})
}

func (s *site) assertNothingIsLeft(namespace string) {
	s.t.Helper()
	assert.Empty(s.t, s.made(namespace))
	records, err := managed.NewSecretStorage(s.Client, home).List(s.t.Context(), "example.settle.dev/Tenant/"+namespace+"/")
	require.NoError(s.t, err)
	assert.Empty(s.t, records)
}
