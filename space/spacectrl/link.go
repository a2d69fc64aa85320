package spacectrl

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/space"
)

const probeInterval = 5 * time.Second

// errUnreachable needs no retry: the link wakes its Spaces when it is back.
var errUnreachable = errors.New("is unreachable")

// link is the host's way to one member. After a request goes unanswered, the
// rest fail at once until a probe gets through, so a dead member cannot keep
// the workers from the Spaces of the others.
//
// Sets are always read from the member itself. A cache could call a set ready
// after it was deleted, or absent after it was created, and the host deletes
// data on the strength of both.
type link struct {
	name      string
	namespace string
	client    client.Client
	timeout   time.Duration
	up        prometheus.Gauge

	mu   sync.Mutex
	down error
	owed map[string]bool // the Spaces whose revocations wait for the member
}

// do makes one request, unless the member is known to be down.
func (l *link) do(ctx context.Context, request func(context.Context, client.Client) error) error {
	l.mu.Lock()
	down := l.down
	l.mu.Unlock()
	if down != nil {
		return down
	}
	return l.try(ctx, request)
}

func (l *link) try(ctx context.Context, request func(context.Context, client.Client) error) error {
	limited, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	err := request(limited, l.client)
	if err == nil {
		return nil
	}
	if answer := apierrors.APIStatus(nil); errors.As(err, &answer) || ctx.Err() != nil {
		return fmt.Errorf("cluster %s: %w", l.name, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// The first cause stays, or each new one would rewrite every condition.
	if l.down == nil {
		l.down = fmt.Errorf("cluster %s %w: %w", l.name, errUnreachable, err)
		l.up.Set(0)
	}
	return l.down
}

// owe notes that a Space's revocation could not reach the member.
func (l *link) owe(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owed[name] = true
}

// takeOwed returns those Spaces, and forgets them.
func (l *link) takeOwed() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	names := slices.Sorted(maps.Keys(l.owed))
	clear(l.owed)
	return names
}

// probe reports whether the member answers, if only to refuse, and whether that
// ends an outage.
func (l *link) probe(ctx context.Context) (up, recovered bool) {
	err := l.try(ctx, func(ctx context.Context, c client.Client) error {
		return c.List(ctx, &space.NSTemplateSetList{}, client.InNamespace(l.namespace), client.Limit(1))
	})
	if errors.Is(err, errUnreachable) {
		return false, false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	recovered, l.down = l.down != nil, nil
	l.up.Set(1)
	return true, recovered
}

// monitor probes until ctx ends, and calls changed when the member goes or
// comes back, then with the Spaces that it is owed a revocation of.
func (l *link) monitor(ctx context.Context, changed func(owed []string)) {
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	for wasUp := true; ; {
		up, recovered := l.probe(ctx)
		if recovered {
			changed(l.takeOwed())
		} else if wasUp && !up {
			changed(nil)
		}
		wasUp = up
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}
