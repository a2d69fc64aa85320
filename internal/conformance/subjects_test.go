package conformance

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testprovider"
	"github.com/settle/settle/internal/tree"
)

// subject is a resource type that histories are generated for.
type subject struct {
	source, kind string
	// choices are the values that each parameter may take. Without them, values
	// are generated from the schema.
	choices map[string]list
	// drawn are the attributes that the provider draws at random.
	drawn []string
	// importID and damage are nil if the type allows no such thing.
	importID func(*history) string
	damage   func(*history)
}

var testSubjects = []subject{
	{source: testprovider.FrameworkSource, kind: "framework_thing", importID: (*history).id, damage: damageThing},
	{source: testprovider.SDKSource, kind: "sdk_thing", importID: (*history).id, damage: damageThing},
}

var keepers = list{nil, object{}, object{"a": "1"}, object{"a": "${b}", "c d": nil}, object{"a": 2}}

var realSubjects = []subject{
	{
		source: "hashicorp/random", kind: "random_string", drawn: []string{"id", "result"},
		choices:  map[string]list{"length": {8, "12", 20}, "special": {nil, true, false}, "min_lower": {nil, 0, 2}, "keepers": keepers},
		importID: func(*history) string { return "imported" },
	},
	{
		source: "hashicorp/local", kind: "local_file",
		choices: map[string]list{"content": texts, "file_permission": {nil, "0600", "0640"}},
		damage: func(h *history) {
			path := filepath.Join(h.world, "file")
			if h.g.chance(50) {
				require.NoError(h.t, os.RemoveAll(path))
			} else {
				require.NoError(h.t, os.WriteFile(path, []byte("damaged"), 0o600))
			}
		},
	},
	{
		source: "hashicorp/time", kind: "time_offset",
		choices: map[string]list{
			"base_rfc3339": {"2020-02-29T12:00:00Z", "1999-12-31T23:59:59Z"},
			"offset_days":  {1, -3, "400"}, "offset_hours": {nil, 0, 5}, "triggers": keepers,
		},
		importID: func(h *history) string { return fmt.Sprintf("2020-02-29T12:00:00Z,0,0,%d,0,0,0", h.g.IntN(3)) },
	},
	{
		source: "hashicorp/null", kind: "null_resource", drawn: []string{"id"},
		choices: map[string]list{"triggers": keepers},
	},
	{
		source: "hashicorp/tls", kind: "tls_private_key",
		choices: map[string]list{"algorithm": {"ECDSA", "ED25519"}, "ecdsa_curve": {"P256", "P384"}, "rsa_bits": {nil, 2048, 4096}},
		drawn: []string{
			"id", "private_key_openssh", "private_key_pem", "private_key_pem_pkcs8", "public_key_openssh", "public_key_pem",
			"public_key_fingerprint_md5", "public_key_fingerprint_sha256",
		},
	},
	{
		source: "hashicorp/random", kind: "random_shuffle",
		choices: map[string]list{
			"input": {list{}, list{"a"}, list{"a", 2, "${c}"}}, "seed": {"x", "y"}, "result_count": {nil, 1, 2}, "keepers": keepers,
		},
	},
	{
		source: "hashicorp/random", kind: "random_password", drawn: []string{"result", "bcrypt_hash"},
		choices:  map[string]list{"length": {8, 16}, "override_special": {nil, "${%", "!"}, "upper": {nil, false}, "keepers": keepers},
		importID: func(*history) string { return "imported" },
	},
}

// damageThing deletes the object, or gives some of its attributes the values of
// another that is generated for the purpose.
func damageThing(h *history) {
	t, cloud := h.t, testprovider.Cloud(h.world)
	obj, err := cloud.Get(h.id())
	require.NoError(t, err)
	if obj == nil {
		return
	}
	if h.g.chance(20) {
		require.NoError(t, cloud.Delete(h.id()))
		return
	}
	decoy := settle.Resource{Key: "decoy", Type: h.kind, Parameters: h.g.body(h.schema, 70)}
	outcome, err := h.native.store.Reconcile(t.Context(), decoy, h.native.setup)
	if err != nil {
		require.ErrorContains(t, err, "Null value") // SDK v2 takes none in a list
		return
	}
	other, err := cloud.Get(outcome.Attributes.ID())
	require.NoError(t, err)
	_, err = h.native.store.Destroy(t.Context(), decoy.Key, h.native.setup)
	require.NoError(t, err)
	for _, name := range tree.Keys(other) {
		if name != "id" && name != "name" && h.g.chance(25) {
			obj[name] = other[name]
		}
	}
	require.NoError(t, cloud.Put(h.id(), obj))
}
