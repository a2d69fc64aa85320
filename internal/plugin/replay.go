package plugin

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"
)

// Script is a series of requests that are ready to be sent. Replaying an
// engine's own is how the benchmark learns what the protocol alone costs.
type Script []scripted

type scripted struct {
	method  Method
	request proto.Message
}

// Methods returns the script's calls, in order.
func (s Script) Methods() []Method {
	methods := make([]Method, len(s))
	for i, call := range s {
		methods[i] = call.method
	}
	return methods
}

// Record returns the calls that use makes on p, which nothing else may be using.
// An apply is recorded but not sent, and fails.
func (p *Provider) Record(use func()) (script Script) {
	invoke := p.invoke
	defer func() { p.invoke = invoke }()
	p.invoke = func(ctx context.Context, method Method, request proto.Message) (proto.Message, error) {
		if script = append(script, scripted{method, request}); method == Apply {
			return nil, errors.New("it was only recorded")
		}
		return invoke(ctx, method, request)
	}
	use()
	return script
}

// Replay makes the script's calls, and looks at nothing in their replies but
// the diagnostics.
func (p *Provider) Replay(ctx context.Context, script Script) error {
	for _, call := range script {
		reply, err := p.invoke(ctx, call.method, call.request)
		if err != nil {
			return err
		}
		if m := (message{reply.ProtoReflect()}); m.has("diagnostics") {
			if err := decodeReply(m).Diagnostics.Err(); err != nil {
				return err
			}
		}
	}
	return nil
}
