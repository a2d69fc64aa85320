package plugin

import (
	"fmt"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// Method is a call that both protocols have.
type Method int

// The calls that we make.
const (
	GetSchema Method = iota
	GetIdentitySchemas
	ValidateProvider
	Configure
	ValidateResource
	UpgradeState
	UpgradeIdentity
	Read
	Plan
	Apply
	Import
	ValidateData
	ReadData
	Stop
	methodCount
)

// methodNames has each method's name in protocol 5, then in 6.
var methodNames = [methodCount][2]protoreflect.Name{
	GetSchema:          {"GetSchema", "GetProviderSchema"},
	GetIdentitySchemas: {"GetResourceIdentitySchemas", "GetResourceIdentitySchemas"},
	ValidateProvider:   {"PrepareProviderConfig", "ValidateProviderConfig"},
	Configure:          {"Configure", "ConfigureProvider"},
	ValidateResource:   {"ValidateResourceTypeConfig", "ValidateResourceConfig"},
	UpgradeState:       {"UpgradeResourceState", "UpgradeResourceState"},
	UpgradeIdentity:    {"UpgradeResourceIdentity", "UpgradeResourceIdentity"},
	Read:               {"ReadResource", "ReadResource"},
	Plan:               {"PlanResourceChange", "PlanResourceChange"},
	Apply:              {"ApplyResourceChange", "ApplyResourceChange"},
	Import:             {"ImportResourceState", "ImportResourceState"},
	ValidateData:       {"ValidateDataSourceConfig", "ValidateDataResourceConfig"},
	ReadData:           {"ReadDataSource", "ReadDataSource"},
	Stop:               {"Stop", "StopProvider"},
}

func (m Method) String() string { return string(methodNames[m][1]) }

// rpc is a method as one protocol has it.
type rpc struct {
	path           string
	request, reply protoreflect.MessageType
	encoders       []encoder
}

func (c *rpc) encode(r *Request) (proto.Message, error) {
	const rest = 256 // names, tags and lengths
	wire := make([]byte, 0, len(r.Config)+len(r.Prior)+len(r.Planned)+len(r.Identity)+len(r.Private)+len(r.Stored)+rest)
	for _, encode := range c.encoders {
		wire = encode(wire, r)
	}
	request := c.request.New().Interface()
	return request, proto.Unmarshal(wire, request)
}

type protocol [methodCount]rpc

var protocols = map[int]func() (*protocol, error){
	5: sync.OnceValues(func() (*protocol, error) { return resolve(5) }),
	6: sync.OnceValues(func() (*protocol, error) { return resolve(6) }),
}

func resolve(version int) (*protocol, error) {
	name := protoreflect.FullName(fmt.Sprintf("tfplugin%d.Provider", version))
	var p protocol
	for m, names := range methodNames {
		found, err := protoregistry.GlobalFiles.FindDescriptorByName(name.Append(names[version-5]))
		if err != nil {
			return nil, fmt.Errorf("%s of protocol %d: %w", Method(m), version, err)
		}
		method := found.(protoreflect.MethodDescriptor)
		p[m].path, p[m].encoders = fmt.Sprintf("/%s/%s", name, method.Name()), encodersOf(method.Input())
		if p[m].request, err = protoregistry.GlobalTypes.FindMessageByName(method.Input().FullName()); err != nil {
			return nil, err
		}
		if p[m].reply, err = protoregistry.GlobalTypes.FindMessageByName(method.Output().FullName()); err != nil {
			return nil, err
		}
	}
	return &p, nil
}
