package managed

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/tree"
)

// This file puts plans into words, for a status, a condition and the preview of a fleet.
// The store has masked their values already.

const (
	maxPlanLines = 100
	maxLineBytes = 200
	// maxNamed is how many items a sentence names.
	maxNamed = 10
)

// describePlan returns a line for each member, and below each as many of its changes as
// there is room for.
func describePlan(plan settle.GroupPlan) (lines []string) {
	members := destructiveFirst(plan)
	shown := members[:min(len(members), maxPlanLines)]
	room := maxPlanLines - len(shown)
	for i, member := range shown {
		line, changes := headline(groupKey(plan.Key), member), notableChanges(member)
		// The share is rounded up, so that it is the last members that go short.
		left := len(shown) - i
		if share := (room + left - 1) / left; len(changes) > share {
			line, changes = fmt.Sprintf("%s (%d of %d changes shown)", line, share, len(changes)), changes[:share]
		}
		lines, room = append(lines, clip(line)), room-len(changes)
		for _, change := range changes {
			lines = append(lines, "  "+clip(describeChange(member, change)))
		}
	}
	if more := len(members) - len(shown); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more resources; the whole plan deletes or replaces %d", more, plan.Deletes()))
	}
	return lines
}

// summarize describes a plan in one line, such as "replace disk (zone); update backup (disk)".
func summarize(plan settle.GroupPlan) string {
	var parts []string
	for _, member := range destructiveFirst(plan) {
		part := actionOf(member) + " " + groupKey(plan.Key).memberOf(member.Key)
		var paths []string
		for _, change := range notableChanges(member) {
			if member.Action != settle.ActionReplace || !onlyUnsets(change) {
				paths = append(paths, change.Path)
			}
		}
		if member.Exists() && len(paths) > 0 {
			part += " (" + nameSome(paths, ", ") + ")"
		}
		parts = append(parts, clip(part))
	}
	return nameSome(parts, "; ")
}

// onlyUnsets reports whether a change is from a zero to null. SDK v2 stores zeros for the
// arguments that are left out, so each replacement has many of those.
func onlyUnsets(c settle.Change) bool {
	return !c.ForcesReplacement && c.After == nil && (c.Before == "" || c.Before == false || c.Before == json.Number("0"))
}

// destructiveFirst orders a plan's members so that cutting it short hides the least.
func destructiveFirst(plan settle.GroupPlan) []settle.PlanResult {
	deletions := func(member settle.PlanResult) int {
		return settle.GroupPlan{Members: []settle.PlanResult{member}}.Deletes()
	}
	return slices.SortedStableFunc(slices.Values(plan.Members), func(a, b settle.PlanResult) int { return deletions(b) - deletions(a) })
}

func actionOf(member settle.PlanResult) string {
	switch {
	case member.Action == settle.ActionUnknown:
		return "perhaps change"
	case member.Action != settle.ActionNone:
		return string(member.Action)
	case member.Adopts:
		return "adopt"
	}
	return string(actionMove)
}

// headline says what is done to a member, and whatever about that its changes do not show.
func headline(group groupKey, member settle.PlanResult) string {
	line := fmt.Sprintf("%s %s %q", actionOf(member), member.Type, group.memberOf(member.Key))
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{member.FormerKey != "", fmt.Sprintf("moved from %q", group.memberOf(member.FormerKey))},
		{member.FormerType != "", fmt.Sprintf("moved from the type %s", member.FormerType)},
		{member.Adopts && member.Action != settle.ActionNone, "adopted first"},
		{member.Tainted, "which is tainted"},
		{member.Vanished, "which has vanished"},
		{member.Leftovers > 0, "and delete what it has replaced"},
	} {
		if note.applies {
			line += ", " + note.text
		}
	}
	return line
}

// notableChanges returns a member's changes with those that force its replacement first, and
// without the attributes that its provider will merely compute.
func notableChanges(member settle.PlanResult) []settle.Change {
	var forcing, others []settle.Change
	for _, change := range member.Changes {
		isAwaited := slices.ContainsFunc(member.Awaits, func(path string) bool {
			return strings.HasPrefix(path, change.Path) || strings.HasPrefix(change.Path, path)
		})
		switch {
		case change.ForcesReplacement:
			forcing = append(forcing, change)
		case change.After != tree.UnknownText || isAwaited:
			others = append(others, change)
		}
	}
	return append(forcing, others...)
}

func describeChange(member settle.PlanResult, change settle.Change) string {
	shown := settle.Change{Path: change.Path, Before: change.Before, After: change.After}
	before, _ := change.Before.(string)
	if after, _ := change.After.(string); before != "" && after != "" && len(shown.String()) > maxLineBytes {
		shown.Before, shown.After = whereTheyDiffer(before, after)
	}
	return shown.String() + remarks(member, change)
}

// whereTheyDiffer leaves out most of what two texts begin and end with alike. Of a long
// document, such as a policy, a line would otherwise show only what has not changed.
func whereTheyDiffer(before, after string) (_, _ string) {
	const context = 20
	var head, tail int
	for head < min(len(before), len(after)) && before[head] == after[head] {
		head++
	}
	for head+tail < min(len(before), len(after)) && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	excerpt := func(text string) string {
		if tail > context {
			text = text[:len(text)-tail+context] + "..."
		}
		if head > context {
			text = "..." + text[head-context:]
		}
		return strings.ToValidUTF8(text, "")
	}
	return excerpt(before), excerpt(after)
}

func remarks(member settle.PlanResult, change settle.Change) (text string) {
	if change.ForcesReplacement {
		text = " (forces replacement)"
	}
	if slices.Contains(member.Drift, change.Path) {
		text += " (drift)"
	}
	return text
}

// nameSome joins the first few of items, and counts the rest.
func nameSome(items []string, separator string) string {
	if len(items) <= maxNamed {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:maxNamed], separator), len(items)-maxNamed)
}

var control = regexp.MustCompile(`[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]`)

// clip escapes control characters, so that no value can pass for further lines of a plan,
// or reorder its own. It cuts the middle out of a long line, whose end has the new value.
func clip(line string) string {
	line = control.ReplaceAllStringFunc(line, func(c string) string { return strings.Trim(strconv.Quote(c), `"`) })
	if len(line) <= maxLineBytes {
		return line
	}
	const half = (maxLineBytes - len("...")) / 2
	return strings.ToValidUTF8(line[:half]+"..."+line[len(line)-half:], "")
}
