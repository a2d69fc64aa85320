package upgrade

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const modulePath = "github.com/settle/settle"

const widgetImports = `package managed_test

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"` + modulePath + `/managed"
)

`

// The examples go into a module of their own, where Go refuses any import of settle's
// internal packages. Their one change is the path by which they import each other.
// The programs' tests stay behind, since they are written on the release's testbed.
func TestUpgradeKeepsTheExamplesWorking(t *testing.T) {
	release, checkout := Modules(t)
	caller := Module(t.TempDir())
	for path, text := range contents(t, string(release)) {
		isProgram := strings.HasPrefix(path, "examples/") && !strings.HasSuffix(path, "_test.go")
		if isProgram || filepath.Base(path) == "example_test.go" || strings.HasPrefix(path, "loop/testdata/") {
			text = strings.ReplaceAll(text, `"`+modulePath+"/examples/", `"example.com/caller/examples/`)
			require.NoError(t, os.MkdirAll(filepath.Dir(caller.Path(path)), 0o700))
			require.NoError(t, os.WriteFile(caller.Path(path), []byte(text), 0o600))
		}
	}
	// The examples of managed use a type from that package's test harness.
	harness, err := os.ReadFile(release.Path("managed", "harness_test.go"))
	require.NoError(t, err)
	widget := regexp.MustCompile(`(?s)(var widgetKind .*)// underRole`).FindSubmatch(harness)[1]
	require.NoError(t, os.WriteFile(caller.Path("managed", "widget_test.go"), append([]byte(widgetImports), widget...), 0o600))

	caller.Run(t, "cp", checkout.Path("go.mod"), checkout.Path("go.sum"), ".")
	caller.Run(t, "go", "mod", "edit", "-module=example.com/caller", "-require="+modulePath+"@v0.0.0", "-replace="+modulePath+"="+string(checkout))

	caller.Run(t, "nice", "go", "build", "./examples/...")
	programs := strings.Fields(caller.Run(t, "go", "list", "-f", `{{if eq .Name "main"}}{{.ImportPath}}{{end}}`, "./examples/..."))
	assert.Len(t, programs, 8)
	// Those that have an "Output:" are run, and must print what they did.
	ran := strings.Count(caller.Run(t, "nice", "go", "test", "-vet=off", "-count=1", "-v", "./..."), "--- PASS: Example")
	assert.Positive(t, ran)
	t.Logf("%d programs compile, and %d Example functions print what they did", len(programs), ran)
}

func TestUpgradeHasEditedNoFixture(t *testing.T) {
	release, checkout := Modules(t)
	// These are what tests run with, and stand for nothing stored.
	inputs := []string{"managed/testdata/widgets.yaml", "space/spacectrl/testdata/tiers.yaml"}
	compared := 0
	for path, was := range contents(t, string(release)) {
		if strings.Contains(path, "testdata/") && !slices.Contains(inputs, path) {
			is, err := os.ReadFile(checkout.Path(path))
			assert.NoError(t, err)
			assert.Equal(t, was, string(is), path)
			compared++
		}
	}
	assert.Positive(t, compared)
}

// contents returns the files under dir, by their relative paths.
func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(data)
		return err
	}))
	return files
}
