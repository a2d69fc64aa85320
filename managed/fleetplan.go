package managed

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle"
)

// FleetPlan is the result of [PlanFleet]. It holds no sensitive value.
type FleetPlan struct {
	Kind schema.GroupKind
	// Objects are in the order of their namespaces and names.
	Objects []ObjectPlan
}

// ObjectPlan is what would become of one object.
type ObjectPlan struct {
	Name types.NamespacedName
	// Plan has no Members if nothing would change. Its Digest approves it.
	Plan settle.GroupPlan
	// NeedsApproval means that the plan would wait for a person.
	NeedsApproval bool
	// Skipped says why there is no plan, where the build is not the cause: the object is
	// paused, observed or in the middle of a change, or already waits or is stuck in that way.
	Skipped string
	// Err is any other reason why there is no plan.
	Err error
}

// ExitStatus returns one for a program that CI runs: 1 if an object cannot be planned, or
// else 4 if a resource would be deleted or replaced, 3 if one would be changed otherwise,
// and 0 if none would. It is never 2, with which Go ends on a bad flag or a panic.
func (f FleetPlan) ExitStatus() int {
	switch t := f.tally(); {
	case t.failed > 0:
		return 1
	case t.destructive > 0:
		return 4
	case t.changed > 0:
		return 3
	}
	return 0
}

type tally struct{ unchanged, changed, destructive, skipped, failed int }

func (f FleetPlan) tally() (t tally) {
	for _, o := range f.Objects {
		switch {
		case o.Err != nil:
			t.failed++
		case o.Skipped != "":
			t.skipped++
		case len(o.Plan.Members) == 0:
			t.unchanged++
		default:
			t.changed, t.destructive = t.changed+1, t.destructive+min(o.Plan.Deletes(), 1)
		}
	}
	return t
}

// String sums the fleet up in a line, and then has a paragraph for each set of objects that
// are alike: failures first, then the plans that destroy. Plans are alike if they do the
// same to the same attributes, whatever the values.
func (f FleetPlan) String() string {
	t := f.tally()
	paragraphs := []string{fmt.Sprintf("%s: %d unchanged, %d to change (%d with deletions or replacements), %d skipped, %d failed",
		f.Kind, t.unchanged, t.changed, t.destructive, t.skipped, t.failed)}

	var groups []*likeObjects
	byShape := map[string]*likeObjects{}
	for _, o := range f.Objects {
		like := f.describe(o)
		if like == nil {
			continue
		}
		if first := byShape[like.shape()]; first != nil {
			first.merge(like)
		} else {
			byShape[like.shape()], groups = like, append(groups, like)
		}
	}
	slices.SortStableFunc(groups, func(a, b *likeObjects) int { return a.rank - b.rank })
	for _, like := range groups {
		lines := []string{fmt.Sprintf("%d %s: %s", len(like.names), like.heading, nameSome(like.names, ", "))}
		for _, line := range like.lines {
			lines = append(lines, "  "+line.text)
		}
		paragraphs = append(paragraphs, strings.Join(lines, "\n"))
	}
	return strings.Join(paragraphs, "\n\n")
}

// likeObjects is one paragraph of a [FleetPlan].
type likeObjects struct {
	rank    int
	heading string
	names   []string
	lines   []planLine
}

// A planLine has its text, and what to show where objects differ in that.
type planLine struct{ text, common string }

func (l *likeObjects) shape() string {
	parts := []string{l.heading}
	for _, line := range l.lines {
		parts = append(parts, line.common)
	}
	return strings.Join(parts, "\n")
}

// merge adds an object of the same shape.
func (l *likeObjects) merge(other *likeObjects) {
	l.names = append(l.names, other.names...)
	for i, line := range other.lines {
		if l.lines[i].text != line.text {
			l.lines[i].text = line.common
		}
	}
}

var quotedID = regexp.MustCompile(`ID "[^"]*"`)

// describe returns the paragraph of one object, or nil if it is unchanged.
func (f FleetPlan) describe(o ObjectPlan) *likeObjects {
	like, group := &likeObjects{names: []string{strings.TrimPrefix(o.Name.String(), "/")}}, groupKey(GroupKey(f.Kind, o.Name))
	switch {
	case o.Err != nil:
		// Messages that differ only in an ID count as one.
		text := report{group: group}.shorten(o.Err.Error())
		like.heading, like.lines = "failed, with the reason "+reasonOf(o.Err), []planLine{{text, quotedID.ReplaceAllString(text, `ID "..."`)}}
		return like
	case o.Skipped != "":
		like.rank, like.heading = 3, "skipped, since "+o.Skipped
		return like
	case len(o.Plan.Members) == 0:
		return nil
	}
	if like.rank, like.heading = 2-min(o.Plan.Deletes(), 1), "to change"; o.NeedsApproval {
		like.heading += ", once approved"
	}
	for _, member := range destructiveFirst(o.Plan) {
		like.lines = append(like.lines, planLine{headline(group, member), headline(group, member)})
		for _, change := range notableChanges(member) {
			common := change.Path + ": (differs by object)" + remarks(member, change)
			like.lines = append(like.lines, planLine{"  " + clip(describeChange(member, change)), "  " + common})
		}
	}
	return like
}
