package native

import (
	"bytes"
	"crypto/sha256"

	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// Memo makes a quiet check cost its two calls and little else. It keeps their
// requests as they were last encoded, and a sum of each reply that turned out
// to mean "no change". It never stands in for a read or a plan.
//
// It holds bytes and no cty values, which are many times larger. The zero
// value is ready for use.
type Memo struct {
	schema *schema.Resource

	// validated is the configuration that the provider last accepted.
	validated tree.Sum

	// object is what the fields below were made from.
	object    *tfstate.Object
	wire      wireObject
	quietRead replySum

	// planned is the configuration that the fields below were made from.
	planned          tree.Sum
	config, proposed []byte
	quietPlan        replySum
}

// wireObject is an object under the current schema, as msgpack.
type wireObject struct{ state, identity []byte }

type replySum [sha256.Size]byte

func sumOf(parts ...[]byte) (sum replySum) {
	h := sha256.New()
	for _, part := range parts {
		h.Write(part) // msgpack values delimit themselves
	}
	h.Sum(sum[:0])
	return sum
}

// memo returns the memo, emptied if it was made for another provider or type.
func (e *Engine) memo() *Memo {
	if e.Memo.schema != e.Schema {
		*e.Memo = Memo{schema: e.Schema}
	}
	return e.Memo
}

func (m *Memo) holds(obj *tfstate.Object) bool {
	return m.object != nil && m.object.SchemaVersion == obj.SchemaVersion &&
		bytes.Equal(m.object.Attributes, obj.Attributes) && bytes.Equal(m.object.Identity, obj.Identity)
}

func (m *Memo) remember(obj *tfstate.Object, wire wireObject) {
	// The encoder's buffers have room to spare, which an idle workspace would keep.
	wire.state, wire.identity = bytes.Clone(wire.state), bytes.Clone(wire.identity)
	*m = Memo{schema: m.schema, validated: m.validated, object: obj, wire: wire}
}
