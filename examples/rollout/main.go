// Rollout drives the planner against simulated pods, and shows the traffic and
// the pods after each stage.
//
//	go run ./examples/rollout -from a=60,b=40 -to c=100 -pods 10 -ratio 30
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/settle/settle/rollout"
)

func main() {
	os.Exit(run(os.Args[1:], os.Stdout, os.Stderr))
}

func run(args []string, stdout, stderr io.Writer) (exit int) {
	flags := flag.NewFlagSet("rollout", flag.ContinueOnError)
	flags.SetOutput(stderr)
	var (
		from     = flags.String("from", "v1=100", "the `split` to start from, such as v1=90,v2=10")
		to       = flags.String("to", "v2=100", "the `split` to reach")
		pods     = flags.String("pods", "15", "the `number` of pods that carry the load")
		ratio    = flags.String("ratio", "10", "the extra pods to allow, as a `percent` of -pods")
		strategy = flags.String("strategy", "availability", "availability, or resourceUtil to use no extra pods")
		plotFile = flags.String("plot", "", "draw the stages into this SVG `file`")
		asJSON   = flags.Bool("json", false, "print one JSON object per stage")
	)
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	fail := func(exit int, err error) int {
		fmt.Fprintln(stderr, "rollout:", err)
		return exit
	}
	if flags.NArg() > 0 {
		return fail(2, fmt.Errorf("unexpected argument %q", flags.Arg(0)))
	}

	ro, err := orchestrator(*from, *to, *pods, *ratio, *strategy)
	if err != nil {
		return fail(2, err)
	}
	stages, err := simulate(ro)
	if err != nil {
		return fail(2, err)
	}
	show := printTable
	if *asJSON {
		show = printJSON
	}
	if err := show(stdout, stages); err != nil {
		return fail(1, err)
	}
	if *plotFile != "" {
		if err := savePlot(*plotFile, stages); err != nil {
			return fail(1, err)
		}
	}
	return 0
}

// orchestrator returns the object that a user would apply to a cluster.
func orchestrator(from, to, pods, ratio, strategy string) (*rollout.RolloutOrchestrator, error) {
	ro := &rollout.RolloutOrchestrator{}
	ro.Annotations = map[string]string{rollout.OverConsumptionRatioKey: ratio, rollout.ProgressiveRolloutStrategy: strategy}
	replicas, err := strconv.ParseUint(strings.TrimSpace(pods), 10, 30)
	if err != nil {
		return nil, fmt.Errorf("-pods is %q, and must be a whole number from 0 to a billion", pods)
	}
	ro.Spec.Replicas = new(int32(replicas))
	if ro.Spec.InitialRevisions, err = parseSplit(from); err != nil {
		return nil, fmt.Errorf("-from: %w", err)
	}
	if ro.Spec.TargetRevisions, err = parseSplit(to); err != nil {
		return nil, fmt.Errorf("-to: %w", err)
	}
	return ro, nil
}

// parseSplit reads NAME=PERCENT pairs. The planner checks the percents.
func parseSplit(text string) ([]rollout.TargetRevision, error) {
	var entries []rollout.TargetRevision
	for pair := range strings.SplitSeq(strings.TrimRight(text, ", "), ",") {
		name, number, _ := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		percent, err := strconv.ParseInt(strings.TrimSpace(strings.TrimRight(number, "% ")), 10, 64)
		if err != nil || name == "" {
			return nil, fmt.Errorf("%q is not a name and a whole percent, such as v1=90", pair)
		}
		if slices.ContainsFunc(entries, func(e rollout.TargetRevision) bool { return e.RevisionName == name }) {
			return nil, fmt.Errorf("%s appears twice", name)
		}
		entries = append(entries, rollout.TargetRevision{RevisionName: name, Percent: &percent})
	}
	return entries, nil
}

func printJSON(w io.Writer, stages []stage) error {
	for _, s := range stages[1:] {
		if err := json.NewEncoder(w).Encode(s); err != nil {
			return err
		}
	}
	return nil
}

func printTable(w io.Writer, stages []stage) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "STAGE\t")
	for _, r := range stages[0].Revisions {
		fmt.Fprintf(table, "%s TRAFFIC\t%[1]s PODS\t", r.Name)
	}
	fmt.Fprintln(table, "PEAK PODS\t")
	for _, s := range stages {
		fmt.Fprintf(table, "%s\t", s.label())
		for _, r := range s.Revisions {
			fmt.Fprintf(table, "%d%%\t%d\t", r.Percent, r.Pods)
		}
		fmt.Fprintf(table, "%d\t\n", s.Peak)
	}
	return table.Flush()
}
