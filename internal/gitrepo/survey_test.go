package gitrepo

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

// tree makes files. A content that begins with "-> " makes a link, and $ stands for the top folder.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	assert.NoError(t, err)
	for name, content := range files {
		path, content := filepath.Join(top, name), strings.ReplaceAll(content, "$", top)
		assert.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			assert.NoError(t, os.Symlink(target, path))
		} else {
			assert.NoError(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	return top
}

func TestSurvey(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		files          files
		readOnly, free string
	}{
		"no repository":      {files{"w/file": ""}, "", "w/.git w/.git/config w/HEAD"},
		"absent names":       {files{"w/.git/HEAD": ""}, "w/.git/hooks w/.git/config w/.git/config.lock w/.git/commondir w/.git/rebase-apply/apply-opt w/HEAD", "w/.git/index w/.git"},
		"bare":               {files{"w/HEAD": "", "w/refs/a": ""}, "w/hooks w/config", "w/HEAD"},
		"bare, no HEAD":      {files{"w/a/r.git/config": "[core]\nbare=true", "w/app/config": "[core]\nname=x"}, "w/a/r.git/hooks", "w/app/hooks w/app/config"},
		"bare, a .git in it": {files{"w/r.git/config": "[core]\nbare=true", "w/r.git/.git/x": ""}, "w/r.git/hooks w/r.git/config", ""},
		"above":              {files{".git/config": "[core]\nhooksPath=w/hooks"}, "w/hooks", ""},
		"nested":             {files{"w/a/b/.git/HEAD": ""}, "w/a/b/.git/hooks", ""},
		"linked .git":        {files{"w/.git": "-> store", "w/store/HEAD": ""}, "w/.git w/store/config", "w/store"},
		".git file":          {files{"w/.git": "gitdir: store\r\n"}, "w/.git w/store/config", "w/store"},
		"linked hooks":       {files{"w/.git/hooks": "-> ../h", "w/h/pre-commit": "-> ../hop", "w/hop": "-> run"}, "w/.git/hooks w/h w/hop w/run", ""},
		"husky":              {files{"w/.git/config": "[core]\nhooksPath=.husky/_"}, "w/.husky", ""},
		"hooks on top":       {files{"w/.git/config": "[core]\nhooksPath=."}, "w/pre-commit", "w"},
		"hooks at home":      {files{"w/.git/config": "[core]\nhooksPath=~/w/h"}, "w/h", ""},
		"includes": {
			files{"w/.git/config": "[includeIf \"onbranch:x]\"]\npath=../a", "w/a": "[include]\npath=a\npath=sub/b", "w/sub/b": "[core]\nhookspath=h"},
			"w/a w/sub/b w/h", "w/sub",
		},
		"a filter's script": {files{"w/.git/config": "[filter \"x\"]\nclean=sh bin/f %f src/", "w/bin/f": "", "w/src/a": ""}, "w/bin/f", "w/src"},
		"deeply nested":     {files{"w/a/b/c/d/e/.git/HEAD": ""}, "w/a/b/c/d/e/.git/hooks", ""},
		"a script on top":   {files{"w/.git/config": "[filter \"x\"]\nclean=python3 clean.py -q", "w/clean.py": ""}, "w/clean.py", "w/python3 w/-q"},
		"a missing program": {files{"w/.git/config": "[core]\nfsmonitor=bin/watch out/log"}, "w/bin/watch", "w/out/log"},
		"aliases and tools": {
			files{"w/.git/config": "[alias]\na=!sh bin/a TODO\nb=add bin/b\n[pager]\nlog=bin/p\n[mergetool \"m\"]\npath=bin/m", "w/bin/a": "", "w/bin/b": "", "w/TODO": ""},
			"w/bin/a w/bin/p w/bin/m", "w/bin/b w/TODO",
		},
		"an alias's script on top": {
			files{"w/.git/config": "[alias]\na=!sh -e a.sh TODO\nb=!ls TODO && /usr/bin/python3.11 b.py", "w/a.sh": "", "w/b.py": "", "w/TODO": ""},
			"w/a.sh w/b.py", "w/TODO",
		},
		"a deep submodule": {
			files{"w/.git/modules/a/b/HEAD": "", "w/.git/modules/a/b/refs/x": "", "w/.git/modules/a/b/config": "[core]\nworktree=../../../../x/y/z", "w/x/y/z/.git": "gitdir: $/w/.git/modules/a/b"},
			"w/.git/modules w/.git/modules/a/b/hooks w/x/y/z/.git", "w/.git/modules/a/b",
		},
		"a loop of links": {files{"w/.git/hooks": "-> hooks"}, "w/.git/hooks", ""},
	} {
		t.Run(name, func(t *testing.T) {
			top := tree(t, c.files)
			places, err := Survey(Local{}, top+"/w")
			assert.NoError(t, err)
			for want, paths := range map[bool]string{true: c.readOnly, false: c.free} {
				for path := range strings.FieldsSeq(paths) {
					assert.Equal(t, path+" is read-only", slices.Contains(places, Place{top + "/" + path, ReadOnly}), want)
				}
			}
		})
	}
}

func TestCrowdedFolderDoesNotUseUpTheSearch(t *testing.T) {
	files := map[string]string{"packages/a/b/.git/HEAD": ""}
	for i := range nestedNames {
		files["node_modules/"+strconv.Itoa(i)] = ""
	}
	top := tree(t, files)
	places, err := Survey(Local{}, top)
	assert.NoError(t, err)
	assert.Equal(t, "the repository is found", slices.Contains(places, Place{top + "/packages/a/b/.git", Store}), true)
}

func TestConfigTooLargeToReadIsAnError(t *testing.T) {
	top := tree(t, map[string]string{".git/config": strings.Repeat("#\n", 1<<20)})
	if _, err := Survey(Local{}, top); err == nil {
		t.Error("the config was passed over")
	}
}

func TestWorktreeMustBeNamedByItsRepository(t *testing.T) {
	const file = "gitdir: $/main/.git/worktrees/real\n"
	top := tree(t, map[string]string{
		"main/.git/HEAD": "", "main/.git/refs/a": "", "real/.git": file, "forged/.git": file,
		"main/.git/worktrees/real/commondir": "../..\n", "main/.git/worktrees/real/gitdir": "$/real/.git\n",
		"own/.git": "gitdir: admin", "own/admin/gitdir": "$/own/.git", "own/admin/commondir": "$/main/.git",
	})
	for folder, want := range map[string]bool{"real": true, "forged": false, "own": false, "main": false} {
		w, ok := WorktreeAt(Local{}, top+"/"+folder)
		assert.Equal(t, folder+" is a worktree", ok && w.Common == top+"/main/.git", want)
	}
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	got := parseConfig([]byte("\xef\xbb\xbf[Core] HooksPath = \"a #b\" c ; note\r\n# path = no\r\n\tbare\r\n[include.x]\r\n path=one\\\r\ntwo\\\\"))
	if want := []setting{{"core", "hookspath", "a #b c"}, {"include", "path", `onetwo\`}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
