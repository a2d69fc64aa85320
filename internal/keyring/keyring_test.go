package keyring

import (
	"testing"

	"github.com/settle/settle/internal/testbed/fixture"
)

func TestTheFixturesHaveEveryFieldOfAnEnvelope(t *testing.T) {
	fixture.CheckFiles[envelope](t, "../../testdata/encrypted/*/settle.json", "../../testdata/encrypted/*/terraform.tfstate")
}
