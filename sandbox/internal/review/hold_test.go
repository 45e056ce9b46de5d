package review

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/test/assert"
)

const repository = "git init -q -b main --template=; echo one >file; git add .; git commit -qm one; "

func TestHeldBack(t *testing.T) {
	for name, c := range map[string]struct{ user, sandbox, held, applied string }{
		"a hook":              {repository, "mkdir -p .git/hooks; touch .git/hooks/pre-commit", ".git/hooks", ""},
		"config and pointers": {repository, "mkdir -p .git/objects/info; cd .git; touch config commondir Config objects/info/alternates", ".git/Config .git/commondir .git/config .git/objects/info/alternates", ""},
		"a link for a ref":    {repository, "mkdir -p .git/refs/heads; ln -s ../../../file .git/refs/heads/x", ".git/refs/heads/x", ""},
		"a replacement":       {repository, "mkdir -p .git/refs/replace; touch .git/refs/replace/x", ".git/refs/replace", ""},
		"a table of refs":     {repository, "mkdir -p .git/reftable; touch .git/reftable/tables.list", ".git/reftable", ""},
		"a packed one":        {repository, "mkdir .git; echo '1 refs/replace/2' >.git/packed-refs", ".git/packed-refs", ""},
		"the repository gone": {repository, "gone .git", ".git", ""},
		"a nested one":        {"", "mkdir -p a/.git/hooks; touch a/.git/config a/file", "a/.git/config a/.git/hooks", "a a/file"},
		"other spellings":     {"", "mkdir .GIT git~1 '.git '; touch .GIT/config .gitignore", ".GIT .git  git~1", ".gitignore"},
		"a pointer":           {"", "mkdir a b; echo gitdir: ../x >a/.git; ln -s ../a b/.git", "a/.git b/.git", "a b"},
		"a bare one":          {"mkdir x; touch x/config x/HEAD", "mkdir -p x/objects x/REFS; touch x/note", "x/REFS x/objects", "x/note"},
		"hooks elsewhere":     {repository + "git config core.hooksPath tools/hooks", "mkdir -p tools/Hooks; touch tools/Hooks/pre-push tools/x", "tools/Hooks", "tools tools/x"},
		"a way to them":       {repository + "git config core.hooksPath tools/hooks", "ln -s other tools", "tools", ""},
		"an include":          {repository + "git config include.path ../shared", "touch shared", "shared", ""},
		"a pipe":              {"", "mkfifo pipe", "pipe", ""},
		"links that leave":    {"", "mkdir d; ln -s /etc a; ln -s ../.. d/b; ln -s .. d/fine", "a d/b", "d d/fine"},
		"a chain":             {"", "mkdir d; ln -s .. d/up; ln -s d/up/.. a; ln -s a b", "a b", "d d/up"},
		"through the user's":  {"ln -s /etc theirs", "ln -s theirs/passwd a", "a", ""},
		"a link into git's":   {repository, "ln -s .git/config a", "a", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := started(t, c.user)
			r.sandbox(c.sandbox)
			before := snap(t, r.host)
			var patch strings.Builder
			r.diff(DiffOptions{Patch: &patch})
			assert.Equal(t, "whether it is pending before it is named", r.isPending(), true)
			report := r.apply()
			assert.Equal(t, "what was held back", pathsOf(report.Held), c.held)
			assert.Equal(t, "what was applied", changedIn(report), c.applied)
			assert.Equal(t, "whether it is pending", r.isPending(), false)
			for _, held := range report.Held {
				assert.Equal(t, held.Path, snap(t, r.host)[held.Path], before[held.Path])
				assert.Equal(t, "whether the patch has "+held.Path, strings.Contains(patch.String(), " b/"+held.Path+"\n"), false)
			}
		})
	}
}

func TestSetIDBitsAreDropped(t *testing.T) {
	r := started(t, "echo mine >mine; chmod 4755 mine")
	r.sandbox("echo x >new; echo x >mine; chmod 6755 new mine")
	assert.Equal(t, "what was named", pathsOf(r.apply().Held), "mine new")
	assert.Equal(t, "the modes", r.user("stat -c %a mine new"), "755\n755")
	r.undo()
	assert.Equal(t, "the user's own mode", r.user("stat -c %a mine"), "4755")
}

