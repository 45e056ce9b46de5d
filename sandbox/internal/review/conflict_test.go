package review

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/test/assert"
)

const project = "mkdir src old; echo a >src/a; echo b >src/b; echo other >old/a; echo top >top"

func started(t *testing.T, script string) *rig {
	r := newRig(t)
	r.sh(r.host, script)
	return r.start()
}

func TestConflicts(t *testing.T) {
	const edit, add, remove = "mkdir src; echo theirs >src/a", "mkdir src; echo theirs >src/new", "gone src"
	for name, c := range map[string]struct{ sandbox, user, want string }{
		"another file":          {edit, "echo mine >>src/b; touch src/.swap", ""},
		"a new file beside one": {add, "rm src/b; touch src/mine", ""},
		"the same edit":         {edit, "echo theirs >src/a", ""},
		"a folder's mode":       {edit, "chmod 700 src", ""},
		"edited":                {edit, "echo mine >>src/a", "src/a"},
		"edited, with old time": {edit, "echo m >src/a; touch -d 2001-01-01 src/a", "src/a"},
		"replaced by an older":  {edit, "mv old/a src/a", "src/a"},
		"removed":               {edit, "rm src/a", "src/a"},
		"its folder removed":    {edit, "rm -r src", "src src/a"},
		"its folder swapped":    {edit, "mv src aside; mv old src; touch src/x", "src/a"},
		"its folder linked":     {edit, "mv src aside; ln -s aside src", "src src/a"},
		"made by both":          {add, "echo mine >src/new", "src/new"},
		"edited, and removed":   {remove, "echo mine >>src/b", "src/b"},
		"added to, and removed": {remove, "echo mine >src/mine", "src/mine"},
	} {
		t.Run(name, func(t *testing.T) {
			r := started(t, project)
			r.sandbox(c.sandbox + "; echo theirs >top")
			r.user(c.user)
			before := snap(t, r.host)
			report, err := r.tryApply()
			assert.Equal(t, "the conflicts", pathsOf(report.Conflicts), c.want)
			if assert.Equal(t, fmt.Sprintf("whether %v is a conflict", err), errors.Is(err, ErrConflict), c.want != ""); c.want != "" {
				r.wantHost("after a conflict", before)
				r.apply("top")
			}
			assert.Equal(t, "the other file", r.user("cat top"), "theirs")
		})
	}
}

// The overlay goes on showing a file that the sandbox had read, and copies it up when that writes.
func TestStaleCopyDoesNotBringAFileBack(t *testing.T) {
	r := started(t, project)
	r.user("rm src/a")
	r.sandbox("mkdir src; echo stale >src/a; echo new >src/new")
	assert.Equal(t, "the conflicts", pathsOf(r.diff(DiffOptions{}).Conflicts), "src/a")
}

func TestDiscardSettlesAConflict(t *testing.T) {
	r := started(t, project)
	r.sandbox("echo theirs >top; echo new >new")
	r.user("echo mine >top")
	_, err := r.call(func(review *Review) (Report, error) { return Report{}, review.Discard(ctx, []string{"top"}) })
	assert.NoError(t, err)
	assert.Equal(t, "what was applied", changedIn(r.apply()), "new")
	assert.Equal(t, "whether anything is pending", r.isPending(), false)
	r.sandbox("echo again >top")
	assert.Equal(t, "the conflicts", pathsOf(r.diff(DiffOptions{}).Conflicts), "top")
}

func TestUsersWorkAfterAnApplyStays(t *testing.T) {
	for user, want := range map[string]string{"echo mine >>top": "top", "rm top": "top", "touch made/mine": "made", "mv made elsewhere; ln -s elsewhere made": "made"} {
		r := started(t, project)
		r.sandbox("echo theirs >top; mkdir made; echo new >made/new")
		r.apply()
		r.user(user)
		before := snap(t, r.host)
		assert.Equal(t, "what is left to apply", changedIn(r.diff(DiffOptions{})), "")
		report, err := r.tryUndo()
		assert.Equal(t, "the conflicts of "+user, pathsOf(report.Conflicts), want)
		assert.Equal(t, "whether it is a conflict", errors.Is(err, ErrConflict), true)
		r.wantHost("after "+user, before)
		assert.Equal(t, "whether it counts as interrupted", r.diff(DiffOptions{}).Interrupted, false)
	}
}

