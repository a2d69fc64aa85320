// Package cluster runs real Kubernetes control planes on loopback for tests.
//
// A control plane takes seconds to start, so a package shares one:
//
//	var shared = cluster.Shared(cluster.Options{AddToScheme: widget.AddToScheme})
//
//	func TestMain(m *testing.M) { cluster.Main(m) }
//
//	func TestWidgetBecomesReady(t *testing.T) {
//		c := shared(t)
//		ns := c.Namespace(t)
//		mgr := c.NewManager(t, c.UnderRole(t, "widget"), ns)
//		require.NoError(t, widgetctrl.Setup(mgr))
//		cluster.Run(t, mgr)
//		...
//	}
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/settle/settle/internal/proc"
	"github.com/settle/settle/internal/testbed"
)

// Options say what a cluster runs besides etcd and the API server.
type Options struct {
	// AddToScheme adds types to the built-in ones.
	AddToScheme func(*runtime.Scheme) error
	// CRDs are files and directories to install besides config/crd.
	CRDs []string
	// Bare leaves config/crd out, for a test that installs CRDs as a user does.
	Bare bool
	// Controllers are kube-controller-manager's names for those to run, such
	// as "namespace", "garbagecollector", "resourcequota" and
	// "horizontalpodautoscaling".
	Controllers []string
	// Workloads turns Deployments into Ready Pods: it adds their controllers,
	// the scheduler, and a Node with a stand-in for its kubelet.
	Workloads bool
	// Gateway installs the HTTPRoute CRD, and a stand-in for a gateway that
	// accepts routes and carries no traffic.
	Gateway bool
	// Knative installs Knative Serving's CRDs, and nothing that acts on them.
	Knative bool
	// Delay is how long the stand-ins take to react to a change.
	Delay time.Duration
	// Unwatched saves an idle cluster a tenth of a core. The price is that a
	// watch which names no resourceVersion fails.
	Unwatched bool
}

// Cluster is a running control plane. Its fields act as an administrator.
type Cluster struct {
	Config     *rest.Config
	Client     client.WithWatch // uncached
	Kubeconfig string           // the path of a file

	dir   string
	env   *envtest.Environment
	stops []func()
	once  sync.Once
}

// Start starts a cluster that stops when the test ends.
func Start(t testing.TB, opts Options) *Cluster {
	t.Helper()
	return StartMany(t, opts)[0]
}

// StartMany starts a cluster for each of opts, all at once.
func StartMany(t testing.TB, opts ...Options) []*Cluster {
	t.Helper()
	clusters, err := startAll(binaries(t), opts)
	require.NoError(t, err)
	t.Cleanup(func() { stopAll(clusters) })
	return clusters
}

var shared struct {
	sync.Mutex
	clusters []*Cluster
}

// Shared returns a function that gives every test the same cluster, started on
// first use. The package's TestMain must call [Main].
func Shared(opts Options) func(testing.TB) *Cluster {
	get := SharedMany(opts)
	return func(t testing.TB) *Cluster {
		t.Helper()
		return get(t)[0]
	}
}

// SharedMany is [Shared] for several clusters, which start at once.
func SharedMany(opts ...Options) func(testing.TB) []*Cluster {
	var (
		once     sync.Once
		clusters []*Cluster
		err      error
	)
	return func(t testing.TB) []*Cluster {
		t.Helper()
		bin := binaries(t)
		once.Do(func() {
			clusters, err = startAll(bin, opts)
			shared.Lock()
			defer shared.Unlock()
			shared.clusters = append(shared.clusters, clusters...)
		})
		require.NoError(t, err)
		return clusters
	}
}

// Main runs a package's tests and then stops its shared clusters.
func Main(m *testing.M) {
	m.Run()
	stopAll(shared.clusters)
}

// Stop stops the cluster now, which a test may do to make it unreachable.
func (c *Cluster) Stop() {
	c.once.Do(func() {
		for _, stop := range slices.Backward(c.stops) {
			stop()
		}
	})
}

func binaries(t testing.TB) string {
	t.Helper()
	return filepath.Dir(testbed.Tool(t, "kube-apiserver"))
}

// silence quiets the libraries' global loggers. Managers log to their test.
var silence = sync.OnceFunc(func() {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
})

func startAll(bin string, opts []Options) ([]*Cluster, error) {
	silence()
	clusters, errs := make([]*Cluster, len(opts)), make([]error, len(opts))
	var wg sync.WaitGroup
	for i, o := range opts {
		clusters[i] = &Cluster{}
		wg.Go(func() { errs[i] = clusters[i].start(bin, o) })
	}
	wg.Wait()
	if err := errors.Join(errs...); err != nil {
		stopAll(clusters)
		return nil, err
	}
	return clusters, nil
}

func stopAll(clusters []*Cluster) {
	var wg sync.WaitGroup
	for _, c := range clusters {
		wg.Go(c.Stop)
	}
	wg.Wait()
}

