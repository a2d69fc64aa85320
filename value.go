package settle

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/settle/settle/internal/tree"
)

// Value is data that knows which of its parts are sensitive. Put one anywhere
// in a resource's parameters or a provider's configuration, and those parts
// stay out of plans, errors, logs and the exported configuration.
//
// Printing or marshalling a Value masks them, and a parameter that has that mask
// in it is refused: use [Concat], not fmt.Sprintf. The zero Value is null.
type Value struct {
	tree any
	// err is why there is no value. It surfaces wherever the Value is used.
	err error
}

// Sensitive marks v, which is anything that a parameter can be, as a secret.
func Sensitive(v any) Value {
	copied, err := copyTree(tree.Hide(v))
	return Value{copied, err}
}

// Concat joins strings, numbers and Values into one text, which is sensitive
// if any of them is. Use it where fmt.Sprintf would mask a password.
func Concat(parts ...any) Value {
	copied, err := copyTree(parts)
	whole := Value{copied, err}
	if err != nil {
		return whole
	}
	if !whole.IsKnown() {
		return Value{tree: tree.Unknown{}}
	}
	var text strings.Builder
	list, _ := copied.([]any)
	for i, part := range list {
		s, err := Value{tree: part}.Text()
		if err != nil {
			return Value{err: fmt.Errorf("part %d of Concat: %w", i+1, err)}
		}
		text.WriteString(s)
	}
	if whole.IsSensitive() {
		return Value{tree: tree.Hide(text.String())}
	}
	return Value{tree: text.String()}
}

func copyTree(v any) (any, error) {
	return tree.From(v, func(v any) (any, error) {
		switch v := v.(type) {
		case Value:
			return v.tree, v.err
		case *Value:
			if v != nil {
				return v.tree, v.err
			}
		}
		return v, nil
	})
}

// IsSensitive reports whether any part of v is sensitive.
func (v Value) IsSensitive() bool { return len(tree.Find[tree.Secret](v.tree)) > 0 }

// IsKnown reports whether all of v is known. Only in a preview can it be false.
func (v Value) IsKnown() bool { return !tree.HasUnknown(v.tree) }

func (v Value) reveal() (any, error) {
	if v.err == nil && !v.IsKnown() {
		return nil, errors.New("the value is not known until it is applied")
	}
	return tree.Reveal(v.tree), v.err
}

// Text returns a string, number or bool as text, even if it is sensitive.
func (v Value) Text() (string, error) {
	revealed, err := v.reveal()
	if err != nil {
		return "", err
	}
	text, ok := asText(revealed)
	if !ok {
		return "", errors.New("the value is not a string, a number or a bool")
	}
	return text, nil
}

func asText(v any) (_ string, ok bool) {
	switch v := v.(type) {
	case string:
		return v, true
	case json.Number:
		return v.String(), true
	case bool:
		return strconv.FormatBool(v), true
	}
	return "", false
}

// Decode stores v, sensitive parts included, in into, as [json.Unmarshal] would.
// A number that is decoded into an interface becomes a [json.Number].
func (v Value) Decode(into any) error {
	revealed, err := v.reveal()
	if err != nil {
		return err
	}
	data, err := json.Marshal(revealed)
	if err == nil {
		err = tree.Unmarshal(data, into)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		mismatch.Value, _, _ = strings.Cut(mismatch.Value, " ") // "number 1234" quotes it
	}
	return err
}

// MarshalJSON encodes v with its sensitive and unknown parts masked.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.err != nil {
		return nil, v.err
	}
	return json.Marshal(v.masked())
}

func (v Value) masked() any {
	return tree.Mask(tree.Rewrite(v.tree, func(_ tree.Path, part any) (any, bool) {
		if _, secret := part.(tree.Secret); secret {
			return tree.PrintedText, true
		}
		return part, false
	}))
}

// String returns a string as it is and anything else as JSON, with the
// sensitive and unknown parts masked.
func (v Value) String() string {
	if text, ok := v.masked().(string); ok {
		return text
	}
	data, err := v.MarshalJSON()
	if err != nil {
		return tree.InvalidPrefix + err.Error() + ")"
	}
	return string(data)
}

// Format prints String for every verb.
func (v Value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, v.String()) }
