// Package recovery finishes what an earlier operation left open: an intent with no result,
// a change that got halfway, and a create whose writer may only have been frozen. Package
// journal says how each comes about.
package recovery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/findby"
	"github.com/settle/settle/internal/journal"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/tfconfig"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// Advice is what a person has said of intents that settle cannot judge alone.
type Advice struct {
	Resolutions []Resolution
	// StoppedWriters has the IDs of their intents.
	StoppedWriters []string
}

// Resolution is settle.Resolution.
type Resolution struct {
	Intent  string
	Created bool
	ID      string
}

func (a Advice) resolution(intent string) (_ Resolution, found bool) {
	i := slices.IndexFunc(a.Resolutions, func(r Resolution) bool { return r.Intent == intent })
	if i < 0 {
		return Resolution{}, false
	}
	return a.Resolutions[i], true
}

// assurance returns what a says of an intent whose writer may be at work.
func (a Advice) assurance(intent string) journal.Assurance {
	if resolution, _ := a.resolution(intent); resolution.Created {
		return journal.Harmless // adopting what a writer made is safe even if it lives, and trying again is not
	}
	if slices.Contains(a.StoppedWriters, intent) {
		return journal.Stopped
	}
	return journal.NoAssurance
}

// Recoverer does one operation's recovery.
type Recoverer struct {
	Journal  *journal.Journal
	Session  *provider.Session
	Searcher *findby.Searcher
	Advice   Advice
	Log      logr.Logger

	// These four are the resource's as it is now. Config is nil for a destroy that has
	// only a record to go by.
	Config      *tfconfig.Bound
	Locator     record.Locator
	Repeatable  bool
	Consistency time.Duration

	// Check returns an error if a record is not this resource's.
	Check func(record.Record) error
	// Unconfirmed returns the error of a create that only a person can resolve. cause may be nil.
	Unconfirmed func(open *record.Intent, cause error) error
}

// Result is what came of an intent that was left open.
type Result struct {
	// Imported means that the object of a lost create was found.
	Imported bool
	// EmptyAt is where that object would have been, if it was not, and Search is how
	// else it was looked for.
	EmptyAt record.Locator
	Search  *record.Search
}

// CloseIntent closes the intent that an earlier operation left open, if there is one.
func (r *Recoverer) CloseIntent(ctx context.Context) (Result, error) {
	open, err := r.OpenIntent(ctx)
	if open == nil || err != nil {
		return Result{}, err
	}
	switch rec := r.Journal.Record(); {
	case open.Action != record.Create:
		// The read that follows shows how far an update or a delete got.
		return Result{}, r.Journal.Save(ctx, rec.CloseInDoubt())
	case rec.State.Current != nil:
		// The save of the result was torn, or a person has imported the object.
		r.Log.Info("resolved an unconfirmed create", "created", true)
		return Result{}, r.Journal.Save(ctx, rec.KeepCreated(r.isAsIntended(), journal.Now()))
	}
	found, err := r.findLostCreate(ctx, open)
	if err != nil {
		return Result{}, err
	}
	result, asDesired := Result{Imported: found != nil}, r.isAsIntended()
	if _, resolved := r.Advice.resolution(open.Nonce); found == nil && !resolved {
		result.EmptyAt, result.Search = open.ExpectedID, open.Search
	}
	if found != nil && asDesired {
		if found, err = r.completeImport(ctx, found); err != nil {
			return Result{}, err
		}
	}
	r.Log.Info("resolved an unconfirmed create", "created", found != nil)
	return result, r.Journal.Save(ctx, r.Journal.Record().RecoverCreate(found, asDesired, journal.Now()))
}

// OpenIntent returns the intent that is open, if it may be taken up.
func (r *Recoverer) OpenIntent(ctx context.Context) (*record.Intent, error) {
	if r.Journal.Record().Meta.Intent == nil {
		return nil, nil
	}
	open, err := r.Journal.OpenIntent(ctx, r.Advice.assurance)
	if err != nil {
		return nil, err
	}
	return open, r.Check(r.Journal.Record()) // it has been loaded again
}

// searchConsistency is the default of Consistency for a search. A second create with a
// known ID is refused by the API, but one without makes a duplicate.
const searchConsistency = 30 * time.Second

var errMayBeFrozen = errors.New("the process that began it may only be frozen, so see that it has ended before you look")

