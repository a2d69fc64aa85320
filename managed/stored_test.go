package managed_test

import (
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle"
	"github.com/settle/settle/managed"
)

// The fixtures are never rewritten. A release that stores something else adds one.

var writeFixture = flag.String("write-fixture", "", "`file` to which to write the Secrets that this release stores")

func TestSpecAndStatusOfTheFirstReleaseLoseNoField(t *testing.T) {
	stored, err := os.ReadFile("testdata/object-v1.yaml")
	require.NoError(t, err)
	var object struct {
		Spec   managed.Spec         `json:"spec"`
		Status managed.Status       `json:"status"`
		Ref    managed.SecretKeyRef `json:"ref"`
	}
	require.NoError(t, yaml.UnmarshalStrict(stored, &object))
	again, err := yaml.Marshal(object)
	require.NoError(t, err)
	assert.YAMLEq(t, string(stored), string(again))
}

func TestSecretsOfTheFirstReleaseAreFoundQuiet(t *testing.T) {
	w := newWorld(t)
	w.ns = "fixture" // it is part of each key
	require.NoError(t, client.IgnoreAlreadyExists(w.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.ns}})))
	w.create(WidgetSpec{Size: "1"})
	defer func() {
		w.edit(func(obj *Widget) { obj.Finalizers = nil })
		w.delete()
		require.NoError(t, w.Client.DeleteAllOf(t.Context(), &corev1.Secret{}, client.InNamespace(w.ns)))
	}()
	var saved []string
	r := w.stepper(managed.WithStorage(hookedStorage{Storage: w.storage, beforeSave: func(key string, _ settle.Record) { saved = append(saved, key) }}))

	var secrets []corev1.Secret
	if *writeFixture != "" {
		r.expect(managed.ReasonReconciled)
		for _, secret := range w.secrets(w.home) {
			secret.ObjectMeta = metav1.ObjectMeta{Name: secret.Name, Labels: secret.Labels, Annotations: secret.Annotations}
			secrets = append(secrets, secret)
		}
		data, err := yaml.Marshal(secrets)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(*writeFixture, data, 0o644))
		return
	}

	data, err := os.ReadFile("testdata/secrets-v1.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.UnmarshalStrict(data, &secrets))
	for _, secret := range secrets {
		secret.Namespace = w.home
		require.NoError(t, w.Client.Create(t.Context(), &secret))
	}
	require.Equal(t, []string{w.key(), w.key() + "#owner", w.key() + "/disk"}, w.records())
	require.NoError(t, w.cloud.Set("test_disk", "test_disk-1", map[string]any{"size": "1", "zone": "", "password": "password-000001"}))

	// The API server chooses a UID, so this is a restore from backup.
	message := r.expect(managed.ReasonForeignRecord)
	assert.Contains(t, message, "df7f6fc8-06e5-438c-8a22-7ef28df375a9")
	w.obey(message)
	r.expect(managed.ReasonReconciled)
	assert.Equal(t, []managed.ResourceStatus{
		{Key: "disk", Type: "test_disk", ID: "test_disk-1", State: managed.StateReady, Recorded: true},
	}, w.get().Status.Resources)
	assert.Equal(t, []string{w.key() + "#owner"}, saved)
	assert.Empty(t, w.cloud.Changes())
}
