package spec

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
)

const (
	// maxLinks is the kernel's own limit on the links in one path.
	maxLinks = 40
	// maxNames bounds the names in a path and in the links on its way. The image
	// chooses them, and the shim follows them under no limit of the sandbox's.
	maxNames = 128
)

var errTangled = fmt.Errorf("the path and its links hold more than %d names", maxNames)

// namesLeft is what one path may still spend of maxNames.
type namesLeft int

func (n *namesLeft) spend(name string) error {
	if *n -= namesLeft(strings.Count(name, "/") + 1); *n < 0 {
		return errTangled
	}
	return nil
}

// imageView is the part of the image that no mount hides. Only that is
// read-only for certain.
type imageView struct {
	host   Host
	mounts []specs.Mount
}

// follow resolves a path without entering any mount. The trail holds every
// place that decides where the path leads, its end included.
func (i imageView) follow(name string) (end string, mode fs.FileMode, trail []string, err error) {
	end, mode = "/", fs.ModeDir
	left := namesLeft(maxNames)
	if err := left.spend(name); err != nil {
		return "", 0, nil, err
	}
	for todo, links := strings.Split(name, "/"), 0; len(todo) > 0; {
		next := path.Join(end, todo[0])
		todo, trail = todo[1:], append(trail, next)
		if !mode.IsDir() || slices.ContainsFunc(i.mounts, func(m specs.Mount) bool { return m.Destination == next }) {
			return "", 0, trail, fs.ErrNotExist
		}
		if next == end {
			continue
		}
		nextMode, target, err := i.host.LstatInImage(next)
		switch {
		case err != nil || links == maxLinks:
			return "", 0, append(trail, path.Join(next, path.Join(todo...))), fs.ErrNotExist
		case nextMode&fs.ModeSymlink == 0:
			end, mode = next, nextMode
			continue
		case path.IsAbs(target):
			end = "/"
		}
		if err := left.spend(target); err != nil {
			return "", 0, nil, err
		}
		todo = append(strings.Split(target, "/"), todo...)
		links++
	}
	return end, mode, trail, nil
}

func (i imageView) has(name string) bool {
	_, _, _, err := i.follow(name)
	return err == nil
}

// lookPath finds a program as runsc would. It returns the path by which it was
// found, and the file to which that leads.
func (i imageView) lookPath(name, cwd, search string) (found, file string, ok bool) {
	for _, candidate := range candidates(name, cwd, search) {
		if file, mode, _, err := i.follow(candidate); err == nil && mode.IsRegular() && mode&0o111 != 0 {
			return candidate, file, true
		}
	}
	return "", "", false
}

// candidates are the places where a program is looked for, in order.
func candidates(name, cwd, search string) (places []string) {
	switch {
	case path.IsAbs(name):
		return []string{name}
	case strings.Contains(name, "/"):
		return []string{path.Join(cwd, name)}
	}
	for _, dir := range folderList(search) {
		places = append(places, path.Join(dir, name))
	}
	return places
}

// maxSearched bounds the entries of one list that are looked at.
const maxSearched = 128

// folderList returns the first absolute entries of a list such as PATH.
func folderList(list string) []string {
	dirs := slices.DeleteFunc(strings.Split(list, ":"), func(dir string) bool { return !path.IsAbs(dir) })
	return dirs[:min(len(dirs), maxSearched)]
}

// image is the whole image, whatever is mounted over it.
func (h *hardening) image() imageView { return imageView{host: h.Host} }

// askedEnv reads the environment that the image and the caller gave.
func (h *hardening) askedEnv(name string) string { return environment(h.in.Process.Env).get(name) }

func (h *hardening) askedPath() string { return cmp.Or(h.askedEnv("PATH"), defaultPath) }

func (h *hardening) askedDir() string { return path.Join("/", h.in.Process.Cwd) }
