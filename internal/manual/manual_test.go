package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../../"

// The tests of examples/tutorial run that code.
func TestEachGoBlockOfTheTutorialIsInTheFileThatItNames(t *testing.T) {
	page := Read(t, root+"docs/tutorial.md")
	source := regexp.MustCompile(`\]\(\.\./(examples/tutorial/\S+\.go)\)`)
	for _, block := range page.Blocks(t, "go") {
		before, _, _ := strings.Cut(string(page), block)
		links := source.FindAllStringSubmatch(before, -1)
		require.NotEmpty(t, links, "no file is named before:\n%s", block)
		assert.Contains(t, string(Read(t, root+links[len(links)-1][1])), "\n"+block)
	}
}

func TestOperationsHasEveryReasonAndError(t *testing.T) {
	const (
		reasons = `\bReason\w+ += "(\w+)"`
		errs    = `\b(Err[A-Z]\w+) += `
		types   = `(?m)^type ([A-Z]\w+Error) `
	)
	stuck := Read(t, root+"docs/operations.md").Section(t, "## When something is stuck")
	for _, part := range []struct {
		heading, dir string
		declarations []string
	}{
		{"A managed object", "managed", []string{reasons, errs, `\bAnnotation\w+ += "(\S+)"`}},
		{"A store of your own", ".", []string{errs, types}},
		{"A module under loop", "loop", []string{errs, types, `\b(Gate\w+) +Gate = `}},
		{"A rollout", "rollout", []string{reasons}},
		{"A Space", "space", []string{reasons}},
		{"An autoscaler", "ehpa", []string{reasons}},
	} {
		section, code := string(stuck.Section(t, "### "+part.heading)), packageSource(t, part.dir)
		for _, declaration := range part.declarations {
			names := regexp.MustCompile(declaration).FindAllStringSubmatch(code, -1)
			assert.NotEmpty(t, names, "nothing in %s matches %s", part.dir, declaration)
			for _, name := range names {
				listed := strings.Contains(section, "`"+name[1]+"`") || strings.Contains(section, "`*"+name[1]+"`")
				assert.True(t, listed, "%q has no way out of %s", part.heading, name[1])
			}
		}
	}
}

func TestEveryLinkLeadsToAFileAndAHeading(t *testing.T) {
	pages, err := filepath.Glob(root + "docs/*.md")
	require.NoError(t, err)
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	for _, page := range append(pages, root+"README.md", root+"CONTRIBUTING.md") {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, "in %s", page) && match[2] != "" {
				assert.Contains(t, anchors(t, target), match[2], "%s links to %s", page, target)
			}
		}
	}
}

// prose returns a page without its code.
func prose(t *testing.T, path string) string {
	return regexp.MustCompile("`[^`\n]*\\]\\([^`\n]*`").ReplaceAllString(fenced.ReplaceAllString(string(Read(t, path)), ""), "")
}

// anchors returns the names that GitHub gives a page's headings.
func anchors(t *testing.T, path string) (names []string) {
	dropped := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(prose(t, path), -1) {
		names = append(names, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

// packageSource returns the files of one package, without its tests.
func packageSource(t *testing.T, dir string) string {
	files, err := fs.Glob(os.DirFS(root+dir), "*.go")
	require.NoError(t, err)
	var all strings.Builder
	for _, file := range files {
		if !strings.HasSuffix(file, "_test.go") {
			all.WriteString(string(Read(t, filepath.Join(root, dir, file))))
		}
	}
	return all.String()
}
