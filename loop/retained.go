package loop

import (
	"fmt"
	"maps"
	"slices"

	"github.com/settle/settle/internal/snapshot"
)

// retained is all that a destroy needs.
type retained struct {
	Version int `json:"version"`
	*snapshot.Snapshot
	Env map[string]string `json:"env,omitempty"`
}

// identity covers all that retain stores.
func (p *pass) identity() string {
	parts := []string{p.snapshot.Digest()}
	for _, name := range slices.Sorted(maps.Keys(p.env)) {
		parts = append(parts, name, p.env[name])
	}
	return snapshot.Hash(parts...)
}

// retain keeps the snapshot for a destroy. That comes before its apply, which
// may create resources that only this snapshot's providers can delete.
func (p *pass) retain() error {
	identity := p.identity()
	if identity == p.record.Retained && exists(p.path(snapshotFile)) {
		return nil
	}
	if err := writeJSON(p.path(snapshotFile), retained{Version: formatVersion, Snapshot: p.snapshot, Env: p.env}); err != nil {
		return err
	}
	p.record.Retained = identity
	return nil
}

// loadRetained returns nil if the loop has never applied the configuration.
func (p *pass) loadRetained() (*retained, error) {
	var last retained
	found, err := readVersioned(p.path(snapshotFile), &last)
	switch {
	case err != nil:
		return nil, err
	case found && last.Snapshot != nil:
		return &last, nil
	case found || p.record.Retained != "":
		return nil, fmt.Errorf("the snapshot %s is lost: a pass over the module restores it", p.path(snapshotFile))
	}
	return nil, nil
}
