package filetree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

// merge copies entries into dir, as from "DIR/.", and returns what is omitted.
func merge(t *testing.T, dir string, entries ...entry) string {
	t.Helper()
	report, err := Unpack(t.Context(), streamOf(slices.Concat([]entry{folderEntry("")}, entries, []entry{end})...), Destination{Path: dir, Name: "."})
	assert.NoError(t, err)
	assert.Equal(t, "the failure", report.Failure, Omission{})
	return omitted(report)
}

func TestNoNewLinkEndsAtAnOlderFolder(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/.git/config", "mine")
	entries := []entry{
		folderEntry(".git"), end, linkEntry("fresh", "site"),
		folderEntry("site"), linkEntry("all", ".."), linkEntry("g", "../.git"), linkEntry("self", "."), end,
	}
	for range 2 {
		assert.Equal(t, "what is omitted", merge(t, dir, entries...), "site/all site/g")
	}
	write(t, dir+"/site/.env", "mine")
	assert.Equal(t, "what is omitted later", merge(t, dir, append(entries, linkEntry("chained", "fresh"))...), "chained site/all site/g")
	assert.Equal(t, "a link that changes", merge(t, dir, folderEntry(".git"), end, linkEntry("fresh", ".git")), "fresh")
}

func TestLaterCopyCompletesNoDanglingLink(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	write(t, dir+"/.env", "mine")
	write(t, outside+"/key", "mine")
	assert.NoError(t, os.Symlink(outside, dir+"/ext"))
	assert.Equal(t, "the first copy's omissions", merge(t, dir, linkEntry("env", "b/.env"), linkEntry("key", "b/ext/key")), "")
	assert.Equal(t, "the second copy's omissions", merge(t, dir, linkEntry("b", ".")), "b")
	for _, link := range []string{"env", "key"} {
		if _, err := os.Stat(filepath.Join(dir, link)); err == nil {
			t.Errorf("%s leads to the user's file", link)
		}
	}
}

func TestWalkIsBounded(t *testing.T) {
	defer func(was int) { maxWalk = was }(maxWalk)
	maxWalk = 500
	for links, want := range map[int]error{5: nil, 100: errTooDeep} {
		entries := []entry{folderEntry(""), linkEntry("deep", "d/d/d/d/d/d/d/d/d/d")}
		entries = slices.Concat(entries, slices.Repeat([]entry{folderEntry("d")}, 10), slices.Repeat([]entry{end}, 10))
		for i := range links {
			entries = append(entries, linkEntry(fmt.Sprint(i), "deep/missing"))
		}
		report, err := Unpack(t.Context(), streamOf(append(entries, end)...), Destination{Path: t.TempDir(), Name: "tree"})
		if !errors.Is(err, want) || report.Omitted != 0 || want != nil && report.Entries > 60 {
			t.Errorf("%d links gave %+v, %v", links, report, err)
		}
	}
}

func TestEndedContextStopsTheLastPhase(t *testing.T) {
	for _, entries := range [][]entry{{folderEntry(""), linkEntry("link", "x"), end}, {folderEntry(""), folderEntry("sub"), end, end}} {
		ctx, cancel := context.WithCancel(t.Context())
		dir, stream := t.TempDir(), streamOf(entries...)
		_, err := Unpack(ctx, io.MultiReader(io.LimitReader(stream, int64(stream.Len()-1)), meanwhile(cancel), stream), Destination{Path: dir, Name: "."})
		cancel()
		if _, absent := os.Lstat(dir + "/link"); !errors.Is(err, context.Canceled) || absent == nil {
			t.Errorf("%s gave %v, and the link %v", entries[1].name, err, absent)
		}
	}
}
