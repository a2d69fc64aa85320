// Reconcile keeps the resources in a file at their desired state.
//
// With no arguments it takes a file through its whole life, on a small provider
// that is linked into this program.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

type options struct {
	file, dir, plugins, engine, cli string
	passes, workers                 int
	preview, destroy, json          bool
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (status int) {
	var o options
	flags := flag.NewFlagSet("reconcile", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&o.file, "f", "", "the YAML or JSON `file` of providers and resources")
	flags.StringVar(&o.dir, "dir", "", "the `directory` of the workspaces")
	flags.StringVar(&o.plugins, "plugins", "", "the filesystem `mirror` that holds the providers")
	flags.StringVar(&o.engine, "engine", "native", "native or cli")
	flags.StringVar(&o.cli, "cli", "", "the `path` of terraform or tofu, for -engine cli")
	flags.IntVar(&o.passes, "passes", 1, "how many times to reconcile each resource")
	flags.IntVar(&o.workers, "workers", 4, "how many resources to reconcile at once")
	flags.BoolVar(&o.preview, "preview", false, "print the actions and do none of them")
	flags.BoolVar(&o.destroy, "destroy", false, "destroy the resources, the last one first")
	flags.BoolVar(&o.json, "json", false, "print one JSON object for each line")
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	if problem := o.check(flags.Args()); problem != "" {
		fmt.Fprintln(stderr, "reconcile:", problem)
		flags.Usage()
		return 2
	}

	work := reconcileFile
	if o.file == "" {
		work = demonstrate
	}
	if err := work(ctx, o, &report{w: stdout, json: o.json}); err != nil {
		fmt.Fprintln(stderr, "reconcile:", err)
		return 1
	}
	return 0
}

func (o options) check(rest []string) (problem string) {
	switch {
	case len(rest) > 0:
		return fmt.Sprintf("unexpected argument %q", rest[0])
	case (o.file == "") != (o.dir == ""):
		return "-f and -dir go together"
	case o.file == "" && (o.preview || o.destroy):
		return "-preview and -destroy need -f"
	case o.engine != "native" && o.engine != "cli":
		return "-engine must be native or cli"
	case o.passes < 1 || o.workers < 1:
		return "-passes and -workers must be at least 1"
	}
	return ""
}
