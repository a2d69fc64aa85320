package main

import (
	"context"

	"github.com/settle/settle"
	"github.com/settle/settle/examples/aws/internal/aws"
	"github.com/settle/settle/managed"
)

//go:generate go run github.com/settle/settle/cmd/settle generate -plugins $SETTLE_TESTBED-cloud/plugins -descriptions=false -o internal/aws -save-schema testdata/aws.json hashicorp/aws aws_vpc aws_s3_bucket aws_iam_role aws_iam_role_policy aws_secretsmanager_secret aws_secretsmanager_secret_version ephemeral.aws_secretsmanager_random_password

// An account is where the teams' resources are.
type account struct{ id, region string }

func (a account) kind() managed.Kind[*Team] {
	return managed.Kind[*Team]{
		Ensure: a.ensure,
		Setups: func(context.Context, *Team, *managed.Secrets) ([]settle.Setup, error) {
			return []settle.Setup{a.setup()}, nil
		},
		ApprovalPolicy: managed.ApprovalDestructive,
	}
}

func (a account) setup() settle.Setup {
	setup := settle.Provider("hashicorp/aws", "~> 6.39")
	setup.Account = a.id
	setup.Env = settle.InheritEnv("AWS_*")
	setup.Configuration = settle.ProviderConfiguration{
		"region":                  a.region,
		"allowed_account_ids":     []string{a.id},
		"skip_metadata_api_check": "true", // so that it never falls back on the node's role
	}
	return setup
}

// ensure tells settle how to find each resource whose create is cut off: by its ID if that
// follows from the name, and otherwise by a search.
func (a account) ensure(ctx context.Context, team *Team, g *managed.Group) error {
	cloud, name := a.setup(), "team-"+team.Name
	bucketName := name + "-" + a.id // all accounts share one set of names

	made, err := g.EnsureAll(ctx, cloud,
		aws.VPCArgs{
			CIDRBlock: settle.Of(team.Spec.CIDR), Tags: settle.Of(map[string]string{"Name": name}),
		}.ToResource(settle.Resource{Key: "vpc", FindBy: []string{`tags["Name"]`}, Replace: settle.ReplaceDestroyFirst}),
		aws.S3BucketArgs{
			Bucket: settle.Of(bucketName),
		}.ToResource(settle.Resource{Key: "artifacts", FormerKeys: []string{"bucket"}, ID: bucketName}),
		aws.SecretsmanagerSecretArgs{
			Name: settle.Of(name), RecoveryWindowInDays: settle.Number(0),
		}.ToResource(settle.Resource{Key: "secret", FindBy: []string{"name"}}),
		aws.IAMRoleArgs{
			Name:             settle.Of(name),
			AssumeRolePolicy: policy(statement{Action: "sts:AssumeRole", Principal: map[string]string{"Service": "ec2.amazonaws.com"}}),
		}.ToResource(settle.Resource{Key: "role", ID: name}),
	)
	if err != nil {
		return err
	}
	vpc, bucket := aws.VPCResult(made[0]), aws.S3BucketResult(made[1])
	secret, role := aws.SecretsmanagerSecretResult(made[2]), aws.IAMRoleResult(made[3])

	// The password goes from AWS into a write-only argument, so no record has it.
	drawn, err := g.Open(ctx, aws.EphemeralSecretsmanagerRandomPasswordArgs{}.ToEphemeralResource(), cloud)
	if err != nil {
		return err
	}
	password := aws.EphemeralSecretsmanagerRandomPasswordResult(drawn).RandomPassword()

	_, err = g.EnsureAll(ctx, cloud,
		aws.SecretsmanagerSecretVersionArgs{
			SecretID: secret.ARN(), SecretStringWO: password, SecretStringWOVersion: settle.Number(1),
		}.ToResource(settle.Resource{Key: "password", Repeatable: true}),
		aws.IAMRolePolicyArgs{
			Name: settle.Of("access"), Role: role.Name(),
			Policy: policy(
				statement{Action: "s3:*Object", Resource: settle.Concat(bucket.ARN(), "/*")},
				statement{Action: "secretsmanager:GetSecretValue", Resource: secret.ARN().Value},
			),
		}.ToResource(settle.Resource{Key: "access", ID: name + ":access"}),
	)
	g.Publish("vpc", vpc.ID())
	g.Publish("bucket", bucket.Bucket())
	g.Publish("secret", secret.ARN())
	g.Publish("role", role.ARN())
	return err
}

// A statement is one of an IAM policy. Its Resource is a Value, which a plan may not know yet.
type statement struct {
	Effect, Action string
	Principal      map[string]string `json:",omitzero"`
	Resource       settle.Value      `json:",omitzero"`
}

// policy returns the document that allows statements.
func policy(statements ...statement) settle.Typed[string] {
	for i := range statements {
		statements[i].Effect = "Allow"
	}
	return settle.As[string](settle.JSON(map[string]any{"Version": "2012-10-17", "Statement": statements}))
}
