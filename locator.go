package settle

import (
	"errors"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tree"
)

// locator is how an object can be imported.
type locator struct {
	ID       string `json:"id,omitempty"`
	Identity any    `json:"identity,omitempty"`
}

func (d *desired) locator() locator { return locator{ID: d.ID, Identity: tree.Reveal(d.identity)} }

func (l locator) isSet() bool { return l.ID != "" || l.Identity != nil }

func (l locator) String() string {
	if l.Identity != nil {
		return "that identity"
	}
	return fmt.Sprintf("the ID %q", l.ID)
}

// identity returns the identity under s's schema, or cty.NilVal if l has none.
func (l locator) identity(s *schema.Resource) (cty.Value, error) {
	given, ok := l.Identity.(map[string]any)
	if !ok {
		return cty.NilVal, nil
	}
	if s.Identity == cty.NilType {
		return cty.NilVal, invalid(errors.New("the type has no identity: give its ID"))
	}
	names := tree.Keys(s.Identity.AttributeTypes())
	for _, name := range tree.Keys(given) {
		if !s.Identity.HasAttribute(name) {
			return cty.NilVal, invalid(fmt.Errorf("the identity has no attribute %q%s", name, schema.Suggest(name, names)))
		}
	}
	identity, err := convert.Convert(tree.ToValue(given), cty.ObjectWithOptionalAttrs(s.Identity.AttributeTypes(), names))
	if err != nil {
		return cty.NilVal, invalid(fmt.Errorf("the identity: %w", err))
	}
	return identity, nil
}
