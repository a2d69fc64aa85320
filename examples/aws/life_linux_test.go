package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/proc"
	"github.com/settle/settle/internal/testbed"
	"github.com/settle/settle/internal/testbed/cluster"
	"github.com/settle/settle/internal/testbed/sealed"
	"github.com/settle/settle/managed"
)

// olderMirror has an earlier release of the provider. It comes from the environment, since the
// test binary must move to a network with only loopback before it parses a flag.
var olderMirror = os.Getenv("SETTLE_OLDER_AWS")

func TestMain(m *testing.M) {
	if olderMirror != "" {
		if err := sealed.Enter(); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func TestTeamOutlivesAKillAnUpgradeAndARenameAndLeavesNothing(t *testing.T) {
	if olderMirror == "" {
		t.Skip(`"make test-aws-long" runs this`)
	}
	s := newSite(t)
	before := build(t, strings.NewReplacer(`Key: "artifacts", FormerKeys: []string{"bucket"}`, `Key: "bucket"`))
	after := build(t, strings.NewReplacer())

	t.Log("the operator is killed when four creates have taken effect, and none has had its reply")
	s.cloud.withholdCreates(true)
	operator := s.start(before, olderMirror)
	s.kubectl("apply", "-f", "team.yaml")
	cluster.Eventually(t, func(ct *assert.CollectT) {
		writes, _, _ := s.cloud.traffic()
		assert.Len(ct, writes, 4)
	})
	require.NoError(t, operator.Process.Kill())
	require.Error(t, operator.Wait())
	made := s.cloud.objects(t)
	require.Len(t, made, 4)
	s.cloud.withholdCreates(false)
	operator = s.start(before, olderMirror)
	s.await(managed.ReasonReconciled, "bucket")
	require.Equal(t, made, s.cloud.objects(t))
	require.Equal(t, made, s.published())

	t.Log("a build with a newer provider and another key for the bucket writes nothing to AWS")
	require.NoError(t, operator.Process.Signal(syscall.SIGTERM))
	require.NoError(t, operator.Wait())
	writes, _, _ := s.cloud.traffic()
	s.start(after, testbed.CloudMirror(t))
	s.await(managed.ReasonReconciled, "artifacts")
	writesSince, _, keys := s.cloud.traffic()
	require.Equal(t, writes, writesSince)

	t.Log("once every key has expired, a new range waits for approval, and replaces the VPC alone")
	time.Sleep(keyLife + keySlack)
	s.kubectl("patch", "team", "search", "--type=merge", "-p", `{"spec": {"cidr": "10.2.0.0/16"}}`)
	plan := s.await(managed.ReasonAwaitingApproval, "artifacts").PendingPlan
	require.Equal(t, made, s.cloud.objects(t))
	s.kubectl("annotate", "team", "search", managed.AnnotationApprove+"="+plan.Digest)
	s.await(managed.ReasonReconciled, "artifacts")
	replaced := s.cloud.objects(t)
	require.Equal(t, replaced, s.published())
	assert.NotEqual(t, made[0], replaced[0])
	assert.Equal(t, made[1:], replaced[1:])

	t.Log("the deletion waits for approval too, and leaves no object and no record")
	s.kubectl("delete", "team", "search", "--wait=false")
	plan = s.await(managed.ReasonAwaitingApproval, "artifacts").PendingPlan
	require.Equal(t, replaced, s.cloud.objects(t))
	s.kubectl("annotate", "team", "search", managed.AnnotationApprove+"="+plan.Digest)
	cluster.Eventually(t, func(ct *assert.CollectT) {
		assert.True(ct, apierrors.IsNotFound(s.Client.Get(t.Context(), client.ObjectKey{Name: "search"}, &Team{})))
	})
	assert.Empty(t, s.cloud.objects(t))
	assert.Empty(t, s.kubectl("get", "secrets", "-n", s.namespace, "-l", "settle.dev/record", "-o", "name"))

	_, refused, keysSince := s.cloud.traffic()
	assert.Empty(t, refused)
	assert.Greater(t, keysSince, keys)
	log := s.log()
	assert.NotContains(t, log, "forbidden", "the role in config suffices")
	assert.Regexp(t, `(?s)version=6\.39\.0.*version=6\.46\.0`, log)
	t.Logf("%d keys were issued", keysSince)
}

// build compiles the operator, with edits made to ensure.go, and returns its path.
func build(t *testing.T, edits *strings.Replacer) string {
	dir := t.TempDir()
	edited, overlay, program := filepath.Join(dir, "ensure.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "operator")
	source, err := os.ReadFile("ensure.go")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(edited, []byte(edits.Replace(string(source))), 0o600))
	paths, err := json.Marshal(map[string]map[string]string{"Replace": {"ensure.go": edited}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, paths, 0o600))
	out, err := exec.Command("go", "build", "-overlay", overlay, "-o", program, ".").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}

// A site is a cluster and a cloud, with the manifests of config applied.
type site struct {
	*cluster.Cluster
	t              *testing.T
	cloud          *cloud
	dir, namespace string
}

func newSite(t *testing.T) *site {
	require.NoError(t, sealed.Check())
	c := cluster.Start(t, cluster.Options{AddToScheme: func(scheme *runtime.Scheme) error {
		addToScheme(scheme)
		return nil
	}})
	s := &site{Cluster: c, t: t, cloud: startCloud(t), dir: t.TempDir(), namespace: c.Namespace(t)}
	s.kubectl("apply", "-f", "config")
	s.kubectl("create", "clusterrolebinding", "teams", "--clusterrole=teams", "--user=operator")
	cluster.Eventually(t, func(ct *assert.CollectT) {
		assert.NoError(ct, c.NewClient(t, c.As("operator")).List(t.Context(), &TeamList{}))
	})
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "token"), []byte("a made-up token"), 0o600))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.log())
		}
	})
	return s
}

