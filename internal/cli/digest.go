package cli

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	tfjson "github.com/hashicorp/terraform-json"
)

// Digest returns a hex SHA-256 that is the same for two equal plans.
//
// A plan's JSON shows only the references of an expression whose value is not
// known yet, so two configurations can have one digest. To tell every plan
// apart, hash the configuration too.
func Digest(plan *tfjson.Plan) (string, error) {
	content := *plan
	content.Timestamp = ""
	// These follow from the rest, and come in no fixed order.
	content.RelevantAttributes, content.Checks = nil, nil
	sum := sha256.New()
	if err := json.NewEncoder(sum).Encode(&content); err != nil {
		return "", fmt.Errorf("digest the plan: %w", err)
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}
