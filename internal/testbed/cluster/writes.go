package cluster

import (
	"net/http"
	"slices"
	"sync"

	"k8s.io/client-go/rest"
)

// Writes records the requests of a client that are not reads.
type Writes struct {
	mu       sync.Mutex
	requests []string
}

// CountWrites returns a copy of cfg whose writes are recorded, whether or not
// they succeed.
func CountWrites(cfg *rest.Config) (*rest.Config, *Writes) {
	w := &Writes{}
	return Intercept(cfg, func(req *http.Request) error {
		if req.Method != http.MethodGet {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.requests = append(w.requests, req.Method+" "+req.URL.Path)
		}
		return nil
	}), w
}

// List returns the writes so far, each as a method, a space and a path.
func (w *Writes) List() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.requests)
}

// Reset forgets the writes so far.
func (w *Writes) Reset() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests = nil
}

// Intercept returns a copy of cfg that shows each request to before, which may
// block it for a while, or fail it unsent by returning an error.
func Intercept(cfg *rest.Config, before func(*http.Request) error) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return interceptor{next, before} })
	return cfg
}

type interceptor struct {
	next   http.RoundTripper
	before func(*http.Request) error
}

func (i interceptor) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := i.before(req); err != nil {
		return nil, err
	}
	return i.next.RoundTrip(req)
}
