package conformance

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
)

func TestAWorkspaceSwitchesEngineWithNothingRecreated(t *testing.T) {
	t.Parallel()
	for i, family := range families {
		t.Run(family, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, clis[i], "shared", family)
			r := f.everything()
			f.must(settle.ActionCreate, r)
			for size, engine := range []string{native, clis[1-i], native, clis[i]} {
				f.site = f.on(engine)
				f.quiet(r)
				r.Parameters["size"] = size + 10
				f.must(settle.ActionUpdate, r)
			}
			f.site = f.on(native)
			f.destroy()
			assert.Equal(t, []string{"create a-1", "update a-1", "update a-1", "update a-1", "update a-1", "delete a-1"}, f.effects())
		})
	}
}

func TestAStateThatACLIWroteByItselfIsAdopted(t *testing.T) {
	t.Parallel()
	const module = `resource "random_pet" "theirs" { keepers = { secret = sensitive("hush") } }`
	pet := settle.Resource{Type: "random_pet", Parameters: object{"keepers": object{"secret": "hush"}}}
	for name, host := range map[string]string{terraform: "registry.terraform.io", tofu: "registry.opentofu.org"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			setup := settle.Setup{Requirement: settle.ProviderRequirement{Source: "hashicorp/random"}}
			dir := t.TempDir()
			require.NoError(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(module), 0o600))
			require.NoError(t, byHand(t, name, dir, setup.Requirement.Source).Apply(t.Context()))
			written, err := os.ReadFile(filepath.Join(dir, "terraform.tfstate"))
			require.NoError(t, err)
			require.Contains(t, string(written), host)

			adopts := func(t *testing.T, s *site, r settle.Resource, action settle.Action) {
				assert.Contains(t, string(written), strconv.Quote(s.must(action, r).Attributes.ID()), "it is another pet")
				assert.True(t, s.on(native).quiet(r).Attributes.Get("keepers.secret").IsSensitive(), "the CLI's mark was lost")
				main, err := os.ReadFile(filepath.Join(s.storage.Path(key), "main.tf.json"))
				require.NoError(t, err)
				assert.NotContains(t, string(main), "hush")
			}
			for _, engine := range []string{native, terraform, tofu} {
				t.Run("as the record, on "+engine, func(t *testing.T) {
					s := newSite(t, engine, setup)
					require.NoError(t, os.Mkdir(s.storage.Path(key), 0o700))
					require.NoError(t, os.WriteFile(filepath.Join(s.storage.Path(key), "terraform.tfstate"), written, 0o600))
					adopts(t, s, pet, settle.ActionNone)
					if engine == native {
						s.plansClean(name, pet)
					}
				})
				t.Run("through From, on "+engine, func(t *testing.T) {
					state, err := settle.ParseState(written)
					require.NoError(t, err)
					r := pet
					r.From, err = state.Instance("random_pet.theirs")
					require.NoError(t, err)
					adopts(t, newSite(t, engine, setup), r, settle.ActionImport)
				})
			}
		})
	}
}
