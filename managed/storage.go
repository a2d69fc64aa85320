package managed

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle"
)

const recordType corev1.SecretType = "settle.dev/record"

const (
	// recordLabel is for backup tools, which select by label and not by type.
	recordLabel      = "settle.dev/record"
	keyAnnotation    = "settle.dev/key"
	formatAnnotation = "settle.dev/format"
	secretFormat     = "1"
	stateField       = "state.gz"
	metadataField    = "metadata"

	// maxState bounds a state before it is compressed.
	maxState = 64 << 20
)

// SecretStorage is a [settle.Storage] that keeps each record in a Secret of the
// type settle.dev/record. A record may take 1 MiB with its state gzipped, and
// the state 64 MiB before that.
//
// The Secrets have no owner, so that no garbage collection can lose the only
// trace of a live resource.
type SecretStorage struct {
	client    client.Client
	namespace string
}

// NewSecretStorage returns the storage in a namespace, which should be the
// controller's own: a state holds secrets that an object's author may not see.
// c must not read from a cache. Make one with [client.New].
func NewSecretStorage(c client.Client, namespace string) *SecretStorage {
	return &SecretStorage{client: c, namespace: namespace}
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// recordName names a record's Secret by a digest of its key. As much of the key's end as
// fits is there too, for people.
func recordName(key string) string {
	hint := notInName.ReplaceAllString(strings.ToLower(key), "-")
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("settle-%s-%x", strings.Trim(hint[max(0, len(hint)-80):], "-"), sum[:16])
}

func (s *SecretStorage) secretFor(key string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: recordName(key)}}
}

// decorated ends the version of a Secret to which others have added metadata. Save must
// read such a one in order to keep that, and can write any other blind.
const decorated = "+"

// revision includes the UID, since a restored cluster may repeat a resourceVersion.
func revision(obj metav1.Object) string { return string(obj.GetUID()) + "/" + obj.GetResourceVersion() }

// versionOf returns the version of the record in a Secret.
func versionOf(secret *corev1.Secret) string {
	version := revision(secret)
	if len(secret.Labels) != 1 || secret.Labels[recordLabel] == "" || len(secret.Annotations) > 2 || len(secret.Finalizers)+len(secret.OwnerReferences) > 0 {
		return version + decorated
	}
	return version
}

// revisionIn returns the [revision] of the Secret whose record has a version.
func revisionIn(version string) string { return strings.TrimSuffix(version, decorated) }

func parseVersion(version string) (_ types.UID, resourceVersion string, _ error) {
	uid, resourceVersion, _ := strings.Cut(revisionIn(version), "/")
	if uid == "" || resourceVersion == "" {
		return "", "", fmt.Errorf("%w: the record never had the version %q", settle.ErrConflict, version)
	}
	return types.UID(uid), resourceVersion, nil
}

// Load implements [settle.Storage].
func (s *SecretStorage) Load(ctx context.Context, key string) (settle.Record, error) {
	secret := s.secretFor(key)
	name := client.ObjectKeyFromObject(secret)
	if err := s.client.Get(ctx, name, secret); apierrors.IsNotFound(err) {
		return settle.Record{}, fmt.Errorf("the Secret %s is %w", name, settle.ErrNotFound)
	} else if err != nil {
		return settle.Record{}, err
	}
	record := settle.Record{Metadata: secret.Data[metadataField], Version: versionOf(secret)}
	var err error
	switch format, packed := secret.Annotations[formatAnnotation], secret.Data[stateField]; {
	case secret.Annotations[keyAnnotation] != key:
		err = fmt.Errorf("its annotation %s is not %q", keyAnnotation, key)
	case format != secretFormat:
		err = fmt.Errorf("it has the format %q, and this release knows only %q", format, secretFormat)
	case packed != nil:
		record.State, err = decompress(packed)
	}
	if err != nil {
		return settle.Record{}, fmt.Errorf("%w in the Secret %s: %w", settle.ErrBadRecord, name, err)
	}
	return record, nil
}

// Save implements [settle.Storage]. It does not keep the record's Export, and does
// keep the labels and annotations that others have given the Secret. Past the size
// limit, its error matches [ErrTooLarge].
func (s *SecretStorage) Save(ctx context.Context, key string, record settle.Record) (_ string, err error) {
	if len(record.State) > maxState {
		return "", fmt.Errorf("%w: its state has %d bytes, and the limit is %d", ErrTooLarge, len(record.State), maxState)
	}
	secret := s.secretFor(key)
	if strings.HasSuffix(record.Version, decorated) {
		// If it has changed or gone since that version, the update below says so.
		if err := s.client.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
			return "", fmt.Errorf("keep a record in the controller's namespace: %w", err)
		}
	}
	secret.Type, secret.Data = recordType, map[string][]byte{}
	secret.Labels = withEntry(secret.Labels, recordLabel, "true")
	secret.Annotations = withEntry(withEntry(secret.Annotations, keyAnnotation, key), formatAnnotation, secretFormat)
	if record.State != nil {
		secret.Data[stateField] = compress(record.State)
	}
	if record.Metadata != nil {
		secret.Data[metadataField] = record.Metadata
	}
	if size := len(secret.Data[stateField]) + len(record.Metadata); size > corev1.MaxSecretSize {
		return "", fmt.Errorf("%w: it has %d bytes when gzipped, and the limit is %d", ErrTooLarge, size, corev1.MaxSecretSize)
	}

	if record.Version == "" {
		err = s.client.Create(ctx, secret)
	} else if secret.UID, secret.ResourceVersion, err = parseVersion(record.Version); err == nil {
		err = s.client.Update(ctx, secret)
	}
	// For a create, it is the namespace that was not found.
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && record.Version != "" {
		return "", fmt.Errorf("%w in the Secret %s", settle.ErrConflict, client.ObjectKeyFromObject(secret))
	} else if err != nil {
		return "", fmt.Errorf("keep a record in the controller's namespace: %w", err)
	}
	return versionOf(secret), nil
}

// Delete implements [settle.Storage].
func (s *SecretStorage) Delete(ctx context.Context, key, version string) error {
	secret := s.secretFor(key)
	uid, resourceVersion, _ := parseVersion(version) // empty preconditions match nothing
	err := s.client.Delete(ctx, secret, client.Preconditions{UID: &uid, ResourceVersion: &resourceVersion})
	if apierrors.IsConflict(err) {
		return fmt.Errorf("%w in the Secret %s", settle.ErrConflict, client.ObjectKeyFromObject(secret))
	}
	return client.IgnoreNotFound(err)
}

// List implements [settle.Storage].
func (s *SecretStorage) List(ctx context.Context, prefix string) (keys []string, _ error) {
	err := eachObject(ctx, s.client, secretKind.WithVersion("v1"), []string{s.namespace}, func(secret client.Object) {
		// A copy under another name is not the record.
		if key := secret.GetAnnotations()[keyAnnotation]; strings.HasPrefix(key, prefix) && recordName(key) == secret.GetName() {
			keys = append(keys, key)
		}
	}, client.MatchingFields{"type": string(recordType)})
	if err != nil {
		return nil, err
	}
	slices.Sort(keys)
	return keys, nil
}

// compressors are reused because each holds about a megabyte of tables.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func compress(state []byte) []byte {
	var packed bytes.Buffer
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&packed)
	_, _ = w.Write(state) // a buffer takes everything
	_ = w.Close()
	return packed.Bytes()
}

func decompress(packed []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	state, err := io.ReadAll(io.LimitReader(r, maxState+1))
	if len(state) > maxState {
		return nil, fmt.Errorf("its state has more than %d bytes", maxState)
	}
	return state, err
}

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
