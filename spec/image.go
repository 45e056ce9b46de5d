package spec

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// maxLinks is the kernel's own limit on the links in one path.
const maxLinks = 40

// imageView is the part of the image that no mount hides. Only that is
// read-only for certain.
type imageView struct {
	host   Host
	mounts []specs.Mount
}

// follow resolves a path without entering any mount. The trail holds every
// place that decides where the path leads, its end included.
func (i imageView) follow(name string) (end string, mode fs.FileMode, trail []string, ok bool) {
	end, mode = "/", fs.ModeDir
	for todo, links := strings.Split(name, "/"), 0; len(todo) > 0; {
		next := path.Join(end, todo[0])
		todo, trail = todo[1:], append(trail, next)
		if !mode.IsDir() || slices.ContainsFunc(i.mounts, func(m specs.Mount) bool { return m.Destination == next }) {
			return "", 0, trail, false
		}
		if next == end {
			continue
		}
		nextMode, target, err := i.host.LstatInImage(next)
		switch {
		case err != nil || links == maxLinks:
			return "", 0, append(trail, path.Join(next, path.Join(todo...))), false
		case nextMode&fs.ModeSymlink == 0:
			end, mode = next, nextMode
			continue
		case path.IsAbs(target):
			end = "/"
		}
		todo = append(strings.Split(target, "/"), todo...)
		links++
	}
	return end, mode, trail, true
}

func (i imageView) has(name string) bool {
	_, _, _, ok := i.follow(name)
	return ok
}

// lookPath finds a program as runsc would. It returns the path by which it was
// found, and the file to which that leads.
func (i imageView) lookPath(name, cwd, search string) (found, file string, ok bool) {
	var candidates []string
	switch {
	case path.IsAbs(name):
		candidates = []string{name}
	case strings.Contains(name, "/"):
		candidates = []string{path.Join(cwd, name)}
	default:
		for _, dir := range folderList(search) {
			candidates = append(candidates, path.Join(dir, name))
		}
	}
	for _, candidate := range candidates {
		if file, mode, _, ok := i.follow(candidate); ok && mode.IsRegular() && mode&0o111 != 0 {
			return candidate, file, true
		}
	}
	return "", "", false
}

// folderList returns the absolute entries of a list such as PATH.
func folderList(list string) []string {
	return slices.DeleteFunc(strings.Split(list, ":"), func(dir string) bool { return !path.IsAbs(dir) })
}

// image is the whole image, whatever is mounted over it.
func (h *hardening) image() imageView { return imageView{host: h.Host} }

// askedEnv reads the environment that the image and the caller gave.
func (h *hardening) askedEnv(name string) string { return environment(h.in.Process.Env).get(name) }

func (h *hardening) askedPath() string { return cmp.Or(h.askedEnv("PATH"), defaultPath) }
