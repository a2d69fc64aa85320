package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const released = `package p

import "math/rand"

var Random *rand.Rand

const Limit = 10

var Default Mode

type Mode string

type Option func(*options)

type options struct{ Shared int }

func (options) Promoted() {}

type Spec struct {
	options
	Size int ` + "`json:\"size\"`" + `
	Hook func(name string) (err error)
}

func (Spec) String() string { return "" }

type Storage interface{ Load(key string) error }

type Number interface{ ~int | ~int64 }

func Open[T any](path string, opts ...Option) {}
`

func TestOnlyAnIncompatibleChangeIsRefused(t *testing.T) {
	const breaks, grows, same = "changed or gone", "are new", ""
	for name, c := range map[string]struct{ old, new, want string }{
		"a function goes":        {"func Open", "func open", breaks},
		"a parameter's type":     {"path string", "path []byte", breaks},
		"a tighter constraint":   {"T any", "T comparable", breaks},
		"a smaller type set":     {" | ~int64", "", breaks},
		"a constant's value":     {"= 10", "= 11", breaks},
		"a variable's type":      {"Default Mode", "Default string", breaks},
		"an underlying type":     {"Mode string", "Mode int", breaks},
		"a stored name":          {`"size"`, `"bytes"`, breaks},
		"a promoted field":       {"Shared", "shared", breaks},
		"a promoted method":      {"Promoted", "promoted", breaks},
		"a receiver":             {"(Spec) String", "(*Spec) String", breaks},
		"an interface's method":  {"Load(key string)", "Load(key int)", breaks},
		"an interface grows":     {"error }", "error; Save() }", breaks},
		"an interface embeds":    {"error }", "error; error }", breaks},
		"a dependency's version": {"math/rand", "math/rand/v2", breaks},
		"a new field":            {"\tHook", "\tNew bool\n\tHook", grows},
		"a new method":           {"type Storage", "func (*Spec) Reset() {}\ntype Storage", grows},
		"parameters' names":      {"(name string) (err error)", "(string) error", same},
		"an unexported name":     {"options", "settings", same},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := release(t, released)
			m.write(t, "p.go", strings.ReplaceAll(released, c.old, c.new))
			if err := m.check(false); c.want == same {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, c.want)
			}
			assert.Equal(t, c.want == breaks, m.check(true) != nil, "-add never hides a break")
			assert.Equal(t, c.want == breaks, m.check(false) != nil)
		})
	}
}

func TestAStructMustStayComparable(t *testing.T) {
	m := release(t, "package p\ntype Key struct{ name string }")
	m.write(t, "p.go", "package p\ntype Key struct{ names []string }")
	assert.ErrorContains(t, m.check(false), "Key is comparable")
}

type module string

func release(t *testing.T, source string) module {
	m := module(t.TempDir())
	m.write(t, "go.mod", "module example.com/p\ngo 1.26\n")
	m.write(t, "p.go", source)
	m.write(t, "api.txt", "")
	require.NoError(t, m.check(true))
	return m
}

func (m module) write(t *testing.T, name, content string) {
	require.NoError(t, os.WriteFile(filepath.Join(string(m), name), []byte(content), 0o600))
}

func (m module) check(add bool) error {
	return check(string(m), filepath.Join(string(m), "api.txt"), add)
}
