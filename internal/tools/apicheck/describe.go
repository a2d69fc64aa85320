package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"path"
	"regexp"
	"strings"
)

// description gathers the lines of one package.
type description struct {
	pkg   *types.Package
	lines []string
}

func describe(pkg *types.Package) []string {
	d := &description{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		if !ast.IsExported(name) {
			continue
		}
		switch obj := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			d.add("%s const %s = %s", name, d.spell(obj.Type()), obj.Val().ExactString())
		case *types.Var:
			d.add("%s var %s", name, d.spell(obj.Type()))
		case *types.Func:
			d.add("%s%s %s", name, d.typeParameters(obj.Signature().TypeParams()), d.signature(obj))
		case *types.TypeName:
			d.addType(name, obj.Type())
		}
	}
	return d.lines
}

func (d *description) add(format string, args ...any) {
	d.lines = append(d.lines, fmt.Sprintf(format, args...))
}

func (d *description) addType(name string, t types.Type) {
	declared := name + d.typeParameters(t.(interface{ TypeParams() *types.TypeParamList }).TypeParams())
	if _, ok := t.(*types.Alias); ok {
		d.add("%s type = %s", declared, d.spell(types.Unalias(t)))
	}
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		d.add("%s type struct", declared)
		if types.Comparable(t) {
			d.add("%s is comparable", name)
		}
		d.addFields(name, underlying)
	case *types.Interface:
		// One line names them all, since a new method breaks every implementation.
		var parts []string
		for embedded := range underlying.EmbeddedTypes() {
			parts = append(parts, d.spell(embedded))
		}
		for m := range underlying.Methods() {
			if m.Pkg() == d.pkg {
				parts = append(parts, m.Name())
			}
		}
		d.add("%s type interface{%s}", declared, strings.Join(parts, "; "))
	default:
		d.add("%s type %s", declared, d.spell(underlying))
	}
	d.addMethods(name, t)
}

// addFields includes tags, which are the names under which values are stored.
func (d *description) addFields(name string, s *types.Struct) {
	for i := range s.NumFields() {
		field, kind := s.Field(i), "field"
		if field.Embedded() {
			kind = "embedded"
		}
		if field.Exported() {
			d.add("%s.%s %s %s", name, field.Name(), kind, strings.TrimSpace(d.spell(field.Type())+" "+s.Tag(i)))
		} else if inner, ok := indirect(field.Type()).Underlying().(*types.Struct); ok && field.Embedded() {
			d.addFields(name, inner)
		}
	}
}

func indirect(t types.Type) types.Type {
	if pointer, ok := t.(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

func (d *description) addMethods(name string, t types.Type) {
	onValue, all := types.NewMethodSet(t), types.NewMethodSet(types.NewPointer(t))
	if types.IsInterface(t) {
		all = onValue
	}
	for selection := range all.Methods() {
		method, kind := selection.Obj().(*types.Func), "pointer method"
		if onValue.Lookup(method.Pkg(), method.Name()) != nil {
			kind = "method"
		}
		if method.Exported() && !d.isBorrowed(t, selection) {
			d.add("%s.%s %s %s", name, method.Name(), kind, d.signature(method))
		}
	}
}

// isBorrowed reports whether a method comes from something embedded that the
// description names already. Another module's may grow without breaking anyone.
func (d *description) isBorrowed(t types.Type, method *types.Selection) bool {
	if types.IsInterface(t) {
		return method.Obj().Pkg() != d.pkg
	}
	at := method.Index()
	return len(at) > 1 && t.Underlying().(*types.Struct).Field(at[0]).Exported()
}

func (d *description) typeParameters(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var each []string
	for p := range list.TypeParams() {
		each = append(each, p.Obj().Name()+" "+d.spell(p.Constraint()))
	}
	return "[" + strings.Join(each, ", ") + "]"
}

func (d *description) signature(f *types.Func) string {
	s := f.Signature()
	return d.spell(types.NewSignatureType(nil, nil, nil, s.Params(), s.Results(), s.Variadic()))
}

// spell writes a type without the names that a caller cannot depend on: those of
// parameters, and of the package's unexported types.
func (d *description) spell(t types.Type) string {
	text := types.TypeString(t, d.qualifier)
	expr, err := parser.ParseExpr(text)
	if err != nil {
		return text // the type of an untyped constant
	}
	ast.Inspect(expr, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncType:
			for _, list := range []*ast.FieldList{n.Params, n.Results} {
				for i := range list.NumFields() {
					list.List[i].Names = nil
				}
			}
		case *ast.Ident:
			if obj := d.pkg.Scope().Lookup(n.Name); obj != nil && !obj.Exported() {
				n.Name = "_"
			}
		case *ast.SelectorExpr:
			return false
		}
		return true
	})
	return types.ExprString(expr)
}

var apiVersion = regexp.MustCompile(`^v\d`)

// qualifier tells corev1 from metav1, which are both named v1. It also adds the
// package's path, since another major version's types are other types.
func (d *description) qualifier(p *types.Package) string {
	if p == d.pkg {
		return ""
	}
	name := p.Name()
	if apiVersion.MatchString(name) {
		name = path.Base(path.Dir(p.Path())) + name
	}
	d.add("%s is %q", name, p.Path())
	return name
}
