package install

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/settle/settle/internal/manual"
	"github.com/settle/settle/internal/testbed"
)

const (
	modulePath = "github.com/settle/settle"
	checkout   = "../.."
)

var kubernetesClient = regexp.MustCompile(`k8s\.io/(client-go|controller-runtime)`)

func TestTheREADMEsProgramRunsOnceTheModuleIsInstalled(t *testing.T) {
	common, dependencies := installing(t)
	program := manual.Read(t, filepath.Join(checkout, "README.md")).Blocks(t, "go")[0]
	// The program gets its provider from the testbed, and so asks no registry.
	offline := []string{"TF_CLI_CONFIG_FILE=" + testbed.CLIConfig(t)}

	for _, way := range []struct {
		name, version string
		publish       func(t *testing.T, version, dependencies string) (env []string)
	}{
		{"from a module zip", "v0.1.0", publishZip},
		{"from a git URL", "v0.2.0", publishGit},
	} {
		t.Run(way.name, func(t *testing.T) {
			dir, env := t.TempDir(), append(common, way.publish(t, way.version, dependencies)...)
			require.NoError(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(program), 0o600))
			run(t, dir, env, "go", "mod", "init", "example.com/app")
			run(t, dir, env, "go", "get", modulePath+"@"+way.version)
			run(t, dir, env, "go", "build")

			app := filepath.Join(dir, "app")
			assert.Equal(t, "create (sensitive settle.Value)", run(t, dir, offline, app))
			assert.Equal(t, "none (sensitive settle.Value)", run(t, dir, offline, app))

			linked, err := buildinfo.ReadFile(app)
			require.NoError(t, err)
			assert.Contains(t, linked.String(), modulePath+"\t"+way.version)
			assert.NotRegexp(t, kubernetesClient, linked.String())
		})
	}
}

func TestOnlyTheWiringImportsAKubernetesClient(t *testing.T) {
	imports := func(packages ...string) string {
		return run(t, checkout, nil, "go", append([]string{"list", "-deps"}, packages...)...)
	}
	assert.NotRegexp(t, kubernetesClient, imports(".", "./settletest", "./loop", "./rollout", "./space", "./ehpa"))
	assert.Regexp(t, kubernetesClient, imports("./managed"))
}

// installing returns an environment with a module cache of its own, so that an
// install does not pollute the developer's, and that cache as a module proxy.
func installing(t *testing.T) (env []string, dependencies string) {
	if !testbed.Exhaustive() {
		t.Skip("`make release-check` runs this")
	}
	run(t, checkout, nil, "go", "mod", "download")
	run(t, checkout, nil, "go", "mod", "graph")
	dependencies = "file://" + filepath.ToSlash(run(t, checkout, nil, "go", "env", "GOMODCACHE")) + "/cache/download"
	flags := run(t, checkout, nil, "go", "env", "GOFLAGS") + " -modcacherw -trimpath -buildvcs=false"
	return []string{
		"GOMODCACHE=" + t.TempDir(), "GOFLAGS=" + flags,
		"GOPROXY=" + dependencies, "GONOPROXY=none", "GOSUMDB=off", "GOWORK=off", "GIT_ALLOW_PROTOCOL=file",
	}, dependencies
}

// publishZip lays out a module proxy that has the checkout as one version.
func publishZip(t *testing.T, version, dependencies string) []string {
	proxy := t.TempDir()
	dir := filepath.Join(proxy, modulePath, "@v")
	require.NoError(t, os.MkdirAll(dir, 0o700))
	goMod, err := os.ReadFile(filepath.Join(checkout, "go.mod"))
	require.NoError(t, err)
	var archive strings.Builder
	require.NoError(t, zip.CreateFromDir(&archive, module.Version{Path: modulePath, Version: version}, checkout))
	for suffix, content := range map[string]string{".zip": archive.String(), ".mod": string(goMod), ".info": fmt.Sprintf(`{"Version": %q}`, version)} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, version+suffix), []byte(content), 0o600))
	}
	return []string{"GOPROXY=file://" + filepath.ToSlash(proxy) + "," + dependencies}
}

// publishGit commits the checkout, as it is now, to a repository that git uses
// in place of the module's own.
func publishGit(t *testing.T, version, _ string) []string {
	repository := t.TempDir()
	config := filepath.Join(t.TempDir(), "gitconfig")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil,
		"[user]\nname = test\nemail = test@example.com\n[url %q]\ninsteadOf = https://%s\n", "file://"+filepath.ToSlash(repository), modulePath), 0o600))
	env := []string{"GIT_CONFIG_GLOBAL=" + config, "GIT_CONFIG_NOSYSTEM=1", "GONOPROXY=" + modulePath}

	run(t, repository, env, "git", "init", "--bare")
	for _, args := range [][]string{{"add", "."}, {"commit", "-m", "Release"}, {"tag", version}} {
		run(t, checkout, env, "git", append([]string{"--git-dir", repository, "--work-tree", "."}, args...)...)
	}
	return env
}

func run(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s", cmd, &stderr)
	return strings.TrimSpace(string(out))
}
