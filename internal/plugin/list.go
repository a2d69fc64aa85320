package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// MaxListed is the most objects that a listing may have.
const MaxListed = 100_000

var (
	errTooMany  = fmt.Errorf("the listing has more than %d objects, which is settle's limit: narrow the query", MaxListed)
	errCutShort = errors.New("the provider was told to stop, so the listing may be incomplete")
)

// List makes the call ListResource, and returns every event of its stream. An
// event has an object, diagnostics, or both. As with [Provider.Call], error
// diagnostics are in the replies and not in the error.
func (p *Provider) List(ctx context.Context, r *Request) ([]Reply, error) {
	p.workDone.Add(2)
	request, err := p.protocol[List].encode(r)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", List, err)
	}
	var events []Reply
	err = p.list(ctx, request, func(event proto.Message) error {
		if len(events) == MaxListed {
			return errTooMany
		}
		events = append(events, decodeReply(message{event.ProtoReflect()}))
		return nil
	})
	switch {
	case errors.Is(err, errTooMany):
		return nil, err
	case err != nil:
		return nil, p.noReply(ctx, List, err)
	case p.stopping.Load():
		// A server that is told to stop ends its stream as if that were all.
		return nil, errCutShort
	}
	return events, nil
}

// lister sends a request, and calls each with every event until that fails. If
// ctx ends, each may still be running when a lister returns its error.
type lister func(ctx context.Context, request proto.Message, each func(proto.Message) error) error

// receive is the lister of a process.
func receive(ctx context.Context, conn *grpc.ClientConn, method *rpc, request proto.Message, each func(proto.Message) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method.path)
	if err != nil {
		return err
	}
	// With one request, sending also closes our side. After io.EOF, the reason is
	// for RecvMsg to give.
	if err := stream.SendMsg(request); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for {
		event := method.reply.New().Interface()
		if err := stream.RecvMsg(event); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := each(event); err != nil {
			return err
		}
	}
}

// handleStream makes the lister of a linked server, as [handle] makes a handler.
func handleStream[Request proto.Message, Event any](method func(Request, grpc.ServerStreamingServer[Event]) error) lister {
	return func(ctx context.Context, request proto.Message, each func(proto.Message) error) error {
		return method(request.(Request), &grpc.GenericServerStream[Request, Event]{ServerStream: directStream{ctx: ctx, each: each}})
	}
}

// directStream hands a linked server's events to a function. It has the two
// methods that tf5server and tf6server call.
type directStream struct {
	grpc.ServerStream
	ctx  context.Context
	each func(proto.Message) error
}

func (s directStream) Context() context.Context { return s.ctx }
func (s directStream) SendMsg(event any) error  { return s.each(event.(proto.Message)) }
