package loop

import (
	"slices"
	"sync"
)

// approvals are the digests of plans that may be applied.
type approvals struct {
	mu      sync.Mutex
	digests []string
}

func (a *approvals) add(digest string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if digest != "" && !slices.Contains(a.digests, digest) {
		a.digests = append(a.digests, digest)
	}
}

// keepOnly voids every approval but that of digest, and reports whether there is
// one.
func (a *approvals) keepOnly(digest string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.digests = slices.DeleteFunc(a.digests, func(d string) bool { return d != digest })
	return len(a.digests) > 0
}
