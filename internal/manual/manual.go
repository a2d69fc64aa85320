// Package manual reads the README and the pages under docs for tests, which
// compile and run what those show. Its own tests check that the manual is whole.
package manual

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Page is Markdown text: a whole file, or a section of one.
type Page string

// Read returns the page in a file.
func Read(t testing.TB, path string) Page {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return Page(strings.ReplaceAll(string(text), "\r\n", "\n"))
}

// Section returns what follows a heading such as "## Restore", up to the next one
// of that level.
func (p Page) Section(t testing.TB, heading string) Page {
	t.Helper()
	_, rest, found := strings.Cut(string(p), "\n"+heading+"\n")
	require.True(t, found, "the page has no heading %q", heading)
	level, _, _ := strings.Cut(heading, " ")
	section, _, _ := strings.Cut(rest, "\n"+level+" ")
	return Page(section)
}

var fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

// Blocks returns the text of each code block in a language. There must be one at least.
func (p Page) Blocks(t testing.TB, language string) (blocks []string) {
	t.Helper()
	for _, match := range fenced.FindAllStringSubmatch(string(p), -1) {
		if match[1] == language {
			blocks = append(blocks, match[2])
		}
	}
	require.NotEmpty(t, blocks, "the page has no block of %s", language)
	return blocks
}
