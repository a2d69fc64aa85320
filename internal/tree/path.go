package tree

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Step selects an element of a list, or a member of a map or object.
type Step struct {
	Key     string
	Index   int
	IsIndex bool
}

// Path leads from the top of a tree to one node.
type Path []Step

// Key returns p extended by a key.
func (p Path) Key(key string) Path { return append(slices.Clip(p), Step{Key: key}) }

// Index returns p extended by an index.
func (p Path) Index(i int) Path { return append(slices.Clip(p), Step{Index: i, IsIndex: true}) }

// Equal reports whether p and other are the same path.
func (p Path) Equal(other Path) bool { return slices.Equal(p, other) }

// Within reports whether p is outer or lies below it.
func (p Path) Within(outer Path) bool { return len(p) >= len(outer) && outer.Equal(p[:len(outer)]) }

const namePattern = `[A-Za-z_][A-Za-z0-9_-]*`

var (
	name     = regexp.MustCompile(`^` + namePattern + `$`)
	nextStep = regexp.MustCompile(`^(?:\.(` + namePattern + `)|\[(\d{1,9})\]|\[("(?:[^"\\]|\\.)*")\])`)
)

// IsName reports whether s can stand in a path or an address without quotes.
func IsName(s string) bool { return name.MatchString(s) }

// String spells p as in rule[0].port or tags["cost centre"].
func (p Path) String() string {
	var b strings.Builder
	for _, step := range p {
		switch {
		case step.IsIndex:
			fmt.Fprintf(&b, "[%d]", step.Index)
		case IsName(step.Key):
			b.WriteString("." + step.Key)
		default:
			fmt.Fprintf(&b, "[%q]", step.Key)
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

// ParsePath reads what String writes. Any key may be given in brackets.
func ParsePath(text string) (Path, error) {
	rest := text
	if !strings.HasPrefix(rest, "[") {
		rest = "." + rest
	}
	var path Path
	for rest != "" {
		match := nextStep.FindStringSubmatch(rest)
		if match == nil || len(path) == MaxDepth {
			return nil, fmt.Errorf(`%q is not a path such as size, rule[0].port or tags["team"]`, text)
		}
		step, err := Step{Key: match[1], IsIndex: match[2] != ""}, error(nil)
		if step.IsIndex {
			step.Index, err = strconv.Atoi(match[2])
		} else if match[3] != "" {
			step.Key, err = strconv.Unquote(match[3])
		}
		if err != nil {
			return nil, fmt.Errorf("path %q: %w", text, err)
		}
		path, rest = append(path, step), rest[len(match[0]):]
	}
	return path, nil
}

// MarshalText spells p.
func (p Path) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText parses a path.
func (p *Path) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePath(string(text))
	return err
}

// Union returns the paths of all lists, once each and in order of their text.
func Union(lists ...[]Path) []Path {
	all := slices.Concat(lists...)
	slices.SortFunc(all, func(a, b Path) int { return strings.Compare(a.String(), b.String()) })
	return slices.CompactFunc(all, Path.Equal)
}

// Strings spells each of paths.
func Strings(paths []Path) []string {
	var texts []string
	for _, path := range paths {
		texts = append(texts, path.String())
	}
	return texts
}

// Error is a fault in the value at a path. It never quotes the value.
type Error struct {
	Path   Path
	Reason string
}

// Errorf returns an [*Error].
func Errorf(at Path, format string, args ...any) error {
	return &Error{Path: at, Reason: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if len(e.Path) == 0 {
		return e.Reason
	}
	return e.Path.String() + ": " + e.Reason
}

// Roots returns the attributes in which paths begin, each once.
func Roots(paths ...Path) (names []string) {
	for _, path := range paths {
		if len(path) > 0 && !slices.Contains(names, path[0].Key) {
			names = append(names, path[0].Key)
		}
	}
	return names
}
