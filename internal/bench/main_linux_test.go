package bench

import (
	"flag"
	"fmt"
	"os"
	"testing"
)

var (
	cliName     = flag.String("cli", "terraform", "the CLI of the baseline and of the CLI engine: terraform or tofu")
	waysPattern = flag.String("ways", "", "compare only the ways that match this regular expression")
	page        = flag.String("page", "", "write the tables into this Markdown file, and the chart beside it")
)

// results is filled by the benchmarks, and reported when they have all run.
var results = report{compared: map[string]comparison{}}

func TestMain(m *testing.M) {
	results.loadBefore = loadAverage()
	failed := m.Run() != 0
	if flag.Lookup("test.bench").Value.String() == "" {
		return
	}
	fmt.Print("\n", results.markdown())
	if *page != "" && !failed {
		if err := results.write(*page); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}
