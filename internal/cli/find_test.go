package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-version"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/testbed"
)

func TestFindPrefersTerraformAndAsksWhatItIs(t *testing.T) {
	terraform, tofu, dir := testbed.Tool(t, "terraform"), testbed.Tool(t, "tofu"), t.TempDir()
	t.Setenv("PATH", dir)
	t.Chdir(dir)
	find := func(path string) Binary {
		b, err := Find(t.Context(), path, nil)
		require.NoError(t, err)
		require.NoError(t, b.Require("1.6"))
		return b
	}

	require.NoError(t, os.Symlink(tofu, "tofu"))
	assert.Equal(t, "registry.opentofu.org", find("").Registry())
	require.NoError(t, os.Symlink(terraform, "terraform"))
	assert.Equal(t, "registry.terraform.io", find("").Registry())
	assert.Equal(t, OpenTofu, find("tofu").Flavor)

	require.NoError(t, os.Mkdir("disguised", 0o700))
	require.NoError(t, os.Symlink(tofu, "disguised/terraform"))
	b := find("disguised/terraform")
	assert.Equal(t, OpenTofu, b.Flavor)
	assert.Equal(t, filepath.Join(dir, "disguised", "terraform"), b.Path)
}

func TestFindSaysWhatIsWrong(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)

	_, err := Find(t.Context(), "", nil)
	assert.ErrorIs(t, err, ErrNotFound)
	assert.ErrorContains(t, err, "no terraform or tofu on PATH; see https://")

	_, err = Find(t.Context(), filepath.Join(dir, "absent"), nil)
	assert.ErrorIs(t, err, ErrNotFound)
	assert.ErrorContains(t, err, filepath.Join(dir, "absent"))

	_, err = Find(t.Context(), testbed.Tool(t, "golangci-lint"), nil)
	assert.ErrorContains(t, err, "is neither Terraform nor OpenTofu")
}

func TestRequireComparesVersionsNotText(t *testing.T) {
	b := Binary{Path: "/bin/tofu", Flavor: OpenTofu, Version: version.Must(version.NewVersion("1.11.0-rc1"))}
	for _, minimum := range []string{"", "1.9", "v1.11.0"} {
		assert.NoError(t, b.Require(minimum))
	}
	assert.EqualError(t, b.Require("1.11.1"), "/bin/tofu is OpenTofu 1.11.0-rc1, but version 1.11.1 or later is required")
	assert.ErrorContains(t, b.Require("newest"), "minimum CLI version")
}
