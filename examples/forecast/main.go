// Forecast scores settle's forecaster on a history of load, so that you can see
// how it would have done before you let it scale anything.
//
//	go run ./examples/forecast                     # on a generated series
//	go run ./examples/forecast -backtest load.csv -plot load.svg
//
// With -backtest it prints each forecast as a line of JSON, and the scores on
// standard error. The file has a column of times and one of values, as Grafana
// or a spreadsheet exports them.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/settle/settle/ehpa"
)

type options struct {
	file, plot string
	json       bool
	hints      hints
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var o options
	flags := flag.NewFlagSet("forecast", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&o.file, "backtest", "", "CSV `file` of more than 7 days of load (default a generated series)")
	flags.StringVar(&o.plot, "plot", "", "draw the forecasts and the peaks in this SVG `file`")
	flags.BoolVar(&o.json, "json", false, "print JSON lines, as -backtest always does")
	flags.StringVar(&o.hints.column, "column", "", "`heading` of the values, if several columns hold numbers")
	flags.Func("dates", "`dmy` or mdy, if 01/02/2026 could be either", oneOf(&o.hints.dates, "dmy", "mdy"))
	flags.Func("decimal", "`point` or comma, if 1,234 could be either", oneOf(&o.hints.decimal, "point", "comma"))
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	if flags.NArg() > 0 {
		fmt.Fprintf(stderr, "forecast: unexpected argument %q: name the file with -backtest\n", flags.Arg(0))
		return 2
	}
	if err := backtest(ctx, o, stdout, stderr); err != nil {
		fmt.Fprintln(stderr, "forecast:", err)
		return 1
	}
	return 0
}

func oneOf(value *string, a, b string) func(string) error {
	return func(text string) error {
		if *value = text; text != a && text != b {
			return fmt.Errorf("must be %s or %s", a, b)
		}
		return nil
	}
}

func backtest(ctx context.Context, o options, stdout, stderr io.Writer) (err error) {
	points := generate()
	if o.file != "" {
		if points, err = readFile(o.file, o.hints, stderr); err != nil {
			return err
		}
	}
	report, err := ehpa.Forecaster{}.Backtest(ctx, points)
	if err != nil {
		return err
	}

	table := stdout
	if o.file != "" || o.json {
		table = stderr
		for _, trial := range report.Trials {
			if err := json.NewEncoder(stdout).Encode(struct {
				Origin time.Time `json:"origin"`
				Peak   float64   `json:"peak"`
			}{trial.Origin, trial.Forecast}); err != nil {
				return err
			}
		}
	}
	if err := printScores(table, report); err != nil || o.plot == "" {
		return err
	}
	return draw(o.plot, report)
}

func printScores(out io.Writer, report ehpa.Report) error {
	fmt.Fprintf(out, "%d forecasts of the next hour's peak. Lower loss is better; about 10 %% should fall short.\n\n", len(report.Trials))
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RULE\tLOSS\tOVER BEST SIMPLE RULE\tUNDER-PROVISIONED")
	best := report.BestBaseline().Loss
	for _, s := range append([]ehpa.Score{report.Score}, report.Baselines...) {
		ratio := "-"
		if best > 0 {
			ratio = fmt.Sprintf("%.2f", s.Loss/best)
		}
		fmt.Fprintf(table, "%s\t%.6f\t%s\t%.1f %%\n", s.Name, s.Loss, ratio, 100*s.UnderProvisioned)
	}
	return table.Flush()
}

// generate makes up three weeks of a shop's traffic: busy by day, quieter at
// weekends, with a nightly job, a launch that lifts it by half, and an outage of
// its monitoring.
func generate() []ehpa.Point {
	random := rand.New(rand.NewPCG(1, 2))
	start := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	var points []ehpa.Point
	for at := start; at.Before(start.AddDate(0, 0, 21)); at = at.Add(5 * time.Minute) {
		days, hour := at.Sub(start).Hours()/24, float64(at.Hour())+float64(at.Minute())/60
		load := 100 * math.Exp(-(hour-14)*(hour-14)/25)
		if at.Weekday() == time.Saturday || at.Weekday() == time.Sunday {
			load *= 0.4
		}
		if hour >= 2 && hour < 2.5 {
			load += 45
		}
		if load += 20; days > 15.4 {
			load *= 1.5
		}
		if days < 10.2 || days > 10.4 {
			points = append(points, ehpa.Point{Time: at, Value: load * (1 + 0.05*random.NormFloat64())})
		}
	}
	return points
}
