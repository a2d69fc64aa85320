package installer_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/go-version"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/manual"
	"github.com/settle/settle/internal/mirror"
	"github.com/settle/settle/internal/testbed"
	"github.com/settle/settle/internal/testregistry"
)

func TestTheREADMEsProgramGetsARealProviderWithAnEmptyPATH(t *testing.T) {
	t.Parallel()
	registry, dir := testregistry.Start(t), t.TempDir()
	archive := testregistry.Package(t, "random", "3.9.0", []byte(read(t, realBinary(t, "random"))))
	registry.Publish("hashicorp/random", "3.9.0", map[string][]byte{mirror.Platform: archive})
	program := manual.Read(t, "../../README.md").Blocks(t, "go")[0]
	app := filepath.Join(dir, "app")
	out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", app, write(t, app+".go", []byte(program))).CombinedOutput()
	require.NoError(t, err, "%s", out)

	env := registry.Env(registry.AsHost("registry.terraform.io"))
	env["PATH"] = ""
	assert.Equal(t, "create (sensitive settle.Value)\n", mustRunCLI(t, app, dir, env))
	asked := len(registry.Requests(""))
	assert.Equal(t, "none (sensitive settle.Value)\n", mustRunCLI(t, app, dir, env))
	assert.Len(t, registry.Requests(""), asked, "the second run needs no network")

	testbed.BothCLIs(t, func(t *testing.T, cli string) {
		out := mustRunCLI(t, cli, module(t, map[string]string{"registry.terraform.io/hashicorp/random": "3.9.0"}), env, "init")
		assert.Contains(t, out, "key ID "+registry.KeyID())
	})
}

func TestEachCLIAcceptsOurLockFileAndMirrorAndWeAcceptTheirs(t *testing.T) {
	t.Parallel()
	testbed.BothCLIs(t, func(t *testing.T, cli string) {
		t.Parallel()
		s := newSite(t, "1.0.0", "1.1.0")
		const lockFile = ".terraform.lock.hcl"
		newModule := func() string { return module(t, map[string]string{s.source: "~> 1.0"}) }
		ours, ourLock := s.lock("~> 1.0")

		// The CLI finds the registry by discovery, and checks its signature.
		theirs, packed := newModule(), t.TempDir()
		assert.Contains(t, mustRunCLI(t, cli, theirs, s.Env(""), "init"), "key ID "+s.KeyID())
		mustRunCLI(t, cli, theirs, s.Env(""), "providers", "mirror", packed)
		theirLock := filepath.Join(theirs, lockFile)
		hashes := regexp.MustCompile(`(?s)  hashes = .*`)
		assert.Equal(t, hashes.FindString(read(t, theirLock)), hashes.FindString(read(t, ourLock)))

		s.Publish("acme/null", "1.2.0", map[string][]byte{mirror.Platform: s.archive("1.2.0", "1.2.0")})
		for from, configuration := range map[string]string{"the registry": "", "our mirror": filesystemMirror(ours)} {
			dir := newModule()
			write(t, filepath.Join(dir, lockFile), []byte(read(t, ourLock)))
			assert.Contains(t, mustRunCLI(t, cli, dir, s.Env(configuration), "init", "-lockfile=readonly"), "null v1.1.0", from)
		}

		for _, from := range []settle.WorkspaceStoreOption{
			settle.WithMirror(packed), settle.WithMirror(filepath.Join(theirs, ".terraform/providers")), settle.WithDownloads(s.downloads("")),
		} {
			require.NoError(t, s.use("", from, settle.WithLockFile(theirLock)))
		}
		assert.Equal(t, []string{"1.1.0", "1.1.0", "1.1.0"}, s.runs())

		// Adding to the CLI's lock file changes nothing that the CLI wrote.
		before := read(t, theirLock)
		_, err := s.downloads("").Mirror(t.Context(), settle.MirrorRequest{
			Providers: []settle.ProviderRequirement{{Source: s.source}}, Platforms: []string{otherPlatform}, LockFile: theirLock,
		})
		require.NoError(t, err)
		assert.Subset(t, strings.Split(read(t, theirLock), "\n"), strings.Split(before, "\n")[1:])
		mustRunCLI(t, cli, theirs, s.Env(""), "init", "-lockfile=readonly")
	})
}

func TestANetworkMirrorServesEachCLIAndWhatACLIMirroredServesUs(t *testing.T) {
	t.Parallel()
	testbed.BothCLIs(t, func(t *testing.T, cli string) {
		t.Parallel()
		s, packed := newSite(t), t.TempDir()
		s.source = "example.com/acme/null"
		// A directory's entry is part of the hash that a CLI gives an archive.
		s.Publish("acme/null", "1.0.0", map[string][]byte{mirror.Platform: testregistry.Zip(t,
			testregistry.Entry{Name: "docs/", Mode: os.ModeDir | 0o755},
			testregistry.Entry{Name: "terraform-provider-null_v1.0.0", Mode: 0o755, Content: s.script("1.0.0")})})
		dir := module(t, map[string]string{s.source: "1.0.0"})
		mustRunCLI(t, cli, dir, s.Env(s.AsHost("example.com")), "providers", "mirror", packed)
		mustRunCLI(t, cli, dir, s.Env(s.AsMirror()), "init")

		static := httptest.NewTLSServer(http.FileServer(http.Dir(packed)))
		defer static.Close()
		configuration := fmt.Sprintf("provider_installation {\n  network_mirror { url = %q }\n}\n", static.URL)
		require.NoError(t, s.use("", settle.WithDownloads(s.downloads(configuration)), settle.WithLockFile(filepath.Join(dir, ".terraform.lock.hcl"))))
		assert.Equal(t, []string{"1.0.0"}, s.runs())
	})
}

