package managed

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/settle/settle"
)

func TestPlanThatIsCutShortSaysSoAndSpendsItsLinesOnTheFirstMembers(t *testing.T) {
	plan := settle.GroupPlan{Key: "g"}
	for i := range 99 {
		changes := []settle.Change{{Path: "size", Before: "1", After: "2"}, {Path: "zone", Before: "a", After: "b", ForcesReplacement: i == 98}}
		plan.Members = append(plan.Members, settle.PlanResult{Key: fmt.Sprint("g/", i), Type: "disk", Action: settle.ActionUpdate, Changes: changes})
	}
	plan.Members[98].Action = settle.ActionReplace
	lines := describePlan(plan)
	assert.Len(t, lines, maxPlanLines)
	assert.Equal(t, []string{`replace disk "98" (1 of 2 changes shown)`, "  zone: a -> b (forces replacement)", `update disk "0" (0 of 2 changes shown)`}, lines[:3])
}

func TestSummaryOfAReplacementLeavesOutZerosThatBecomeNullAndItsLinesDoNot(t *testing.T) {
	plan := settle.GroupPlan{Key: "g", Members: []settle.PlanResult{{Key: "g/vpc", Type: "vpc", Action: settle.ActionReplace, Changes: []settle.Change{
		{Path: "cidr", Before: "", ForcesReplacement: true}, {Path: "dns", Before: true}, {Path: "ipv6", Before: false},
		{Path: "mask", Before: json.Number("0")}, {Path: "pool", Before: ""}, {Path: "tags", Before: map[string]any{"a": "b"}},
	}}}}
	assert.Equal(t, "replace vpc (cidr, dns, tags)", summarize(plan))
	assert.Contains(t, describePlan(plan), `  pool: "" -> null`)
	plan.Members[0].Action = settle.ActionUpdate
	assert.Equal(t, "update vpc (cidr, dns, ipv6, mask, pool, tags)", summarize(plan))
}

func TestLineOfAPlanShowsWhereLongValuesDifferAndNoControlCharacter(t *testing.T) {
	long, kept := strings.Repeat("é", 200), strings.Repeat("é", 10)
	for want, values := range map[string][2]string{
		fmt.Sprintf("...%[1]sGet%[1]s... -> ...%[1]s*%[1]s...", kept): {long + "Get" + long, long + "*" + long},
		fmt.Sprintf("...%[1]s -> ...%[1]sé", kept):                    {long, long + "é"},
		`a -> b\n\u202e\u2028c`:                                       {"a", "b\n\u202e\u2028c"},
	} {
		assert.Equal(t, "policy: "+want, clip(describeChange(settle.PlanResult{}, settle.Change{Path: "policy", Before: values[0], After: values[1]})))
	}
}