// commit leaves in the upper folder what a commit in the sandbox would.
func (r *rig) commit() {
	r.sandbox("cp -r " + r.host + "/. .; echo two >file; git commit -qam two")
}

func TestCommitsLandAndAreTakenBack(t *testing.T) {
	r := started(t, repository)
	r.commit()
	report := r.apply()
	assert.Equal(t, "the changes", changedIn(report), "file")
	assert.Equal(t, "the ref", report.Refs[0].Path, ".git/refs/heads/main")
	assert.Equal(t, "the log", r.user("git status --short; git fsck; git log --format=%s; git branch kept"), "two\none")
	r.undo()
	assert.Equal(t, "the log", r.user("git status --short; git fsck; git log --format=%s; git show kept:file"), "one\ntwo")

	r = started(t, repository)
	r.commit()
	r.apply()
	r.user("touch staged; git add staged")
	_, err := r.tryUndo()
	assert.Equal(t, "whether what is staged is a conflict", errors.Is(err, ErrConflict), true)
}

func TestUsersOwnCommitKeepsTheHistory(t *testing.T) {
	r := started(t, repository)
	r.commit()
	r.user("touch mine; git add mine; git commit -qm mine")
	report := r.apply()
	assert.Equal(t, "what was held back", pathsOf(report.Held), ".git")
	assert.Equal(t, "the state", r.user("git log --format=%s; git status --short; git log -1 --format=%s "+report.Refs[0].After), "mine\none\n M file\ntwo")
}

func TestRefreshedIndexIsNoChangeOfTheUsers(t *testing.T) {
	const refresh = "touch -d '1 hour ago' file; git status --short"
	r := started(t, repository+"echo other >other; git add other; git commit -qm other")
	r.sandbox("cp -r " + r.host + "/. .; rm file; git update-index --assume-unchanged file")
	for _, text := range []string{"two", "three"} {
		r.sandbox("echo " + text + " >other; git commit -qam " + text)
		r.user(refresh)
		assert.Equal(t, "what was held back", pathsOf(r.apply().Held), "")
		assert.Equal(t, "the last commit", r.user("git log -1 --format=%s"), text)
	}
}

func TestNewRepositoryDoesNotReplaceTheUsers(t *testing.T) {
	r := started(t, repository+"git branch mine")
	r.sandbox("git init -q -b main --template=; git commit -q --allow-empty -m theirs")
	assert.NoError(t, unix.Setxattr(r.upper+"/.git", "user.overlay.opaque", []byte("y"), 0))
	before := snap(t, r.host)
	assert.Equal(t, "what was held back", pathsOf(r.apply().Held), ".git")
	r.wantHost("after the apply", before)
}

func TestRefsAreToldHoweverTheyAreKept(t *testing.T) {
	r := started(t, repository+"git branch dropped; git pack-refs --all; git branch packed")
	r.sandbox("cp -r " + r.host + "/. .; git branch -qD dropped; git pack-refs --all; gone .git/refs/heads/packed")
	assert.Equal(t, "the refs", fmt.Sprint(r.diff(DiffOptions{}).Refs), "[{.git/refs/heads/dropped "+r.user("git rev-parse main")+" }]")
}

func TestForgedIndexIsHeldBack(t *testing.T) {
	for _, c := range []struct{ format, version, honest, forged string }{
		{"sha1", "2", "xgit/planted", ".git/planted"},
		{"sha1", "4", "xx/planted", "../planted"},
		{"sha256", "2", "xx/planted", "../planted"},
	} {
		r := started(t, strings.Replace(repository, "init", "init --object-format="+c.format, 1))
		r.sandbox("cp -r " + r.host + "/. .; long=" + strings.Repeat("a", 200) + "; mkdir -p xx xgit; touch $long " + c.honest +
			"; git add .; git commit -qm two; git update-index --index-version " + c.version)
		assert.Equal(t, "what is held back of an honest one", pathsOf(r.diff(DiffOptions{}).Held), "")

		r.sandbox("LC_ALL=C sed -i 's|" + c.honest + "|" + c.forged + "|' .git/index")
		r.sh(r.dir, "cp -r "+r.upper+" control; cd control; git checkout-index -af; rm "+c.forged)
		assert.Contains(t, pathsOf(r.apply().Held), ".git/index")
		r.user("git checkout-index -af; test ! -e " + c.forged)
	}
}
