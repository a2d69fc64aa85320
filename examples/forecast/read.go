package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/settle/settle/ehpa"
)

// maxSize holds five years of one-minute samples.
const maxSize = 128 << 20

// hints settle what a file leaves open. Each is empty unless the user gave it.
type hints struct{ column, dates, decimal string }

// readFile reads a series, and writes to notes what it had to leave out.
func readFile(path string, h hints, notes io.Writer) ([]ehpa.Point, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	points, err := read(f, h, notes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return points, nil
}

func read(r io.Reader, h hints, notes io.Writer) ([]ehpa.Point, error) {
	var text strings.Builder
	switch n, err := io.Copy(&text, io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxSize+1)); {
	case err != nil:
		return nil, err
	case n > maxSize:
		return nil, fmt.Errorf("it is larger than %d MiB: export fewer days, or one sample a minute", maxSize>>20)
	case n == 0:
		return nil, errors.New("it is empty")
	case strings.ContainsRune(text.String(), 0):
		return nil, errors.New("it is not text: save a workbook as CSV first")
	}
	t, err := findTable(text.String(), notes)
	if err != nil {
		return nil, err
	}
	column, err := t.valueColumn(h.column)
	if err != nil {
		return nil, err
	}
	// Where commas separate the cells, a point is a decimal point.
	if h.decimal == "" && t.comma == ',' && !slices.ContainsFunc(t.rows, func(r row) bool { return strings.Contains(r.cell(column), ",") }) {
		h.decimal = "point"
	}
	times, err := spelling[time.Time]{"-dates", [2]string{"mdy", "dmy"}, timeParser, notATime}.parse(t.rows, t.timeColumn, h.dates)
	if err != nil {
		return nil, err
	}
	values, err := spelling[float64]{"-decimal", [2]string{"point", "comma"}, numberParser, notANumber}.parse(t.rows, column, h.decimal)
	if err != nil {
		return nil, err
	}

	var points []ehpa.Point
	var missing []int
	seen := map[time.Time]int{}
	for i, r := range t.rows {
		points = append(points, ehpa.Point{Time: times[i], Value: values[i]})
		if math.IsNaN(values[i]) {
			missing = append(missing, r.line)
			continue
		}
		if j, ok := seen[times[i]]; ok && values[j] != values[i] {
			return nil, fmt.Errorf("lines %d and %d give different values for %s: export one series, and in UTC if the clocks went back", t.rows[j].line, r.line, r.cell(t.timeColumn))
		}
		seen[times[i]] = i
	}
	if len(missing) == len(points) {
		return nil, errors.New("every value is missing")
	} else if len(missing) > 0 {
		fmt.Fprintf(notes, "missing values are taken as gaps: %d, the first on line %d\n", len(missing), missing[0])
	}
	return points, nil
}

// spelling is a kind of cell that people write in two ways.
type spelling[T comparable] struct {
	flag    string
	ways    [2]string
	parser  func(way string) func(cell string) (T, bool)
	misread func(line int, cell string) error
}

// parse reads a column in the chosen way, or else in the way that fits every
// cell. If both do and they disagree, only the user can say which is meant.
func (s spelling[T]) parse(rows []row, column int, chosen string) ([]T, error) {
	var best []T
	for _, way := range s.ways {
		if chosen != "" && way != chosen {
			continue
		}
		parse := s.parser(way)
		var values []T
		for _, r := range rows {
			value, ok := parse(r.cell(column))
			if !ok {
				break
			}
			values = append(values, value)
		}
		if len(values) == len(rows) && len(best) == len(rows) {
			for i, r := range rows {
				if values[i] != best[i] && !isGap(r.cell(column)) {
					return nil, fmt.Errorf("line %d: %q can be read in two ways: say %s %s or %[3]s %[5]s", r.line, r.cell(column), s.flag, s.ways[0], s.ways[1])
				}
			}
		}
		if len(values) > len(best) {
			best = values
		}
	}
	if len(best) < len(rows) {
		return nil, s.misread(rows[len(best)].line, rows[len(best)].cell(column))
	}
	return best, nil
}
