// Package docs holds the tests that keep the manual true to the tree.
package docs

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

var repo = os.DirFS("..")

// filesEndingIn lists the module's own files, without what a build leaves in the tree.
func filesEndingIn(t *testing.T, ending string) (files []string) {
	t.Helper()
	assert.NoError(t, fs.WalkDir(repo, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == "." {
			return err
		}
		if entry.IsDir() {
			_, noModule := fs.Stat(repo, path.Join(file, "go.mod"))
			if name := entry.Name(); noModule == nil || name[0] == '.' || name == "testdata" || name == "node_modules" || file == "dist" {
				return fs.SkipDir
			}
		} else if strings.HasSuffix(file, ending) {
			files = append(files, file)
		}
		return nil
	}))
	return files
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := fs.ReadFile(repo, file)
	assert.NoError(t, err)
	return string(text)
}

func TestMapHasEveryPackage(t *testing.T) {
	packages := map[string]bool{}
	for _, file := range filesEndingIn(t, ".go") {
		packages[path.Dir(file)] = true
	}
	_, codeMap, _ := strings.Cut(read(t, "docs/architecture.md"), "\n## The code\n")
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)` \\|").FindAllStringSubmatch(codeMap, -1) {
		if !packages[row[1]] {
			t.Errorf("docs/architecture.md has a row too many for %s: remove it", row[1])
		}
		delete(packages, row[1])
	}
	for _, folder := range slices.Sorted(maps.Keys(packages)) {
		t.Errorf("docs/architecture.md lacks a package: under \"The code\", add the row\n| `%s` | Its job, in one sentence. |", folder)
	}
}
