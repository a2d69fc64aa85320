// Space shows who has which role in each Space of a file, and why. It needs no
// cluster, and with no arguments it reads org.yaml, which is built in.
//
//	go run ./examples/space -why ada
//	kubectl get spaces,spacebindings,nstemplatetiers -o yaml >all.yaml
//	go run ./examples/space -f all.yaml
package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/settle/settle/space"
)

//go:embed org.yaml
var builtIn string

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("space", flag.ContinueOnError)
	flags.SetOutput(stderr)
	file := flags.String("f", "", "YAML `file` of Spaces, SpaceBindings and NSTemplateTiers")
	asJSON := flags.Bool("json", false, "print one JSON object for each Space")
	why := flags.String("why", "", "explain this `user`'s roles in each Space")
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	if flags.NArg() > 0 {
		fmt.Fprintf(stderr, "space: unexpected argument %q; name a file with -f\n", flags.Arg(0))
		return 2
	}
	in, err := load(*file)
	if err != nil {
		fmt.Fprintln(stderr, "space:", err)
		return 1
	}

	tree := space.NewTree(in.spaces, in.bindings)
	var reports []report
	code := 0
	for i := range in.spaces {
		s := &in.spaces[i]
		r := resolve(tree, s, in.tiers[s.Spec.TierName], *why)
		if reports = append(reports, r); r.Error != "" {
			code = 1
		}
	}
	switch {
	case *asJSON:
		for _, r := range reports {
			err = errors.Join(err, json.NewEncoder(stdout).Encode(r))
		}
	case *why != "":
		for _, r := range reports {
			fmt.Fprintf(stdout, "%s\n\n", strings.TrimSpace(r.Why+"\n"+r.problem()))
		}
	default:
		err = printTable(stdout, reports)
	}
	if err != nil {
		fmt.Fprintln(stderr, "space:", err)
		return 1
	}
	return code
}

type report struct {
	Space string              `json:"space"`
	Roles map[string][]string `json:"roles"`
	Error string              `json:"error"`
	Why   string              `json:"why,omitempty"`

	grants []space.Grant
}

func resolve(tree *space.Tree, s *space.Space, tier *space.NSTemplateTier, username string) report {
	r := report{Space: s.Name, Roles: map[string][]string{}}
	grants, err := space.Resolve(tree, s)
	if err != nil {
		r.Error = err.Error()
	}
	if tier == nil {
		r.Error = strings.TrimPrefix(fmt.Sprintf("%s; no tier is named %q", r.Error, s.Spec.TierName), "; ")
		return r
	}
	r.grants = grants
	for _, role := range space.NewNSTemplateSetSpec(s, grants, tier).SpaceRoles {
		r.Roles[role.Role] = role.Usernames
	}
	if username != "" {
		explanation, _ := space.Explain(tree, s, tier, username) // a Tree's lookups cannot fail
		r.Why = explanation.String()
	}
	return r
}

func (r report) problem() string {
	if r.Error == "" {
		return ""
	}
	return r.Space + ": " + r.Error
}

func printTable(w io.Writer, reports []report) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SPACE\tUSER\tROLE\tBOUND ON")
	for _, r := range reports {
		for _, g := range r.grants {
			from := g.Space
			if r.Roles[g.SpaceRole] == nil {
				from += " (grants nothing: the tier has no such role)"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", r.Space, g.Username, g.SpaceRole, from)
		}
		if len(r.grants) == 0 {
			fmt.Fprintf(table, "%s\t-\t-\t-\n", r.Space)
		}
	}
	for _, r := range reports {
		if r.Error != "" {
			fmt.Fprintln(table, r.problem())
		}
	}
	return table.Flush()
}
