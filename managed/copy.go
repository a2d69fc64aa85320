package managed

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/settle/settle"
)

// CopyRecords copies the records whose keys start with prefix, as between a
// [settle.Dir] and a [SecretStorage], and returns how many it wrote. Nothing may
// be working on them meanwhile.
//
// It never changes from, and never overwrites: if to has a different record
// under a key, the error matches [settle.ErrConflict]. A copy that was cut short
// can be run again.
func CopyRecords(ctx context.Context, from, to settle.Storage, prefix string) (copied int, _ error) {
	keys, err := from.List(ctx, prefix)
	if err != nil {
		return 0, fmt.Errorf("list the records: %w", err)
	}
	for _, key := range keys {
		wrote, err := copyRecord(ctx, from, to, key)
		if err != nil {
			return copied, fmt.Errorf("copy the record %q: %w", key, err)
		}
		if wrote {
			copied++
		}
	}
	return copied, nil
}

func copyRecord(ctx context.Context, from, to settle.Storage, key string) (wrote bool, _ error) {
	record, err := from.Load(ctx, key)
	if err != nil {
		return false, err
	}
	switch there, err := to.Load(ctx, key); {
	case errors.Is(err, settle.ErrNotFound):
		record.Version = ""
		_, err = to.Save(ctx, key, record)
		return err == nil, err
	case err == nil && (!bytes.Equal(there.State, record.State) || !bytes.Equal(there.Metadata, record.Metadata)):
		return false, fmt.Errorf("%w: the destination has a different one", settle.ErrConflict)
	default:
		return false, err
	}
}
