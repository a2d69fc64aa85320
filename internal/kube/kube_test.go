package kube

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestReadyComesFirstAndOnlyNewsIsAChange(t *testing.T) {
	var conditions []metav1.Condition
	obj := &metav1.ObjectMeta{Generation: 1}
	assert.True(t, SetCondition(&conditions, obj, "Synced", true, "Done", ""))
	assert.True(t, SetCondition(&conditions, obj, Ready, false, "Waiting", "for pods"))
	require.Len(t, conditions, 2)
	assert.Equal(t, Ready, conditions[0].Type)
	assert.Equal(t, "Synced", conditions[1].Type)

	obj.Generation = 2
	assert.Nil(t, CurrentCondition(conditions, obj, Ready))
	assert.False(t, SetCondition(&conditions, obj, Ready, false, "Waiting", "for pods"))
	assert.NotNil(t, CurrentCondition(conditions, obj, Ready))
}

func TestAnyMessageFitsTheAPIServer(t *testing.T) {
	var conditions []metav1.Condition
	SetCondition(&conditions, &metav1.ObjectMeta{}, Ready, false, "Failed", "\xff"+strings.Repeat("世", maxMessage))
	assert.LessOrEqual(t, len(conditions[0].Message), maxMessage)
	assert.True(t, utf8.ValidString(conditions[0].Message))
}
