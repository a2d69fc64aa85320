// Apicheck compares a module's exported API with a baseline.
//
//	apicheck [-add] MODULE_DIRECTORY BASELINE
//
// The baseline has a line for each thing that a caller can depend on, so a
// change is incompatible when a line goes. It is text, where apidiff's is export
// data, so that a review shows what a change exports and two changes merge.
//
// New lines are an error too, or nothing would guard them. With -add they are
// written to the baseline. No flag removes a line.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	add := flag.Bool("add", false, "add what is new to the baseline")
	flag.Parse()
	if flag.NArg() != 2 {
		fmt.Fprintln(os.Stderr, "usage: apicheck [-add] MODULE_DIRECTORY BASELINE")
		os.Exit(2)
	}
	if err := check(flag.Arg(0), flag.Arg(1), *add); err != nil {
		fmt.Fprintln(os.Stderr, "apicheck:", err)
		os.Exit(1)
	}
}

func check(dir, path string, add bool) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	baseline := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	current, err := load(dir)
	if err != nil {
		return err
	}
	gone, added := without(baseline, current), without(current, baseline)
	switch {
	case len(gone) > 0:
		return fmt.Errorf("callers may depend on these, which have changed or gone:\n\t%s", strings.Join(gone, "\n\t"))
	case add:
		return os.WriteFile(path, []byte(strings.Join(current, "\n")+"\n"), 0o644)
	case len(added) > 0:
		return fmt.Errorf("these are new; if they are meant to be permanent, run \"make api\":\n\t%s", strings.Join(added, "\n\t"))
	}
	return nil
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// load describes every package that another module can import.
func load(dir string) (lines []string, _ error) {
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}, "./...")
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(loaded) > 0 {
		return nil, errors.New("the module does not compile")
	}
	for _, p := range loaded {
		if p.Name == "main" || slices.Contains(strings.Split(p.PkgPath, "/"), "internal") {
			continue
		}
		for _, line := range describe(p.Types) {
			lines = append(lines, "."+strings.TrimPrefix(p.PkgPath, p.Module.Path)+": "+line)
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines), nil
}
