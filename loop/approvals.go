package loop

import (
	"slices"
	"sync"

	"github.com/settle/settle"
)

// approvals are what people have said since the last pass: the digests of plans that may
// be applied, and what became of unconfirmed creates.
type approvals struct {
	mu          sync.Mutex
	digests     []string
	resolutions []settle.Resolution
}

func (a *approvals) resolve(r settle.Resolution) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.resolutions = append(a.resolutions, r)
}

// takeResolution returns the latest resolution of the intent, and forgets them all.
func (a *approvals) takeResolution(intent string) (latest settle.Resolution, found bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.resolutions {
		if r.Intent == intent {
			latest, found = r, true
		}
	}
	a.resolutions = nil
	return latest, found
}

func (a *approvals) add(digest string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if digest != "" && !slices.Contains(a.digests, digest) {
		a.digests = append(a.digests, digest)
	}
}

// keepOnly voids every approval but that of digest, and reports whether digest is
// approved. An empty digest voids them all.
func (a *approvals) keepOnly(digest string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.digests = slices.DeleteFunc(a.digests, func(d string) bool { return d != digest })
	return len(a.digests) > 0
}
