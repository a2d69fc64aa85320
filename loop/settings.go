package loop

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/settle/settle/internal/cli"
)

// settings are never changed once they are in use.
type settings struct {
	cli            string
	mirrors        []string
	env            map[string]string
	timeout, grace time.Duration

	mode             Mode
	maxDeletes       int
	approvalRequired bool
	policy           Policy

	resync, listInterval  time.Duration
	firstRetry, lastRetry time.Duration
	workers               int
	withdrawal            Withdrawal

	onResult   func(Result)
	onProgress func(Progress)
	log        logr.Logger
	registerer prometheus.Registerer
}

func defaults() *settings {
	return &settings{
		timeout: time.Hour, grace: cli.DefaultGrace, mode: ModeApply,
		resync: 5 * time.Minute, listInterval: 10 * time.Second,
		firstRetry: 10 * time.Second, lastRetry: 15 * time.Minute,
		workers: 4, withdrawal: WithdrawalOrphan,
	}
}

// with returns a copy of s with opts applied, if that is valid.
func (s settings) with(ctx context.Context, opts []Option) (*settings, error) {
	for _, opt := range opts {
		opt(&s)
	}
	switch {
	case s.mode != ModeApply && s.mode != ModeObserve:
		return nil, invalid("there is no mode %q: choose %q or %q", s.mode, ModeApply, ModeObserve)
	case s.withdrawal != WithdrawalOrphan && s.withdrawal != WithdrawalDestroy:
		return nil, invalid("there is no withdrawal %q: choose %q or %q", s.withdrawal, WithdrawalOrphan, WithdrawalDestroy)
	case s.maxDeletes < 0:
		return nil, invalid("WithMaxDeletes cannot be negative, and is %d", s.maxDeletes)
	case s.workers < 1:
		return nil, invalid("WithWorkers must be at least 1, not %d", s.workers)
	case s.firstRetry <= 0 || s.lastRetry < s.firstRetry:
		return nil, invalid("WithBackoff must start above 0 and within its limit, not at %s of %s", s.firstRetry, s.lastRetry)
	}
	if err := cmp.Or(positive("WithResync", s.resync), positive("WithListInterval", s.listInterval),
		positive("WithTimeout", s.timeout), positive("WithGracePeriod", s.grace), checkEnv(s.env)); err != nil {
		return nil, err
	}
	s.mirrors = slices.Clone(s.mirrors)
	for i, dir := range s.mirrors {
		var err error
		if s.mirrors[i], err = filepath.Abs(dir); err != nil { // the CLI runs elsewhere
			return nil, err
		}
	}
	if _, err := cli.Locate(ctx, s.cli); err != nil {
		return nil, err
	}
	return &s, nil
}

func positive(option string, d time.Duration) error {
	if d <= 0 {
		return invalid("%s must be positive, not %s", option, d)
	}
	return nil
}

func (s *settings) resyncOf(in inputs) time.Duration {
	if in.resync > 0 {
		return in.resync
	}
	return s.resync
}
