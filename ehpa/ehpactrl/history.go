package ehpactrl

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/settle/settle/ehpa"
)

const (
	// pageSize is the most points that Prometheus gives for a range query.
	pageSize = 11_000
	// overlap is how much is read again, since samples can arrive late.
	overlap = 30 * time.Minute
	// rereadEvery is how often all is read again, in case it was backfilled.
	rereadEvery = 6 * time.Hour
)

// history is the samples of one query. Keeping them between forecasts spares
// Prometheus from evaluating weeks of the query every few minutes.
type history struct {
	labels  model.Metric
	samples []model.SamplePair
	until   time.Time // when the samples end
	begun   time.Time // when they were last read in full
}

// extend returns the history of [from, until), reading only what h lacks.
func (h history) extend(ctx context.Context, api promv1.API, query string, from, until time.Time, step time.Duration) (history, error) {
	if until.Before(h.until) || until.Sub(h.begun) >= rereadEvery {
		h = history{until: from, begun: until}
	}
	start := h.until.Add(-overlap)
	if start.Before(from) {
		start = from
	}
	// Every read falls on the same grid of instants.
	start = start.Add(step - 1).Truncate(step)
	h.until = until
	h.samples = slices.DeleteFunc(slices.Clone(h.samples), func(s model.SamplePair) bool {
		return s.Timestamp.Time().Before(from) || !s.Timestamp.Time().Before(start)
	})

	for last := until.Add(-1).Truncate(step); !start.After(last); start = start.Add(pageSize * step) {
		page := promv1.Range{Start: start, End: start.Add((pageSize - 1) * step), Step: step}
		if page.End.After(last) {
			page.End = last
		}
		// Two series prove a query wrong, and it may have thousands.
		value, _, err := api.QueryRange(ctx, query, page, promv1.WithLimit(2))
		if request, ok := errors.AsType[*url.Error](err); ok {
			err = request.Err // the address may hold credentials
		}
		if err != nil {
			return history{}, fmt.Errorf("query Prometheus: %w", err)
		}
		matrix, ok := value.(model.Matrix)
		if !ok {
			return history{}, errors.New("query Prometheus: the answer is not a range of samples")
		}
		for _, series := range matrix {
			if len(h.samples) > 0 && !h.labels.Equal(series.Metric) {
				return history{}, errors.New("the query gives more than one series: wrap it in sum()")
			}
			h.labels, h.samples = series.Metric, append(h.samples, series.Values...)
		}
	}
	return h, nil
}

func (h history) points() []ehpa.Point {
	points := make([]ehpa.Point, len(h.samples))
	for i, s := range h.samples {
		points[i] = ehpa.Point{Time: s.Timestamp.Time(), Value: float64(s.Value)}
	}
	return points
}
