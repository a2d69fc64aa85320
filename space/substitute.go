package space

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
)

var (
	textMention  = regexp.MustCompile(`\$\{\w+\}`)
	typedMention = regexp.MustCompile(`^\$\{\{(\w+)\}\}$`)
)

// parameters are the values of the names that a template may mention.
type parameters map[string]string

// substitute returns a copy of a decoded JSON value with its mentions replaced.
// Working on decoded strings, in one pass, is what keeps a value from being
// parsed or expanded.
func (p parameters) substitute(value any) (any, error) {
	switch value := value.(type) {
	case string:
		return p.scalar(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			var err error
			if items[i], err = p.substitute(item); err != nil {
				return nil, err
			}
		}
		return items, nil
	case map[string]any:
		return p.object(value)
	default:
		return value, nil
	}
}

func (p parameters) object(object map[string]any) (map[string]any, error) {
	fields := make(map[string]any, len(object))
	// In order, so that the same fault is reported each time.
	for _, key := range slices.Sorted(maps.Keys(object)) {
		name := p.text(key)
		if _, taken := fields[name]; taken {
			return nil, fmt.Errorf("two keys become %q", name)
		}
		var err error
		if fields[name], err = p.substitute(object[key]); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func (p parameters) scalar(text string) (any, error) {
	match := typedMention.FindStringSubmatch(text)
	if match == nil {
		return p.text(text), nil
	}
	value, declared := p[match[1]]
	if !declared {
		return text, nil
	}
	if value == "true" || value == "false" {
		return value == "true", nil
	}
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil {
		return nil, fmt.Errorf("%s needs parameter %s to be an integer, true or false", text, match[1])
	}
	return n, nil
}

func (p parameters) text(text string) string {
	return textMention.ReplaceAllStringFunc(text, func(mention string) string {
		if value, declared := p[mention[2:len(mention)-1]]; declared {
			return value
		}
		return mention
	})
}

// undeclared returns the first name that text mentions and p lacks, or "".
func (p parameters) undeclared(text string) string {
	for _, mention := range textMention.FindAllString(text, -1) {
		name := mention[2 : len(mention)-1]
		if _, declared := p[name]; !declared {
			return name
		}
	}
	return ""
}
