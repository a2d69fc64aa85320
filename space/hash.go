package space

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
)

// TierHash returns 32 hex digits that change exactly when a tier's templates,
// roles or parameters do, whatever their order. It is stored in labels, so it
// is the same in every release.
func TierHash(tier *NSTemplateTier) string {
	content := struct {
		ClusterResources string            `json:"clusterResources"`
		Namespaces       []string          `json:"namespaces"`
		Parameters       map[string]string `json:"parameters"`
		SpaceRoles       map[string]string `json:"spaceRoles"`
	}{"", []string{}, map[string]string{}, map[string]string{}}

	if ref := tier.Spec.ClusterResources; ref != nil {
		content.ClusterResources = ref.TemplateRef
	}
	for _, ref := range tier.Spec.Namespaces {
		content.Namespaces = append(content.Namespaces, ref.TemplateRef)
	}
	slices.Sort(content.Namespaces)
	for _, p := range tier.Spec.Parameters {
		content.Parameters[p.Name] = p.Value
	}
	for role, ref := range tier.Spec.SpaceRoles {
		content.SpaceRoles[role] = ref.TemplateRef
	}

	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(content) // strings always encode
	return shortHash(bytes.TrimSpace(text.Bytes()))
}

func shortHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}
