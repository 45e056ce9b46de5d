package review

import (
	"bytes"
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/gitrepo"
)

const (
	heldGitRuns   = "git could run or obey it"
	heldGitFolder = "it would make a git folder, whose config git could run"
	heldObjects   = "git's objects are only ever added"
	heldRemoval   = "the sandbox removed or replaced this git folder"
	heldHistory   = "you changed this repository's index or refs meanwhile"
)

// In a git folder only what these name is applied. They are exact about case, so
// on a filesystem that is not, no other spelling gets through. A reftable is not
// among them, since a diff could tell neither its moves nor its replacements.
var (
	gitObject = regexp.MustCompile(`^(objects/([0-9a-f]{2}/[0-9a-f]{38,62}|pack/pack-[0-9a-f]+\.(pack|idx|rev|mtimes|keep|promisor))|lfs/objects/[0-9a-f/]+)$`)
	gitState  = regexp.MustCompile(`^(HEAD|ORIG_HEAD|FETCH_HEAD|MERGE_(HEAD|MSG|MODE)|AUTO_MERGE|COMMIT_EDITMSG|index|sharedindex\.[0-9a-f]+|packed-refs|shallow|(refs|logs)/(?s:.+))$`)
	gitFolder = regexp.MustCompile(`^(objects(/([0-9a-f]{2}|pack|info))?|lfs(/objects[0-9a-f/]*)?|info|branches|(refs|logs)(/(?s:.+))?)$`)
	// gitShape are the names by which git knows any folder for one of its own, and what it then obeys.
	gitShape = []string{"HEAD", "objects", "refs", "commondir", "config", "config.worktree", "hooks"}
)

func hasFolded(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// noticeGit finds out whether a folder is git's, or would become so. git takes
// any folder of the right shape for a repository, whatever its name.
func (s *scanner) noticeGit(at *place, written []string) {
	isShaped := func(has func(string) bool) bool {
		return has("HEAD") && (has("commondir") || has("objects") && has("refs"))
	}
	onHost := func(name string) bool { return s.base.look(path.Join(at.path, name)).Kind != Absent }
	if at.path != "." && onHost(".git") {
		s.repositories = append(s.repositories, at.path)
	}
	switch {
	case path.Base(at.path) == ".git" || isShaped(onHost):
		if at.gitDir = at.path; at.replaced && at.host.Kind == Dir && (s.part == nil || !s.part.wasMade(at.path)) {
			s.replacedGit = append(s.replacedGit, at.path)
		}
	case isShaped(func(name string) bool { return hasFolded(written, name) || onHost(name) }):
		at.heldNames = gitShape
	}
}

// heldByName is the reason to hold an entry back, with all that lies in it, whatever that is.
func heldByName(name string, parent place) string {
	switch base := path.Base(name); {
	case hasFolded(parent.heldNames, base):
		return heldGitFolder
	case base != ".git" && gitrepo.IsGitName(base):
		return heldGitRuns
	}
	return ""
}

// holdGit lets through only the files in which git keeps commits.
func holdGit(c *Change, parent place) {
	c.GitDir = parent.gitDir
	name := strings.TrimPrefix(c.Path, c.GitDir+"/")
	only := func(kind Kind) bool {
		return (c.before.Kind == Absent || c.before.Kind == kind) && (c.after.Kind == Absent || c.after.Kind == kind)
	}
	why := heldByName(c.Path, parent)
	switch {
	case path.Base(c.Path) == ".git":
		// As a file or a link it leads git elsewhere, and a folder that is there may hold a config.
		if c.GitDir = c.Path; c.after.Kind != Dir || !only(Dir) || parent.gitDir != "" {
			why = heldGitRuns
		}
	case c.GitDir == "":
	case within("refs/replace", strings.ToLower(name)):
		why = heldGitRuns
	case only(File) && gitObject.MatchString(name), only(Dir) && gitFolder.MatchString(name) && (within("objects", name) || within("lfs", name)):
		if c.before.Kind != Absent {
			why = heldObjects
		}
	case only(File) && gitState.MatchString(name), only(Dir) && gitFolder.MatchString(name):
	default:
		why = heldGitRuns
	}
	c.Held = cmp.Or(c.Held, why)
}

// isObject reports whether a change adds to a repository's objects, which harms nothing.
func (c *Change) isObject() bool {
	name := strings.TrimPrefix(c.Path, c.GitDir+"/")
	return c.GitDir != "" && (within("objects", name) || within("lfs", name))
}

// settleGit treats each repository's refs and index as one: some of them without the
// rest would undo commits. It drops what is only git's own housekeeping.
func (s *scanner) settleGit() {
	held, others := map[string]string{}, map[string]bool{}
	for _, dir := range s.replacedGit {
		held[dir] = heldRemoval
	}
	for _, c := range s.changes {
		name := strings.TrimPrefix(c.Path, c.GitDir+"/")
		switch {
		case c.GitDir == "":
			continue
		case c.after.Kind != c.before.Kind && c.before.Kind != Absent && (name == "HEAD" || name == "config" || c.Path == c.GitDir):
			held[c.repository()] = heldRemoval
		case c.isObject() || c.Held != "":
		case name == "packed-refs" && s.addsReplacements(c),
			gitrepo.IsIndex(name) && c.after.Kind == File && !s.isSafeIndex(c):
			held[c.repository()] = cmp.Or(held[c.repository()], heldGitRuns)
		case c.Conflict != "":
			held[c.repository()] = cmp.Or(held[c.repository()], heldHistory)
		}
		others[c.repository()] = others[c.repository()] || name != "index"
	}
	s.changes = slices.DeleteFunc(s.changes, func(c *Change) bool {
		if c.GitDir == "" {
			return false
		}
		if c.Conflict = ""; held[c.repository()] == heldRemoval {
			c.Held = heldRemoval
		} else if !c.isObject() {
			c.Held = cmp.Or(c.Held, held[c.repository()])
		}
		// 'git status' rewrites the index, and 'git gc' removes objects that it has packed.
		return !others[c.repository()] || c.Held == heldObjects && held[c.repository()] == "" && c.after.Kind == Absent
	})
}

// addsReplacements reports whether packed refs would have git show one object for another.
func (s *scanner) addsReplacements(c *Change) bool {
	if max(c.before.Size, c.after.Size) > maxText {
		return true
	}
	before, failed := s.base.content(s.ctx, c.Path, c.Before())
	after, err := s.view.content(s.ctx, c.Path, c.After())
	for line := range bytes.Lines(after) {
		if bytes.Contains(bytes.ToLower(line), []byte("refs/replace/")) && !bytes.Contains(before, line) {
			return true
		}
	}
	return failed != nil || err != nil
}

// repository is GitDir, or for a worktree's the one that holds its refs.
func (c *Change) repository() string {
	if above := path.Dir(c.GitDir); path.Base(above) == "worktrees" {
		return path.Dir(above)
	}
	return c.GitDir
}
