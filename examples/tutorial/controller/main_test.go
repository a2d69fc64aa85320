package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/manual"
	"github.com/settle/settle/internal/proc"
	"github.com/settle/settle/internal/testbed"
	"github.com/settle/settle/internal/testbed/cluster"
)

// The garbage collector is slow to notice a kind that is installed after it has started.
var shared = cluster.Shared(cluster.Options{CRDs: []string{"install.yaml"}, Controllers: []string{"garbagecollector"}, Unwatched: true})

// TestMain runs this binary as the controller if asked to, which saves linking another.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_CONTROLLER") != "" {
		main()
		return
	}
	cluster.Main(m)
}

// digest matches what differs between runs: a key's ID, and the digest of a plan.
var digest = regexp.MustCompile(`\b[0-9a-f]{32,40}\b`)

// Each command after a "$" is run, and must print what the page has below it.
func TestTheTutorialsCommandsPrintWhatItShows(t *testing.T) {
	term := newTerminal(t)
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", term.dir, "../resource", "../group")
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)

	for _, block := range manual.Read(t, cluster.Root("docs", "tutorial.md")).Blocks(t, "console") {
		for _, step := range strings.Split("\n"+block, "\n$ ")[1:] {
			command, want, _ := strings.Cut(step, "\n")
			if command == "go run ./controller" {
				term.startController()
				continue
			}
			if built, ok := strings.CutPrefix(command, "go run "); ok {
				command = built + ` || echo "exit status $?"`
			}
			got := term.run(strings.Replace(command, "kubectl wait", "kubectl wait --timeout="+cluster.Patience.String(), 1))
			assert.Equal(t, digest.ReplaceAllString(strings.TrimSpace(want), "DIGEST"), digest.ReplaceAllString(got, "DIGEST"), "$ %s", command)
		}
	}
}

func TestTheOperatorsPageBacksUpUninstallsAndRestores(t *testing.T) {
	term, page := newTerminal(t), manual.Read(t, cluster.Root("docs", "operations.md"))
	follow := func(heading string) {
		for _, block := range page.Section(t, heading).Section(t, "### managed").Blocks(t, "sh") {
			term.run("KIND=sites.tutorial.settle.dev NS=site-system\n" + block)
		}
	}
	const (
		install     = "kubectl apply --server-side -f controller/install.yaml; kubectl wait crd/sites.tutorial.settle.dev --for=condition=Established"
		waitReady   = "kubectl wait site/shop --for=condition=Ready --timeout=3m"
		connection  = "kubectl get secret shop-connection -o jsonpath={.data}"
		uid         = "kubectl get site shop -o jsonpath={.metadata.uid}"
		secretOwner = "kubectl get secret shop-connection -o jsonpath={.metadata.ownerReferences[*].uid}"
	)
	term.run(install)
	stop := term.startController()
	term.run("kubectl apply -f controller/shop.yaml; " + waitReady)
	before, formerUID := term.run(connection), term.run(uid)
	require.Contains(t, before, "tls.key")

	follow("## Back up")
	stop()
	follow("## Uninstall")
	assert.Equal(t, before, term.run(connection), "an uninstall leaves the connection Secret")
	assert.Empty(t, term.run(secretOwner))

	// The rest of the cluster is lost too.
	term.run("kubectl delete secrets --all -n site-system; kubectl delete secret shop-connection; " + install)
	follow("## Restore")
	term.startController()
	term.run(waitReady)
	assert.Equal(t, before, term.run(connection), "neither the key nor the certificate is made again")
	assert.NotEqual(t, formerUID, term.run(uid))
	assert.Equal(t, term.run(uid), term.run(secretOwner))
}

// A terminal is a reader's shell, in a directory with the tutorial's manifests. Its
// providers come from the testbed, and its cluster is the shared one.
type terminal struct {
	t   *testing.T
	dir string
	env []string
}

func newTerminal(t *testing.T) terminal {
	dir := t.TempDir()
	require.NoError(t, os.Symlink(cluster.Root("examples", "tutorial", "controller"), filepath.Join(dir, "controller")))
	return terminal{t, dir, proc.Environ(map[string]string{
		"HOME": dir, "PATH": testbed.Path(t, "bin") + string(os.PathListSeparator) + os.Getenv("PATH"),
		"KUBECONFIG": shared(t).Kubeconfig, "TF_CLI_CONFIG_FILE": testbed.CLIConfig(t),
	})}
}

// run returns all that a script prints. Each of its commands must succeed.
func (term terminal) run(script string) string {
	term.t.Helper()
	cmd := exec.CommandContext(term.t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = term.dir, term.env
	out, err := cmd.CombinedOutput()
	require.NoError(term.t, err, "$ %s\n%s", script, out)
	return strings.TrimSpace(string(out))
}

func (term terminal) startController() (stop func()) {
	self, err := os.Executable()
	require.NoError(term.t, err)
	var log strings.Builder
	cmd := exec.Command(self)
	cmd.Dir, cmd.Env, cmd.Stderr = term.dir, append(term.env, "RUN_AS_CONTROLLER=1"), &log
	require.NoError(term.t, proc.Start(cmd))
	stop = sync.OnceFunc(func() {
		assert.NoError(term.t, cmd.Process.Signal(os.Interrupt))
		if assert.NoError(term.t, cmd.Wait()); term.t.Failed() {
			term.t.Log(log.String())
		}
	})
	term.t.Cleanup(stop)
	return stop
}
