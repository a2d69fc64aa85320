package loop

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/redact"
)

// shortEnv is the length under which a variable of the environment is taken for
// a switch or a number, and not for a secret.
const shortEnv = 8

// explain turns the CLI's error into one that a caller may see.
func (p *pass) explain(err error) error {
	failure, ok := errors.AsType[*cli.Error](err)
	if !ok {
		return err
	}
	if locked := lockedError(failure, p.snapshot.Backend); locked != nil {
		return locked
	}
	return &redactedError{text: p.redact(failure.Error()), cause: failure.Cause}
}

// redact hides sensitive variables and the environment in what the CLI says.
// Providers and provisioners quote them without knowing what they are.
func (p *pass) redact(text string) string {
	var secrets redact.Set
	secrets.AddSecrets(p.snapshot.Secrets...)
	for _, name := range p.snapshot.Sensitive {
		secrets.AddSecrets(p.cli.Env["TF_VAR_"+name])
	}
	for name, value := range p.cli.Env {
		// An error about a file is of no use without its name.
		if len(value) >= shortEnv && !strings.HasSuffix(name, "_FILE") && !strings.HasSuffix(name, "_DIR") && name != "HOME" {
			secrets.AddSettings(value)
		}
	}
	return secrets.Redact(text)
}

// lockTime is how the CLIs print when a lock was taken: as [time.Time.String] does.
const lockTime = "2006-01-02 15:04:05.999999999 -0700 MST"

var lockField = regexp.MustCompile(`(?m)^ +(ID|Who|Created): +(.*)$`)

// lockedError returns the lock that made the CLI fail, if any. It needs the
// detail too, since a corrupt state has the same summary.
func lockedError(failure *cli.Error, backend string) *LockedError {
	for _, d := range failure.Diagnostics {
		_, info, found := strings.Cut(d.Detail, "Lock Info:")
		if !found || !strings.Contains(d.Summary, "acquiring") {
			continue
		}
		if backend == "pg" {
			// It describes the lock that was asked for, not the one that is held.
			if strings.Contains(strings.ToLower(d.Detail), "already locked") {
				return &LockedError{}
			}
			continue
		}
		fields := map[string]string{}
		for _, match := range lockField.FindAllStringSubmatch(info, -1) {
			fields[match[1]] = match[2]
		}
		since, _ := time.Parse(lockTime, fields["Created"]) // the lock matters more than its age
		return &LockedError{ID: fields["ID"], Holder: fields["Who"], Since: since}
	}
	return nil
}

// redactedError is the CLI's error with the secrets taken out. It wraps only
// the cause of the exit, since the diagnostics still have them.
type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }

func (e *redactedError) Unwrap() error { return e.cause }