// Each pair of a constraint and a version is a provider of its own, so that one init
// gives the CLI's verdict on them all.
func TestAConstraintAllowsWhatItAllowsToTheCLIs(t *testing.T) {
	t.Parallel()
	constraints := []string{
		"5", "= 5.9", "5.9.0", "!= 5.9", "> 5", ">= 5.9", "< 6", "<= 5.9", "<=5", "~> 5", "~>5.9", "~> 5.9.0", "~> 5.9.1", "~> 0", "~> 0.2", "~> 0.2.0",
		">= 5.9, < 6, != 5.10.0", "6.0.0-rc1", "6-rc1", ">= 6.0.0-rc1", "~> 6.0.0-rc1", "~> 5.9-rc1", "!= 6.0.0-rc1", "> 5, 6.0.0-rc1", "6.0.0-rc1, >= 6", "6.0.0-rc1, ~> 5",
		"5.9.0+a", "!= 5.9.0+a", ">= 5.9.0+b",
	}
	versions := []string{"0.2.1", "0.3.0", "5.0.0", "5.9.0", "5.9.0+a", "5.9.1", "5.10.0", "6.0.0-rc1", "6.0.0-rc2", "6.0.0"}
	root, required, ours := t.TempDir(), map[string]string{}, map[string]bool{}
	for i, text := range constraints {
		constraint, err := mirror.ParseConstraint(text)
		require.NoError(t, err)
		for j, v := range versions {
			name := fmt.Sprintf("c%dv%d", i, j)
			write(t, filepath.Join(root, "example.com/acme", name, v, mirror.Platform, "terraform-provider-"+name), nil)
			required["example.com/acme/"+name], ours[name] = text, constraint.Allows(version.Must(version.NewSemver(v)))
		}
	}
	env := map[string]string{"TF_CLI_CONFIG_FILE": write(t, filepath.Join(t.TempDir(), "tfrc"), []byte(filesystemMirror(root)))}
	testbed.BothCLIs(t, func(t *testing.T, cli string) {
		out, _ := runCLI(t, cli, module(t, required), env, "init")
		refused := map[string]bool{}
		for _, match := range regexp.MustCompile(`acme/(c\d+v\d+):\s+no\s+available\s+releases\s+match`).FindAllStringSubmatch(out, -1) {
			refused[match[1]] = true
		}
		require.NotEmpty(t, refused, out)
		for i, text := range constraints {
			for j, v := range versions {
				name := fmt.Sprintf("c%dv%d", i, j)
				assert.Equal(t, !refused[name], ours[name], "%q and %s", text, v)
			}
		}
	})
}

func TestWhatOnlyACLICanFetchIsLeftToOne(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cli, cause string
		prepare    func(s *site) settle.Downloads
	}{
		"a credentials helper": {"terraform", "the credentials_helper was not asked", func(s *site) settle.Downloads {
			s.requireToken("from-the-helper")
			d := s.downloads(`credentials_helper "vault" {}`)
			write(s.t, filepath.Join(d.Env["HOME"], ".terraform.d/plugins/terraform-credentials-vault"), []byte("#!/bin/sh\necho '{\"token\": \"from-the-helper\"}'\n"))
			return d
		}},
		"a netrc": {"terraform", "the .netrc was not read", func(s *site) settle.Downloads {
			s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				_, password, _ := r.BasicAuth()
				return strings.HasSuffix(r.URL.Path, ".zip") && password != "opensesame" && reply(w, http.StatusUnauthorized)
			})
			d := s.downloads("")
			write(s.t, filepath.Join(d.Env["HOME"], ".netrc"), []byte("machine "+s.Host+" login me password opensesame\n"))
			return d
		}},
		"a plugin directory": {"tofu", "-plugin-dir", func(s *site) settle.Downloads {
			dir, _ := s.lock("")
			d := s.downloads("")
			d.Env["TF_CLI_ARGS_init"], d.Env["TF_DATA_DIR"] = "-plugin-dir="+dir, s.t.TempDir()
			return d
		}},
		"an archive over plain HTTP, with no hash": {"tofu", "lists no hash", func(s *site) settle.Downloads {
			s.source = "example.com/acme/null"
			s.mirrorAt(s.plain())
			return s.downloads(s.AsMirror())
		}},
		"no key in OpenTofu's registry": {"tofu", "is not signed", func(s *site) settle.Downloads {
			s.source = "registry.opentofu.org/acme/null"
			s.describe(func(d object) { d["signing_keys"] = object{} })
			return s.downloads(s.AsHost("registry.opentofu.org"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, "1.0.0")
			downloads := settle.WithDownloads(c.prepare(s))
			err := s.use("", downloads)
			assert.ErrorContains(t, err, c.cause)
			assert.ErrorContains(t, err, "that takes terraform or tofu")
			s.assertUntouched()

			require.NoError(t, s.use("~> 1", downloads, settle.WithCLIPath(testbed.Tool(t, c.cli))))
			assert.Equal(t, []string{"1.0.0"}, s.runs())
			assert.Len(t, tree(t, s.dir), 2)
		})
	}
}