func (c *Cluster) start(bin string, opts Options) (err error) {
	if c.dir, err = os.MkdirTemp("", "settle-cluster"); err != nil {
		return err
	}
	c.stops = append(c.stops, func() { _ = os.RemoveAll(c.dir) })

	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientscheme.AddToScheme)
	if opts.AddToScheme != nil {
		builder.Register(opts.AddToScheme)
	}
	if opts.Gateway {
		builder.Register(gatewayv1.Install)
	}
	if err := builder.AddToScheme(scheme); err != nil {
		return err
	}
	// CRDs come before the controller manager, whose garbage collector is
	// slow to notice new kinds.
	crds, err := routerCRDs(opts)
	if err != nil {
		return err
	}
	if !opts.Bare {
		crds = append(crds, Root("config", "crd"))
	}
	if err := c.startAPIServer(bin, append(crds, opts.CRDs...), opts.Unwatched); err != nil {
		return err
	}
	if c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(context.Background())
	c.stops = append(c.stops, cancel)
	if opts.Gateway {
		if err := standIn(ctx, c, &gatewayv1.HTTPRoute{}, opts.Delay, c.syncRoute); err != nil {
			return fmt.Errorf("start the gateway: %w", err)
		}
	}
	controllers := slices.Clone(opts.Controllers)
	if opts.Workloads {
		controllers = append(controllers, "deployment", "replicaset")
		if err := c.startKubelet(ctx, opts.Delay); err != nil {
			return fmt.Errorf("start the kubelet: %w", err)
		}
		if err := c.startComponent(filepath.Join(bin, "kube-scheduler")); err != nil {
			return err
		}
	}
	if len(controllers) == 0 {
		return nil
	}
	return c.startComponent(filepath.Join(bin, "kube-controller-manager"),
		"--controllers="+strings.Join(controllers, ","), "--horizontal-pod-autoscaler-sync-period=1s")
}

func (c *Cluster) startAPIServer(bin string, crds []string, unwatched bool) error {
	etcdPath, etcdErr := c.mortal(filepath.Join(bin, "etcd"))
	serverPath, serverErr := c.mortal(filepath.Join(bin, "kube-apiserver"))
	if err := cmp.Or(etcdErr, serverErr); err != nil {
		return err
	}
	etcd := &envtest.Etcd{Path: etcdPath}
	if !unwatched {
		// Without this, etcd 3.4 fails a watch that names no resourceVersion.
		etcd.Configure().Set("experimental-watch-progress-notify-interval", "250ms")
	}
	server := &envtest.APIServer{Path: serverPath}
	// The default is found from the machine's routes, and it may have none.
	server.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")

	c.env = &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{Etcd: etcd, APIServer: server, KubectlPath: filepath.Join(bin, "kubectl")},
		UseExistingCluster:       new(false),
		CRDDirectoryPaths:        crds,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: Patience},
		ControlPlaneStartTimeout: Patience,
		ControlPlaneStopTimeout:  5 * time.Second, // then it is killed
	}
	started, stopped := make(chan error), make(chan struct{})
	go func() {
		// The parent-death signal follows the thread that forked, so that
		// thread has to live as long as the servers do.
		goruntime.LockOSThread()
		defer goruntime.UnlockOSThread()
		_, err := c.env.Start()
		started <- err
		<-stopped
	}()
	c.stops = append(c.stops, func() {
		_ = c.env.Stop()
		close(stopped)
	})
	if err := <-started; err != nil {
		return err
	}
	c.Config, c.Kubeconfig = c.env.Config, filepath.Join(c.dir, "kubeconfig")
	return os.WriteFile(c.Kubeconfig, c.env.KubeConfig, 0o600)
}

// mortal returns a command that runs program and dies with this process. A
// test that times out or panics runs no cleanup, and envtest offers no way to
// set a child's attributes. The command also trades memory for CPU time.
func (c *Cluster) mortal(program string) (string, error) {
	if goruntime.GOOS != "linux" {
		return program, nil
	}
	path := filepath.Join(c.dir, filepath.Base(program))
	script := fmt.Sprintf("#!/bin/sh\nGOGC=300 exec setpriv --pdeathsig KILL '%s' \"$@\"\n", strings.ReplaceAll(program, "'", `'\''`))
	return path, testbed.WriteProgram(path, []byte(script))
}

// startComponent starts the scheduler or the controller manager, listening on
// no port.
func (c *Cluster) startComponent(path string, args ...string) error {
	cmd := exec.Command(path, append(args, "--kubeconfig="+c.Kubeconfig, "--leader-elect=false",
		"--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000")...)
	cmd.Env = proc.Environ()
	if err := proc.Start(cmd); err != nil {
		return err
	}
	c.stops = append(c.stops, func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return nil
}

// Root returns the path of a file in the repository.
func Root(elem ...string) string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return filepath.Join(dir, filepath.Join(elem...))
}
