package gitrepo

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Files is the host's filesystem.
type Files interface {
	Readlink(path string) (target string, isLink bool)
	// ReadFile reads a small regular file, and follows no link in the last name.
	ReadFile(path string) ([]byte, error)
	ReadDir(path string) ([]string, error)
}

// Local is the Files of this process.
type Local struct{}

// Readlink implements Files.
func (Local) Readlink(path string) (string, bool) {
	target, err := os.Readlink(path)
	return target, err == nil
}

// ReadFile implements Files.
func (Local) ReadFile(path string) ([]byte, error) {
	const most = 1 << 20
	if info, err := os.Lstat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > most {
		return nil, fmt.Errorf("%s is not a regular file of at most %d bytes", path, most)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, most))
}

// ReadDir implements Files.
func (Local) ReadDir(path string) ([]string, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	return dir.Readdirnames(0)
}

// maxLinks is the kernel's own limit on the links in one path.
const maxLinks = 40

// Follow resolves path, which need not exist, from the folder dir, which has no
// link in it. turns are the links on the way, and the folders that ".." leaves:
// whoever can replace one of those decides where the path leads.
func Follow(files Files, dir, path string) (resolved string, turns []Turn) {
	if resolved = dir; filepath.IsAbs(path) {
		resolved = "/"
	}
	for todo, links := strings.Split(path, "/"), 0; len(todo) > 0 && links <= maxLinks; {
		name := todo[0]
		next := filepath.Join(resolved, name)
		if todo = todo[1:]; name == ".." {
			turns = append(turns, Turn{Path: resolved})
		}
		target, isLink := files.Readlink(next)
		if !isLink {
			resolved = next
			continue
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		turns, todo, links = append(turns, Turn{next, true}), append(strings.Split(target, "/"), todo...), links+1
	}
	return resolved, turns
}

// Turn is a link, or a folder, on the way of a path.
type Turn struct {
	Path   string
	IsLink bool
}

// pointer reads a file that holds one path after a prefix. It is empty if there is none.
func pointer(files Files, path, prefix string) string {
	content, _ := files.ReadFile(path)
	if target, found := strings.CutPrefix(string(content), prefix); found {
		return strings.TrimRight(target, "\r\n")
	}
	return ""
}

// Worktree is a working folder that 'git worktree add' made.
type Worktree struct {
	// Named is how its .git file names Admin, its own folder in the repository's Common one.
	Named, Admin, Common string
	// Back is how the repository names that .git file.
	Back string
}

// WorktreeAt describes a folder with no link in its path. Any sandbox could have
// written a .git file, so it counts only if the repository names that file in turn.
func WorktreeAt(files Files, folder string) (w Worktree, ok bool) {
	file := filepath.Join(folder, ".git")
	if w.Named = pointer(files, file, "gitdir: "); w.Named == "" {
		return w, false
	}
	w.Admin, _ = Follow(files, folder, w.Named)
	w.Common, _ = Follow(files, w.Admin, pointer(files, filepath.Join(w.Admin, "commondir"), ""))
	w.Back = pointer(files, filepath.Join(w.Admin, "gitdir"), "")
	back, _ := Follow(files, w.Admin, w.Back)
	return w, back == file && filepath.Dir(w.Admin) == filepath.Join(w.Common, "worktrees") && isGitFolder(files, w.Common)
}

func isGitFolder(files Files, dir string) bool {
	_, isLink := files.Readlink(filepath.Join(dir, "HEAD"))
	if _, err := files.ReadFile(filepath.Join(dir, "HEAD")); err != nil && !isLink {
		return false
	}
	_, err := files.ReadDir(filepath.Join(dir, "refs"))
	return err == nil
}
