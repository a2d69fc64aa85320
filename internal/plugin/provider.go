package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// Options are common to both kinds of provider.
type Options struct {
	// TempDir is where the provider's socket goes. Empty means the system's.
	TempDir string
	// Attachable lets a CLI use the provider too, through Attachment.
	Attachable bool
	// Redact cleans the provider's last words, once, as it dies.
	Redact func(string) string
	// Log, if set, is given each line that a process writes to its standard error.
	// With Trace set too, the provider's SDK is not silenced.
	Log   func(line string)
	Trace bool
}

// Provider is a running provider. It is safe for concurrent use.
type Provider struct {
	linked   bool
	version  int
	protocol *protocol
	addr     net.Addr
	invoke   func(ctx context.Context, method Method, request proto.Message) (proto.Message, error)
	list     lister
	close    func()
	redact   func(string) string
	workDone atomic.Int64 // in half checks
	serving  atomic.Int64 // a CLI's calls to a linked provider
	stopping atomic.Bool  // Interrupt was called
	closing  atomic.Bool  // Close was called

	ended     sync.Once
	done      chan struct{}
	err       error // these three are set before done is closed
	lastWords string
	crashed   bool

	mu    sync.Mutex
	onEnd func()
}

// Call makes one call. Error diagnostics are in the reply, not in the error.
func (p *Provider) Call(ctx context.Context, method Method, r *Request) (Reply, error) {
	if method == Read || method == Plan {
		p.workDone.Add(1)
	} else {
		p.workDone.Add(2)
	}
	m, err := p.exchange(ctx, method, r)
	if err != nil {
		return Reply{}, err
	}
	return decodeReply(m), nil
}

// WorkDone returns the number of quiet checks in which a framework provider would
// leak as much as in the calls so far. A workspace's first check counts as three,
// since it also validates and upgrades, and each of those leaks as a check does.
func (p *Provider) WorkDone() int { return int(p.workDone.Load() / 2) }

func (p *Provider) exchange(ctx context.Context, method Method, r *Request) (message, error) {
	request, err := p.protocol[method].encode(r)
	if err != nil {
		return message{}, fmt.Errorf("encode %s: %w", method, err)
	}
	reply, err := p.invoke(ctx, method, request)
	if err != nil {
		return message{}, p.noReply(ctx, method, err)
	}
	return message{reply.ProtoReflect()}, nil
}

// noReply gives the best reason that we know for the failure of a call.
func (p *Provider) noReply(ctx context.Context, method Method, err error) error {
	if status.Code(err) == codes.Unavailable && p.AwaitExit(ctx) {
		p.end("stopped answering", "")
	}
	if p.Err() != nil {
		err = p.Err()
	} else if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fmt.Errorf("no reply to %s: %w", method, err)
}

// AwaitExit follows a broken connection, which comes a moment before the exit that says
// why. It reports whether the provider has outlived that moment.
func (p *Provider) AwaitExit(ctx context.Context) (outlived bool) {
	select {
	case <-p.done:
	case <-ctx.Done():
	case <-time.After(5 * time.Second):
		return true
	}
	return false
}

// end records the first reason why the provider is gone.
func (p *Provider) end(how, lastWords string) {
	p.ended.Do(func() {
		if lastWords != "" && p.redact != nil {
			lastWords = p.redact(lastWords)
		}
		p.err, p.lastWords, p.crashed = errors.New("the provider "+how), lastWords, !p.closing.Load()
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.onEnd != nil {
			p.onEnd()
		}
		close(p.done)
	})
}

// OnEnd has f called once the provider is gone, and before Close returns.
func (p *Provider) OnEnd(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.onEnd = f; p.Err() != nil {
		f()
	}
}

// Done is closed when the provider is gone, whatever the reason.
func (p *Provider) Done() <-chan struct{} { return p.done }

// Err says why the provider is gone, or is nil while it lives.
func (p *Provider) Err() error {
	select {
	case <-p.done:
		return p.err
	default:
		return nil
	}
}

// Crashed reports whether the provider is gone though nobody has closed it.
func (p *Provider) Crashed() bool { return p.Err() != nil && p.crashed }

// WithLastWords adds to err what the provider wrote as it died, if it has. That may
// concern any operation that it was serving, so Err leaves it out.
func (p *Provider) WithLastWords(err error) error {
	if p.Err() == nil || p.lastWords == "" {
		return err
	}
	return fmt.Errorf("%w; its last output:\n%s", err, p.lastWords)
}

// IsLinked reports whether the provider is part of this program, so that closing
// it does not end the calls that it is serving.
func (p *Provider) IsLinked() bool { return p.linked }

// IsServing reports whether a linked provider is still in a call that a CLI made.
func (p *Provider) IsServing() bool { return p.serving.Load() > 0 }

// Interrupt asks the provider to cut every call short. It is of no use afterwards.
func (p *Provider) Interrupt(ctx context.Context) {
	p.stopping.Store(true)
	// If this fails, the calls end with their grace period instead.
	_, _ = p.Call(ctx, Stop, &Request{})
}

// Close stops the provider and waits until it is gone.
func (p *Provider) Close() {
	p.closing.Store(true)
	p.close()
}

// Attachment returns the value of TF_REATTACH_PROVIDERS that makes a CLI use
// this provider for source, a full address.
func (p *Provider) Attachment(source string) string {
	type address struct{ Network, String string }
	type reattach struct {
		Protocol        string
		ProtocolVersion int
		Pid             int  // the CLI only checks that it is alive
		Test            bool // keeps the CLI from stopping the provider
		Addr            address
	}
	text, _ := json.Marshal(map[string]reattach{ // plain data always encodes
		source: {"grpc", p.version, os.Getpid(), true, address{p.addr.Network(), p.addr.String()}},
	})
	return string(text)
}
