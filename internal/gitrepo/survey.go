// Package gitrepo finds the files from which git on the host would take a
// program to run. It only reads: git itself is never asked, since an earlier
// sandbox may have written all of the repository.
package gitrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Kind says what a sandbox may do at a place.
type Kind int

// The kinds of place.
const (
	// ReadOnly holds for all below it too, and whether or not the path exists.
	ReadOnly Kind = iota
	// Store is a git folder. It takes writes but no link, through which git would write elsewhere.
	Store
	// Waypoint must stay the folder that it is, since a path leads through it.
	Waypoint
)

// Place is a host path with no link in its folder. The nearest one above a file decides.
type Place struct {
	Path string
	Kind Kind
}

const (
	// nestedNames bounds the search for repositories that no other one names.
	nestedNames = 5000
	// crowded is how many names make a folder wait for the others.
	crowded   = 200
	maxPlaces = 100000
)

// steering are the names in a git folder that hold a command, or lead to one.
// Git renames a lock file over the file itself. A commit reads and rewrites any path
// that MERGE_RR names, and a fetch runs git in each repository of the alternates.
var steering = strings.Fields(`config config.lock config.worktree config.worktree.lock commondir gitdir hooks
	modules worktrees remotes branches rebase-merge sequencer/opts sequencer/opts.lock
	MERGE_RR MERGE_RR.lock objects/info/alternates ` + PatchOptions)

type survey struct {
	files  Files
	folder string
	places []Place
	// seen holds what has been done already, since configs and git folders can name each other.
	seen map[[3]string]bool
	err  error
}

// Survey lists the places of the repositories at, above and below
// folder, and of their submodules and worktrees. Some may lie outside folder.
func Survey(files Files, folder string) ([]Place, error) {
	s := &survey{files: files, folder: folder, seen: map[[3]string]bool{}}
	for dir := folder; dir != "/"; dir = filepath.Dir(dir) {
		s.look(dir)
	}
	s.descend()
	return s.places, s.err
}

// descend searches level by level. A crowded folder, such as node_modules, comes
// after the others, or it would use up the search.
func (s *survey) descend() {
	type listing struct {
		dir   string
		names []string
	}
	top, _ := s.files.ReadDir(s.folder)
	soon, late := []listing{{s.folder, top}}, []listing(nil)
	for left, listed := nestedNames, 0; left > 0 && len(soon)+len(late) > 0; soon = soon[1:] {
		if len(soon) == 0 {
			soon, late = append(soon, late[0]), late[1:]
		}
		at := soon[0]
		slices.Sort(at.names)
		for _, name := range at.names[:min(len(at.names), left)] {
			left--
			dir := filepath.Join(at.dir, name)
			if _, isLink := s.files.Readlink(dir); isLink || name == ".git" {
				continue
			}
			if listed > 2*nestedNames { // its names would never have their turn
				s.look(dir)
				continue
			}
			names, _ := s.files.ReadDir(dir)
			listed += min(len(names), crowded)
			if slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, ".git") || n == "HEAD" || n == "config" }) {
				s.look(dir)
			}
			if len(names) > crowded {
				late = append(late, listing{dir, names[:min(len(names), left)]})
			} else if len(names) > 0 {
				soon = append(soon, listing{dir, names})
			}
		}
	}
}

func (s *survey) first(what ...string) bool {
	var key [3]string
	copy(key[:], what)
	seen := s.seen[key]
	s.seen[key] = true
	return !seen && !s.isOver()
}

func (s *survey) isOver() bool {
	if len(s.seen)+len(s.places) > maxPlaces {
		s.err = fmt.Errorf("its repositories name more than %d files", maxPlaces)
	}
	return s.err != nil
}

// follow resolves a path, and keeps it leading there.
func (s *survey) follow(dir, path string) string {
	if s.isOver() {
		return dir
	}
	resolved, turns := Follow(s.files, dir, path)
	for _, turn := range turns {
		if turn.IsLink {
			s.places = append(s.places, Place{turn.Path, ReadOnly})
		} else {
			s.places = append(s.places, Place{turn.Path, Waypoint})
		}
	}
	return resolved
}

func (s *survey) protect(dir, path string) string {
	resolved := s.follow(dir, path)
	s.places = append(s.places, Place{resolved, ReadOnly})
	return resolved
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// look finds a working folder or a bare repository at dir.
func (s *survey) look(dir string) {
	switch _, err := s.files.ReadFile(filepath.Join(dir, ".git")); {
	case errors.Is(err, syscall.ENOTDIR), errors.Is(err, fs.ErrPermission):
		return
	case !isAbsent(err): // a file, a folder or a link
		s.workingFolder(dir)
	}
	// Whatever .git an earlier sandbox has made in it, git still takes it for a repository.
	if filepath.Base(dir) == ".git" {
		s.workingFolder(filepath.Dir(dir))
	} else if isGitFolder(s.files, dir) || hasGitConfig(s.files, dir) {
		s.gitFolder(dir, dir)
	}
}

// hasGitConfig knows a bare repository whose HEAD an earlier sandbox has moved away, to put it back later.
func hasGitConfig(files Files, dir string) bool {
	config, _ := files.ReadFile(filepath.Join(dir, "config"))
	for _, set := range parseConfig(config) {
		if set.section == "core" && (set.key == "repositoryformatversion" || set.key == "bare") {
			return true
		}
	}
	return false
}

func (s *survey) workingFolder(dir string) {
	if !s.first("working folder", dir) {
		return
	}
	// With .git spoilt, git would take the folder itself for a repository.
	s.places = append(s.places, Place{filepath.Join(dir, "HEAD"), ReadOnly})
	gitDir := s.follow(dir, ".git")
	if target := pointer(s.files, gitDir, "gitdir: "); target != "" {
		s.protect(dir, ".git")
		gitDir = s.follow(dir, target)
	}
	s.gitFolder(gitDir, dir)
}

// gitFolder protects one. Its hooks and commands run in top.
func (s *survey) gitFolder(dir, top string) {
	if !s.first("git folder", dir, top) {
		return
	}
	s.places = append(s.places, Place{dir, Store})
	for _, name := range steering {
		s.protect(dir, name)
	}
	s.hooks(dir, "hooks")
	s.config(s.follow(dir, "config"), dir, dir, top)
	s.config(s.follow(dir, "config.worktree"), dir, dir, top)
	if common := pointer(s.files, filepath.Join(dir, "commondir"), ""); common != "" {
		s.gitFolder(s.follow(dir, common), top)
	}
	s.submodules(filepath.Join(dir, "modules"))
	admins := filepath.Join(dir, "worktrees")
	names, _ := s.files.ReadDir(admins)
	for _, name := range names {
		admin := filepath.Join(admins, name)
		back := pointer(s.files, filepath.Join(admin, "gitdir"), "")
		// One that the sandbox cannot see stays read-only, or git would prune it there.
		if tree, _ := Follow(s.files, admin, filepath.Dir(back)); back != "" && strings.HasPrefix(tree+"/", s.folder+"/") {
			s.workingFolder(tree)
		}
	}
}

// submodules searches, since a submodule's name may have slashes.
func (s *survey) submodules(dir string) {
	if _, isLink := s.files.Readlink(dir); isLink || !s.first("modules", dir) {
		return
	}
	if isGitFolder(s.files, dir) && filepath.Base(dir) != "modules" {
		s.gitFolder(dir, dir)
		return
	}
	names, _ := s.files.ReadDir(dir)
	for _, name := range names {
		s.submodules(filepath.Join(dir, name))
	}
}
