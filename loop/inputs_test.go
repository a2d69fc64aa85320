package loop_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/settle/settle/loop"
)

func TestVariablesKeepTheirTypeAndValue(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/app/main.tf", "variable \"v\" {}\noutput \"v\" { value = var.v }")
		value := map[string]any{
			"big":    uint64(1<<63 + 1),
			"bigger": json.Number("123456789012345678901234567890"),
			"digits": "007",
			"word":   "true",
			"null":   nil,
			"nested": map[string]any{"${key}": []any{0.1, false, nil, map[string]any{}, []any{}}},
			"text":   "one\r\ntwo\n  ${file(\"x\")} %{if} \\ \" é \u0600",
		}
		want, err := json.Marshal(value)
		require.NoError(t, err)
		runner := s.runner(loop.Configuration{Variables: map[string]any{"v": value}})

		assert.Equal(t, string(want), s.expect(loop.OutcomeApplied, runner.Reconcile).Outputs["v"].String())
		assert.Equal(t, string(want), s.expect(loop.OutcomeUnchanged, runner.Reconcile).Outputs["v"].String())
	})
}

func TestVariableFilesWorkAsPeopleSaveThem(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("c = \"é\"\r\nlast = \"file\"\r\n")
		require.NoError(t, err)
		s.write("src/app/main.tf.json", "\ufeff"+`{
  "variable": {"a": {}, "b": {}, "c": {}, "d": {}, "last": {}, "top": {}},
  "output": {"all": {"value": "${[var.a, var.b, var.c, var.d, var.last, var.top]}"}}}`)
		s.write("src/app/terraform.tfvars.json", "\ufeff"+`{"d": 1, "last": "own"}`)
		s.write("src/app/überall.auto.tfvars", `last = "auto"`)
		s.write("crlf.tfvars", "\ufeffa = <<END\r\none\r\ntwo\r\nEND\r\n\r\ntop = \"file\"\r\nlast = \"earlier\"\r\n")
		s.write("BOM.TFVARS.JSON", "\ufeff{\r\n\"b\": 9007199254740993,\r\n\"tpyo\": 1\r\n}\r\n")
		s.write("utf16.tfvars", utf16)
		c := loop.Configuration{
			VarFiles:  []string{s.path("crlf.tfvars"), s.path("BOM.TFVARS.JSON"), s.path("utf16.tfvars")},
			Variables: map[string]any{"top": "map"},
		}

		result := s.expect(loop.OutcomeApplied, s.runner(c).Reconcile)

		assert.Equal(t, `["one\ntwo\n",9007199254740993,"é",1,"file","map"]`, result.Outputs["all"].String())
		assert.Equal(t, []string{s.path("BOM.TFVARS.JSON") + ":3: the module declares no variable named tpyo"}, result.Warnings)

		s.write("utf16.tfvars", "c = \n")
		assert.ErrorContains(t, s.expect(loop.OutcomeFailed, s.runner(c).Reconcile).Err, s.path("utf16.tfvars")+":1")
		c.VarFiles, c.Variables["lost"] = nil, 1
		assert.ErrorContains(t, s.expect(loop.OutcomeFailed, s.runner(c).Reconcile).Err, `no variable named lost; the nearest is "last"`)
	})
}

func TestRemoteModuleIsInstalledOnceAndRemovedWhenDropped(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		var archive bytes.Buffer
		zipper := zip.NewWriter(&archive)
		require.NoError(t, zipper.AddFS(fstest.MapFS{"main.tf": {Data: []byte(one), Mode: 0o644}}))
		require.NoError(t, zipper.Close())
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive.Bytes()) }))
		defer server.Close()
		runner, installed := s.app(loop.WithMode(loop.ModeObserve)), filepath.Join(s.workingCopy(), ".terraform/modules/remote")

		s.write("src/app/main.tf", `module "remote" { source = "`+server.URL+`/module.zip" }`)
		assert.Equal(t, 1, s.expect(loop.OutcomePlanned, runner.Reconcile).Add)
		server.Close()
		assert.Equal(t, 1, s.expect(loop.OutcomePlanned, runner.Reconcile).Add)
		assert.DirExists(t, s.path(installed))

		s.write("src/app/main.tf", one)
		s.expect(loop.OutcomePlanned, runner.Reconcile)
		assert.NoDirExists(t, s.path(installed))
	})
}

func TestPathsMayHaveSpacesAnyLettersAndLinks(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		release := func(dir string) {
			s.write(dir+"/mon réseau/main.tf", `
module "m" { source = "../共有 modules/m" }
resource "terraform_data" "a" { input = [abspath(path.root), file("${path.module}/../note ü.txt"), file("linked.txt")] }
output "seen" { value = slice(terraform_data.a.input, 1, 3) }`)
			s.write(dir+"/note ü.txt", "beside")
			require.NoError(t, os.Symlink(s.path("else where"), s.path(dir+"/共有 modules")))
			require.NoError(t, os.Symlink("../../else where/text", s.path(dir+"/mon réseau/linked.txt")))
			s.remove("current")
			require.NoError(t, os.Symlink(dir+"/mon réseau", s.path("current")))
		}
		s.write("else where/m/main.tf", one)
		s.write("else where/text", "linked")
		runner, err := loop.NewRunner(loop.Configuration{Name: "mon réseau", Dir: s.path("current")}, s.path("état ${x}"), s.options(nil)...)
		require.NoError(t, err)

		release("v 1")
		result := s.expect(loop.OutcomeApplied, runner.Reconcile)
		assert.Equal(t, 2, result.Add)
		assert.Equal(t, `["beside","linked"]`, result.Outputs["seen"].String())

		// A checkout that is swapped in by a link is not drift.
		release("v 2")
		s.expect(loop.OutcomeUnchanged, runner.Reconcile)
	})
}
