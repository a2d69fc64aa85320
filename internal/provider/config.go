package provider

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"runtime/debug"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/proc"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/redact"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tfconfig"
	"github.com/settle/settle/internal/tree"
)

// Setup is a settle.Setup, copied out of the caller's reach.
type Setup struct {
	Source, Constraint, Path string
	ProtoV5                  func() tfprotov5.ProviderServer
	ProtoV6                  func() tfprotov6.ProviderServer

	// Configuration is a tree with the caller's marks, or nil if it is empty.
	Configuration any
	Env           map[string]string

	// Login, if set, adds to Configuration and Env whenever a process starts.
	Login func(context.Context) (Credentials, error)

	Name, Account string
	// Plain means that the source and the constraint alone would give the same.
	Plain bool
	// MinCLI is the oldest CLI that the CLI engine may use.
	MinCLI string
	Limits Limits
	// Schedule, if set, takes the place of the host's scheduler. It returns nil
	// if it keeps no process.
	Schedule func(context.Context, Launch) (*Lease, error)
}

// Credentials are what a login returns, copied as a [Setup] is.
type Credentials struct {
	Configuration any
	Env           map[string]string
	Expires       time.Time
}

// Config is a setup whose binary has been found. It is never changed.
type Config struct {
	Setup
	Binary *Binary
	// Handle is equal for configs that can share a process.
	Handle string
	// Origins are those of the ephemeral values in the configuration.
	Origins []tree.Origin

	// credentials are those of a login, which Setup has by now.
	credentials Credentials
}

// Find finds the binary of setup, and downloads it if need be. It starts no provider.
func (h *Host) Find(ctx context.Context, setup Setup) (*Config, error) {
	b, err := h.binary(ctx, request{setup.Source, setup.Constraint, setup.Path, setup.ProtoV5 != nil || setup.ProtoV6 != nil})
	if err != nil {
		return nil, err
	}
	config, err := h.newConfig(setup, b)
	switch {
	case err != nil || setup.Account != "":
		return config, err
	case setup.Login != nil:
		return nil, errs.Invalidf("a Setup with a Login needs an Account, by which its processes are told apart")
	case config.Origins != nil:
		return nil, errs.Invalidf("a Setup with an ephemeral value needs an Account, by which it is recognized when the value changes")
	}
	return config, nil
}

func (h *Host) newConfig(setup Setup, b *Binary) (*Config, error) {
	if err := proc.CheckEnv("Env", setup.Env); err != nil {
		return nil, errs.Invalid(err)
	}
	parts := []any{h.options.UseCLI, b.Source, b.Version, b.Path, setup.Configuration, environment(setup.Env).tree()}
	if setup.Login != nil {
		parts = append(parts, setup.Account, setup.Name)
	}
	sum := tree.Digest(parts...)
	return &Config{Setup: setup, Binary: b, Handle: hex.EncodeToString(sum[:]), Origins: tree.Origins(setup.Configuration)}, nil
}

// login returns c with fresh credentials in it, if it has a login. The ephemeral resources
// that the login opens are in scope, which the caller must pass to logout in any case.
func (h *Host) login(ctx context.Context, c *Config, scope *Scope) (_ *Config, err error) {
	if c.Login == nil {
		return c, nil
	}
	if h.options.LoginContext != nil {
		ctx = h.options.LoginContext(ctx, scope)
	}
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("it panicked, with a value that is not shown, since it may be a credential:\n%s", debug.Stack())
		}
		if err != nil {
			err = fmt.Errorf("log in to the account %q: %w", c.Account, redact.Error(err, c))
		}
	}()
	credentials, err := c.Login(ctx)
	if err != nil {
		return nil, err
	}
	if expires := credentials.Expires; !expires.IsZero() && !time.Now().Before(expires) {
		return nil, fmt.Errorf("the credentials expired at %s", expires.Format(time.RFC3339))
	}
	release, err := KeepOpen(tree.Origins(credentials.Configuration))
	if err != nil {
		return nil, fmt.Errorf("%w, with OpenForLogin", err)
	}
	release() // scope holds what the login has opened
	setup := c.Setup
	setup.Login, setup.Env = nil, map[string]string{}
	setup.Configuration, _ = tree.Fill(credentials.Configuration, c.Configuration)
	maps.Copy(setup.Env, c.Env)
	maps.Copy(setup.Env, credentials.Env)
	loggedIn, err := h.newConfig(setup, c.Binary)
	if err == nil {
		loggedIn.credentials = credentials
	}
	return loggedIn, err
}

// logout lets go of what a login has opened, once its credentials are out of use.
func (h *Host) logout(scope *Scope) { logUnclosed(h.options.Log, scope.End()) }

// family returns what c has in common with the configs that come before and after it
// as its credentials are rotated, or "" if it names no account. Two regions of one
// account are two families.
func (c *Config) family() string {
	if c.Account == "" {
		return ""
	}
	harmless, _ := redact.SplitSettings([]any{c.Configuration, environment(c.Env).tree()})
	return fmt.Sprintf("%q", append(harmless, c.Binary.Source, c.Binary.Version, c.Account, c.Name))
}

// limitsKey is equal for the configs that share their limits.
func (c *Config) limitsKey() string {
	if c.Account == "" {
		return c.Handle
	}
	return c.Binary.Source + " " + c.Account
}

// Ref returns what a record keeps of c.
func (c *Config) Ref() record.ProviderRef {
	return record.ProviderRef{Source: c.Binary.Source, Version: c.Binary.Version, Constraint: c.Constraint, Setup: c.Name, Account: c.Account, Plain: c.Plain}
}

// Block checks the provider's configuration against its schema, and returns it as
// a configuration file has it.
func (c *Config) Block(s *schema.Resource) (tfconfig.Provider, error) {
	shaped, err := s.Shape(c.Configuration)
	if err == nil && c.Login == nil { // a login may yet give what is required
		_, err = s.Decode(shaped)
	}
	if err != nil {
		return tfconfig.Provider{}, errs.Invalidf("the provider's configuration: %w", schema.Advise(err, c.Configuration))
	}
	return tfconfig.Provider{Address: c.Binary.Address, Version: c.Constraint, Schema: s.Object, Parameters: shaped}, nil
}

// SecretTexts implements [redact.Settings].
func (c *Config) SecretTexts() []string {
	if c.Configuration == nil {
		return nil
	}
	return redact.Marked(c.Binary.settings.Load(), schema.IsSecret, c.Configuration)
}

// AddTo implements [redact.Settings].
func (c *Config) AddTo(set *redact.Set) {
	_, suspect := redact.SplitSettings(c.Configuration)
	set.AddSettings(suspect...)
	environment(c.Env).AddTo(set)
	// Whatever a login returns is a credential, by any name.
	set.AddSettings(tree.Texts([]any{c.credentials.Configuration, environment(c.credentials.Env).tree()}, false)...)
	set.AddSecrets(c.SecretTexts()...)
}

// environment is a child's variables.
type environment map[string]string

func (e environment) tree() map[string]any {
	variables := make(map[string]any, len(e))
	for name, value := range e {
		variables[name] = value
	}
	return variables
}

func (e environment) AddTo(set *redact.Set) {
	_, suspect := redact.SplitSettings(e.tree())
	set.AddSettings(suspect...)
}