func TestOnlyWhatWasShownLands(t *testing.T) {
	r := started(t, project)
	r.sandbox("echo seen >top")
	seen := r.diff(DiffOptions{Remember: true})
	for _, later := range []string{"echo unseen >top", "echo seen >top; touch more"} {
		r.sandbox(later)
		r.diff(DiffOptions{}) // such as a model's
		_, err := r.tryApply()
		assert.Contains(t, fmt.Sprint(err), "since the last diff")
		_, err = r.call(func(review *Review) (Report, error) { return review.Apply(ctx, ApplyOptions{Expect: seen.Digest}) })
		assert.Contains(t, fmt.Sprint(err), "not those that were expected")
	}
	r.diff(DiffOptions{Remember: true})
	// Nor does what the sandbox writes during the apply.
	afterWrite = func() { r.sh(r.upper, "echo late >top") }
	defer func() { afterWrite = func() {} }()
	r.apply()
	assert.Equal(t, "the file", r.user("cat top"), "seen")
}

func TestFailureHalfwayLeavesNothing(t *testing.T) {
	r := started(t, project)
	r.sandbox("gone old; echo new >new; echo theirs >top")
	want, writes := snap(t, r.host), 0
	want["top"] = `file 644 "mine\n"`
	afterWrite = func() {
		if writes++; writes == 3 {
			r.user("echo mine >top")
		}
	}
	defer func() { afterWrite = func() {} }()
	_, err := r.tryApply()
	assert.Contains(t, fmt.Sprint(err), "nothing was changed")
	r.wantHost("after a failure", want)
	assert.Equal(t, "the conflicts", pathsOf(r.diff(DiffOptions{}).Conflicts), "top")
}

func TestPaths(t *testing.T) {
	r := started(t, project)
	r.sandbox("gone src; mkdir -p new/deep; touch new/deep/x new/deep/y new.txt")
	assert.Equal(t, "what was applied", changedIn(r.apply("new/deep/x", "src/a")), "new new/deep new/deep/x src/a")
	assert.Equal(t, "what is left", changedIn(r.diff(DiffOptions{})), "new/deep/y new.txt src src/b")
	_, err := r.tryApply("typo")
	assert.Contains(t, fmt.Sprint(err), `there is no change at "typo"`)
}

func TestHugeSparseFileStaysSparse(t *testing.T) {
	r := started(t, project)
	r.sandbox("truncate -s 1T huge; echo end >>huge")
	assert.Contains(t, r.diff(DiffOptions{}).Changes[0].Unpatched, "larger than 1 GiB")
	r.apply()
	assert.Equal(t, "its end", r.user("test $(stat -c %b huge) -lt 100; tail -c 4 huge"), "end")
	r.undo()
}

func TestRemovalBeforeTheListingIsAConflict(t *testing.T) {
	r := started(t, project)
	r.user("rm src/a src/b " + r.upper + "/../notes/listing")
	r.sandbox("mkdir src; echo stale | tee src/a src/b; touch -ad yesterday src/b; echo new >src/new")
	assert.NoError(t, unix.Setxattr(r.upper+"/src/a", "user.overlay.origin", nil, 0))
	assert.Equal(t, "the conflicts", pathsOf(r.diff(DiffOptions{}).Conflicts), "src/a src/b")
}

func TestLargeFileIsInThePatch(t *testing.T) {
	r := started(t, "")
	r.sandbox("echo start >large; truncate -s 33M large; seq 9000 >>large; truncate -s 65M large")
	var patch bytes.Buffer
	r.diff(DiffOptions{Patch: &patch})
	assert.NoError(t, os.WriteFile(r.dir+"/patch", patch.Bytes(), 0o600))
	r.user("git apply ../patch; cmp large " + r.upper + "/large")
}

func TestModesThatNoPatchCarriesAreNamed(t *testing.T) {
	r := started(t, "touch key tool; chmod 600 key; chmod 644 tool")
	r.sandbox("touch key open plain tool; chmod 755 key tool; chmod 666 open; chmod 644 plain")
	var named []string
	for _, change := range r.diff(DiffOptions{}).Changes {
		named = append(named, change.Unpatched)
	}
	assert.Equal(t, "the remarks", strings.Join(named, "|"), "its mode, from 600 to 755|its mode, 666, which lets others write||")
}
