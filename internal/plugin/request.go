package plugin

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/settle/settle/internal/tfstate"
)

// Request has the arguments of every method. Each sends those that it takes.
type Request struct {
	Type string
	ID   string

	// Values, as msgpack.
	Config, Prior, Planned, Identity, Meta []byte

	Private []byte

	// Stored is the JSON to upgrade, written under schema Version.
	Stored  []byte
	Version int64
}

// encoder appends one field of a request in protobuf's wire format. Parsing
// that makes a message several times faster than setting its fields by reflection.
type encoder func(wire []byte, r *Request) []byte

func encodersOf(request protoreflect.MessageDescriptor) (encoders []encoder) {
	fields := request.Fields()
	for i := range fields.Len() {
		if e := encoderOf(fields.Get(i)); e != nil {
			encoders = append(encoders, e)
		}
	}
	return encoders
}

// encoderOf returns nil for a field that we never send.
func encoderOf(f protoreflect.FieldDescriptor) encoder {
	switch f.Name() {
	case "type_name":
		return nested(f, func(r *Request) []byte { return []byte(r.Type) })
	case "id":
		return nested(f, func(r *Request) []byte { return []byte(r.ID) })
	case "terraform_version":
		return nested(f, func(*Request) []byte { return []byte(tfstate.TerraformVersion) })
	case "version":
		return func(wire []byte, r *Request) []byte { return appendVarint(wire, f, uint64(r.Version)) }
	case "raw_state", "raw_identity":
		return nested(f, func(r *Request) []byte { return r.Stored }, "json")
	case "config":
		return nested(f, func(r *Request) []byte { return r.Config }, "msgpack")
	case "current_state", "prior_state":
		return nested(f, func(r *Request) []byte { return r.Prior }, "msgpack")
	case "proposed_new_state", "planned_state":
		return nested(f, func(r *Request) []byte { return r.Planned }, "msgpack")
	case "provider_meta":
		return nested(f, func(r *Request) []byte { return r.Meta }, "msgpack")
	case "private", "prior_private", "planned_private":
		return nested(f, func(r *Request) []byte { return r.Private })
	case "identity", "current_identity", "prior_identity", "planned_identity":
		return nested(f, func(r *Request) []byte { return r.Identity }, "identity_data", "msgpack")
	case "client_capabilities":
		capabilities := appendVarint(nil, f.Message().Fields().ByName("write_only_attributes_allowed"), 1)
		return nested(f, func(*Request) []byte { return capabilities })
	}
	return nil
}

// nested puts content in f, or in the field that the names lead to within f. If
// there is no content, f stays unset.
func nested(f protoreflect.FieldDescriptor, content func(*Request) []byte, names ...protoreflect.Name) encoder {
	path := []protowire.Number{f.Number()}
	for _, name := range names {
		f = f.Message().Fields().ByName(name)
		path = append(path, f.Number())
	}
	return func(wire []byte, r *Request) []byte {
		b := content(r)
		if len(b) == 0 {
			return wire
		}
		for i, number := range path {
			size := len(b)
			for j := len(path) - 1; j > i; j-- {
				size = protowire.SizeTag(path[j]) + protowire.SizeBytes(size)
			}
			wire = protowire.AppendVarint(protowire.AppendTag(wire, number, protowire.BytesType), uint64(size))
		}
		return append(wire, b...)
	}
}

func appendVarint(wire []byte, f protoreflect.FieldDescriptor, v uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(wire, f.Number(), protowire.VarintType), v)
}
