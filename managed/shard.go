package managed

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Shard is one of Count parts into which objects are hashed by namespace and
// name. The zero Shard has them all. A *Shard is a [flag.Value].
//
// Replicas may disagree on Count while it is being changed. An object then has
// two of them for a while, or none: the first to save an intent fences off the
// other, and an object with none waits.
type Shard struct {
	// Index is from 0 to Count-1.
	Index, Count int
}

// Owns reports whether an object is in the shard.
func (s Shard) Owns(object types.NamespacedName) bool {
	if s.Count <= 1 {
		return true
	}
	sum := sha256.Sum256([]byte(object.String()))
	return binary.BigEndian.Uint64(sum[:])%uint64(s.Count) == uint64(s.Index)
}

// LeaseName returns the manager's LeaderElectionID for the shard. Replicas with
// the same Index stand by for one another, whatever their Count.
func (s Shard) LeaseName(controller string) string {
	return controller + "-" + strconv.Itoa(s.Index)
}

// String returns INDEX/COUNT.
func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, max(s.Count, 1)) }

// Set parses INDEX/COUNT, such as 0/2.
func (s *Shard) Set(text string) error {
	before, after, _ := strings.Cut(strings.TrimSpace(text), "/")
	index, indexErr := strconv.Atoi(before)
	count, countErr := strconv.Atoi(after)
	if indexErr != nil || countErr != nil || count < 1 {
		return fmt.Errorf("a shard is INDEX/COUNT, such as 0/2, and not %q", text)
	}
	parsed := Shard{index, count}
	if err := parsed.validate(); err != nil {
		return err
	}
	*s = parsed
	return nil
}

func (s Shard) validate() error {
	if s.Index < 0 || s.Count < 0 || s.Index >= max(s.Count, 1) {
		return fmt.Errorf("there is no shard %d of %d: they are numbered from 0", s.Index, s.Count)
	}
	return nil
}
