package native

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/plugin"
	"github.com/settle/settle/internal/tfstate"
)

// effect returns the call that carries out plan. obj is nil for a create, and
// planned is null for a destroy.
func (e *Engine) effect(obj *tfstate.Object, prior []byte, config, planned cty.Value, plan plugin.Reply) (_ engine.Effect, err error) {
	request := plugin.Request{Prior: prior, Private: plan.Private, Identity: plan.Identity.Msgpack}
	if request.Config, err = e.encode(config); err != nil {
		return nil, err
	}
	if request.Planned, err = e.encode(planned); err != nil {
		return nil, err
	}
	if len(plan.Identity.JSON) > 0 && e.Schema.Identity != cty.NilType {
		identity, err := decode(plan.Identity, e.Schema.Identity)
		if err == nil {
			request.Identity, err = msgpack.Marshal(identity, e.Schema.Identity)
		}
		if err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context) (*tfstate.Object, error) {
		if err := errors.Join(context.Cause(ctx), e.Provider.Err()); err != nil {
			return obj, err // nothing was sent
		}
		reply, err := e.apply(ctx, request)
		if err != nil {
			return obj, fmt.Errorf("%w: %w", engine.ErrUnconfirmed, err)
		}
		result, err := e.result(obj, planned, reply)
		if err != nil && ctx.Err() != nil {
			err = fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
		return result, err
	}, nil
}

// apply never drops the call while there is hope of a reply, since the reply
// holds the only record of what was made.
func (e *Engine) apply(ctx context.Context, request plugin.Request) (plugin.Reply, error) {
	call, drop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer drop(nil)
	defer context.AfterFunc(ctx, func() {
		e.Lease.Interrupt()
		select {
		case <-call.Done():
		case <-time.After(e.Grace):
			drop(fmt.Errorf("%w, and %s of grace passed", context.Cause(ctx), e.Grace))
		}
	})()
	reply, err := e.send(call, plugin.Apply, request)
	if err != nil && call.Err() != nil && (!e.Lease.Abort() || e.Provider.IsLinked()) {
		err = fmt.Errorf("%w: %w", err, engine.ErrAbandoned)
	}
	return reply, err
}

// result decides what to store after a reply, and whether it was a success.
func (e *Engine) result(obj *tfstate.Object, planned cty.Value, reply plugin.Reply) (*tfstate.Object, error) {
	failure := reply.Diagnostics.Err()
	unusable := func(err error) error { return errors.Join(failure, fmt.Errorf("%w: %w", engine.ErrUnconfirmed, err)) }
	state, err := decode(reply.State, e.Schema.Type)
	switch {
	case err != nil:
		return obj, unusable(err)
	case state.IsNull() && failure != nil:
		return obj, failure
	case state.IsNull() && planned.IsNull():
		return nil, nil
	case !state.IsKnown() || state.IsNull():
		return obj, unusable(errors.New("the provider returned no object"))
	}

	if failure == nil {
		if err := checkResult(planned, state, reply.Legacy); err != nil {
			failure = fmt.Errorf("the provider's result is inconsistent with its plan, which is a bug in the provider: %w", err)
		}
	}
	result, err := e.keep(state, reply)
	switch {
	case err != nil:
		return obj, unusable(err)
	case obj != nil:
		result.Status, result.Deposed = obj.Status, obj.Deposed
	case failure != nil:
		result.Status = tfstate.Tainted
	}
	return result, failure
}
