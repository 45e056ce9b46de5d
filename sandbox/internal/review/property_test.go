package review

import (
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/test/assert"
)

// trial is a generated folder, and a sandbox that edits it.
type trial struct {
	*rig
	base, view model
}

func newTrial(t *rapid.T, targets ...string) trial {
	tr := trial{rig: newRig(t), base: model{}, view: model{}}
	for range rapid.IntRange(3, 20).Draw(t, "entries") {
		tr.base.edit(t, targets)
	}
	for name, n := range tr.base {
		tr.view[name] = node{kind: n.kind, mode: n.mode, text: n.text}
	}
	tr.base.write(t, tr.host, nil)
	tr.start()
	return tr
}

// work has the sandbox edit, and returns what an apply should make of the folder.
func (tr trial) work(t *rapid.T) snapshot {
	for range rapid.IntRange(1, 10).Draw(t, "edits") {
		tr.view.edit(t, []string{"nowhere", ".", "no/where", outside})
	}
	assert.NoError(t, hostpath.RemoveAll(tr.upper))
	assert.NoError(t, os.Mkdir(tr.upper, 0o755))
	tr.view.write(t, tr.upper, tr.base)
	if rapid.Bool().Draw(t, "surveyed") {
		tr.survey()
	}
	want, host := tr.view.snapshot(), snap(t, tr.host)
	for name, n := range tr.view {
		// In the place of a link that is held back, a file stays, and a folder stays empty.
		if n.kind == Link && n.text == outside {
			if want[name] = host[name]; host[name] == "" {
				delete(want, name)
			}
		}
	}
	return want
}

func TestApplyGivesWhatTheSandboxSawAndUndoTakesItBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tr := newTrial(t, "nowhere", ".")
		for range 2 { // the second follows an apply, or an undo
			before := snap(t, tr.host)
			want := tr.work(t)
			tr.apply()
			tr.wantHost("after an apply", want)
			assert.Equal(t, "what is left to apply", changedIn(tr.diff(DiffOptions{})), "")
			if maps.Equal(before, want) {
				continue
			}
			tr.undo()
			tr.wantHost("after an undo", before)
			if rapid.Bool().Draw(t, "again") {
				tr.apply()
				tr.wantHost("after the same apply again", want)
			}
		}
	})
}

func TestKilledAtAnyPointCanBeFinishedOrUndone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tr := newTrial(t, "nowhere", ".")
		before, want := snap(t, tr.host), tr.work(t)
		if maps.Equal(before, want) {
			return
		}
		most := 4*len(tr.diff(DiffOptions{}).Changes) + 1
		drawKill := func() int { return int(rapid.Uint64().Draw(t, "writes") * 2654435761 % uint64(most+1)) }
		assert.Equal(t, "whether it was killed", killedAfter(drawKill(), func() { tr.apply() }), true)
		assert.Equal(t, "whether a diff tells of it", tr.diff(DiffOptions{}).Interrupted, true)
		if rapid.Bool().Draw(t, "killed again") {
			assert.Equal(t, "whether the undo was killed", killedAfter(rapid.IntRange(0, 1).Draw(t, "early"), tr.undo), true)
		}
		if rapid.Bool().Draw(t, "finish") {
			tr.apply()
			tr.wantHost("after it was finished", want)
			if !killedAfter(drawKill(), tr.undo) {
				tr.apply()
			}
		}
		tr.undo()
		tr.wantHost("after it was undone", before)
		tr.apply()
		tr.wantHost("after a last apply", want)
	})
}

func TestGitAppliesThePatch(t *testing.T) {
	executable, other := regexp.MustCompile(`^file 7\d\d`), regexp.MustCompile(`^file \d+`)
	// git knows no folders, and of a mode only whether it is executable.
	asGitSees := func(all snapshot) snapshot {
		maps.DeleteFunc(all, func(_, text string) bool { return strings.HasPrefix(text, "folder") })
		for name, text := range all {
			all[name] = other.ReplaceAllString(executable.ReplaceAllString(text, "program"), "file")
		}
		return all
	}
	rapid.Check(t, func(t *rapid.T) {
		tr := newTrial(t, "nowhere") // git itself stumbles where a folder replaces a link to "."
		want := tr.work(t)
		var patch strings.Builder
		tr.diff(DiffOptions{Patch: &patch})
		assert.NoError(t, os.WriteFile(tr.dir+"/patch", []byte(patch.String()), 0o600))
		tr.user("find . -type d -exec chmod u+w {} +; find . -mindepth 1 -type d -empty -delete; test ! -s ../patch || git apply --whitespace=nowarn ../patch")
		if diff := cmp.Diff(asGitSees(want), asGitSees(snap(t, tr.host))); diff != "" {
			t.Fatalf("after git apply (-want +got):\n%s\n%s", diff, patch.String())
		}
	})
}