// findLostCreate returns the object that a create may have made without returning
// it, or nil if it is safe to create again.
func (r *Recoverer) findLostCreate(ctx context.Context, open *record.Intent) (found *tfstate.Object, err error) {
	repeatable, patience, lookedAt := open.Repeatable || r.Repeatable, r.Consistency, journal.Now()
	switch resolution, resolved := r.Advice.resolution(open.Nonce); {
	case resolved && resolution.Created:
		return r.importResolved(ctx, record.Locator{ID: resolution.ID})
	case resolved:
		return nil, nil
	case open.ExpectedID.IsSet():
		if found, err = r.Session.ImportPatiently(ctx, open.ExpectedID); found != nil && r.mayBeAStranger(open) {
			return nil, r.Unconfirmed(open, fmt.Errorf("it failed, yet an object has %s, and may be someone else's", open.ExpectedID))
		}
	case r.Searcher.CanRepeat(open.Search):
		patience = cmp.Or(patience, searchConsistency)
		found, err = r.searchForOne(ctx, open)
	case repeatable || open.Failed:
		return nil, nil
	case open.Presumed:
		return nil, r.Unconfirmed(open, errMayBeFrozen)
	default:
		return nil, r.Unconfirmed(open, nil)
	}
	shownBy := cmp.Or(open.Ended, lookedAt).Add(patience)
	if found != nil || err != nil || repeatable || patience == 0 || !lookedAt.Before(shownBy) {
		return found, err
	}
	if open.Ended.IsZero() {
		if err := r.Journal.Save(ctx, r.Journal.Record().NoteEnded(lookedAt)); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the create begun at %s returned no object and none is found, but the API has until %s to show one",
		open.Started.Format(time.RFC3339), shownBy.Format(time.RFC3339))
}

func (r *Recoverer) importResolved(ctx context.Context, where record.Locator) (*tfstate.Object, error) {
	if !where.IsSet() {
		return nil, errs.Invalidf("an object that was created can be imported only with its ID")
	}
	obj, err := r.Session.Import(ctx, where)
	if err == nil && obj == nil {
		err = where.ErrNoObject()
	}
	return obj, err
}

// searchForOne returns the object that a lost create has made, or nil if none shows.
func (r *Recoverer) searchForOne(ctx context.Context, open *record.Intent) (*tfstate.Object, error) {
	found, ids, err := r.Searcher.NewMatches(ctx, open.Search, r.Journal.Record().State.Objects())
	switch {
	case err != nil || len(found) == 0:
		return nil, err
	case len(found) > 1:
		return nil, r.Unconfirmed(open, fmt.Errorf("several new objects match its FindBy: %q: delete all but one, or name that one in the resolution", ids))
	}
	return found[0], nil
}

// mayBeAStranger reports whether an object at the ID of a create that its provider
// called a failure is too doubtful to adopt. That is so if nobody has looked for an
// hour, or if the caller has moved on, as one would from a name that is taken.
func (r *Recoverer) mayBeAStranger(open *record.Intent) bool {
	movedOn := r.Config != nil && !reflect.DeepEqual(r.Locator, open.ExpectedID)
	return open.Failed && (movedOn || time.Since(open.Ended) > time.Hour)
}

// isAsIntended reports whether the configuration is the one that the open intent was
// saved with, as far as the digest of its export tells, which covers no secret.
func (r *Recoverer) isAsIntended() bool {
	if r.Config == nil {
		return false
	}
	meta := r.Journal.Record().Meta
	summary, err := r.Config.Summarize(meta.Sensitive)
	return err == nil && summary.Invalid == nil && summary.Export == meta.Export
}

// completeImport gives the object of a lost create those of its arguments that an
// import cannot see, and for want of which it would be replaced.
func (r *Recoverer) completeImport(ctx context.Context, found *tfstate.Object) (*tfstate.Object, error) {
	plan, err := r.Session.Plan(ctx, found, r.Config.Desired(), false)
	if err != nil || plan.Action != engine.Replace {
		return found, err
	}
	planned, values := r.Session.Masks().Apply(plan.After), map[string]json.RawMessage{}
	for _, name := range tree.Roots(plan.ForcesReplace...) {
		value, _ := tree.Get(planned, tree.Path{{Key: name}})
		if len(tree.Find[tree.Secret](value)) > 0 {
			continue // it may have changed since
		}
		ty := r.Session.Schema.Field(name).Type
		if converted, err := convert.Convert(tree.ToValue(value), ty); err == nil {
			values[name], _ = ctyjson.Marshal(cty.UnknownAsNull(converted), ty) // it is of that type
		}
	}
	return found.WithAttributes(values), nil
}

// ReviewOvertaken looks again for the object of each [record.Overtaken] create whose deadline
// has passed. A create is forgotten once it can have left no object, so a duplicate is
// reported at every check until it is deleted.
func (r *Recoverer) ReviewOvertaken(ctx context.Context) error { return r.review(ctx, false) }

// ReviewAllOvertaken waits for no deadline, since it is for a destroy, which no check follows.
func (r *Recoverer) ReviewAllOvertaken(ctx context.Context) error { return r.review(ctx, true) }

func (r *Recoverer) review(ctx context.Context, all bool) error {
	for _, create := range r.Journal.Record().Meta.Overtaken {
		isOver := !time.Now().Before(create.Deadline.Add(cmp.Or(r.Consistency, searchConsistency)))
		if !isOver && !all || !r.Searcher.CanRepeat(&create.Search) {
			continue
		}
		rec := r.Journal.Record()
		if none := r.Searcher.ReportDuplicates(ctx, &create.Search, rec.State.Objects()); none && isOver {
			if err := r.Journal.Save(ctx, rec.ForgetOvertaken(create.Nonce)); err != nil {
				return err
			}
		}
	}
	return nil
}
