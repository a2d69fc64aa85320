package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle"
	"github.com/settle/settle/managed"
	"github.com/settle/settle/settletest"
)

// This needs no cluster and no provider: the stand-in has the real one's schema.
func TestTeamGetsARoleForItsOwnBucketAndSecret(t *testing.T) {
	schema, err := settletest.ReadSchema("testdata/aws.json", "hashicorp/aws")
	require.NoError(t, err)
	cloud := settletest.FromSchema(schema,
		settletest.Type{Name: "aws_vpc", ForceNew: []string{"cidr_block"}},
		settletest.Type{Name: "aws_s3_bucket", IDFrom: "bucket"},
		settletest.Type{Name: "aws_iam_role", IDFrom: "name"},
	)
	store, err := settle.NewWorkspaceStore(settle.Dir(t.TempDir()), settle.WithProviderOverride("hashicorp/aws", cloud.Setup()))
	require.NoError(t, err)
	defer store.Close()
	sandbox := managed.Sandbox[*Team]{Kind: account{id: "123456789012", region: "eu-west-1"}.kind(), Store: store}
	only := func(resourceType string) map[string]any {
		require.Len(t, cloud.IDs(resourceType), 1)
		return cloud.Object(resourceType, cloud.IDs(resourceType)[0])
	}

	team := &Team{ObjectMeta: metav1.ObjectMeta{Name: "search"}, Spec: TeamSpec{CIDR: "10.1.0.0/16"}}
	connection, err := sandbox.Converge(t.Context(), team)
	require.NoError(t, err)
	assert.Equal(t, "team-search-123456789012", connection["bucket"])
	assert.Equal(t, "team-search", only("aws_iam_role_policy")["role"])
	assert.JSONEq(t, fmt.Sprintf(`{"Version": "2012-10-17", "Statement": [
		{"Effect": "Allow", "Action": "s3:*Object", "Resource": "%s/*"},
		{"Effect": "Allow", "Action": "secretsmanager:GetSecretValue", "Resource": %q}
	]}`, only("aws_s3_bucket")["arn"], connection["secret"]), fmt.Sprint(only("aws_iam_role_policy")["policy"]))
	assert.NotEmpty(t, only("aws_secretsmanager_secret_version")["secret_string_wo"])

	team.Spec.CIDR = "10.2.0.0/16"
	made := len(cloud.Changes())
	moved, err := sandbox.Converge(t.Context(), team)
	require.NoError(t, err)
	assert.NotEqual(t, connection["vpc"], moved["vpc"])
	assert.Len(t, cloud.Changes(), made+2, "the VPC is deleted and created, and the password stays")

	require.NoError(t, sandbox.Destroy(t.Context(), team))
	assert.Empty(t, cloud.IDs("aws_s3_bucket"))
}