// start runs an operator as a Pod with an IAM role would be run: with a token file, and no keys.
func (s *site) start(program, mirror string) *exec.Cmd {
	t := s.t
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(t, err)
	defer log.Close()
	operator := exec.Command(program, "-account", sealed.Account, "-region", testRegion, "-plugins", mirror, "-namespace", s.namespace)
	operator.Stdout, operator.Stderr = log, log
	operator.Env = []string{
		"HOME=" + s.dir, "KUBECONFIG=" + cluster.Kubeconfig(t, s.As("operator")), "AWS_EC2_METADATA_DISABLED=true",
		fmt.Sprintf("AWS_ROLE_ARN=arn:aws:iam::%s:role/operator", sealed.Account), "AWS_WEB_IDENTITY_TOKEN_FILE=" + filepath.Join(s.dir, "token"),
		// S3 Control puts the account in front of a name. At an address, S3 puts the bucket in the path.
		"AWS_ENDPOINT_URL=http://localhost:" + s.cloud.port, "AWS_ENDPOINT_URL_S3=http://127.0.0.1:" + s.cloud.port,
		"AWS_ENDPOINT_URL_STS=http://127.0.0.1:" + s.cloud.port,
	}
	require.NoError(t, proc.Start(operator))
	t.Cleanup(func() { _, _ = operator.Process.Kill(), operator.Wait() })
	return operator
}

func (s *site) log() string {
	said, _ := os.ReadFile(filepath.Join(s.dir, "log")) // there is none before the first start
	return string(said)
}

func (s *site) kubectl(args ...string) string {
	s.t.Helper()
	out, err := s.Kubectl(s.t, args...)
	require.NoError(s.t, err, out)
	return out
}

// await returns the Team's status once its present spec has that reason, and its bucket that key.
func (s *site) await(reason, bucketKey string) managed.Status {
	s.t.Helper()
	var team Team
	cluster.Eventually(s.t, func(ct *assert.CollectT) {
		team = Team{}
		require.NoError(ct, s.Client.Get(s.t.Context(), client.ObjectKey{Name: "search"}, &team))
		synced := meta.FindStatusCondition(team.Status.Conditions, managed.ConditionSynced)
		require.NotNil(ct, synced)
		assert.Equal(ct, team.Generation, synced.ObservedGeneration)
		assert.Equal(ct, reason, synced.Reason, synced.Message)
		var keys []string
		for _, resource := range team.Status.Resources {
			keys = append(keys, resource.Key)
		}
		assert.ElementsMatch(ct, []string{"vpc", bucketKey, "secret", "role", "password", "access"}, keys)
	})
	return team.Status
}

// published returns the connection details, in the order of [cloud.objects].
func (s *site) published() (ids []string) {
	var secret corev1.Secret
	require.NoError(s.t, s.Client.Get(s.t.Context(), client.ObjectKey{Namespace: s.namespace, Name: "search-connection"}, &secret))
	for _, key := range []string{"vpc", "bucket", "secret", "role"} {
		ids = append(ids, string(secret.Data[key]))
	}
	return ids
}
