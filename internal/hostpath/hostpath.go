// Package hostpath leads to a place on the host through no link that a sandbox
// could have put there. [Rule] says which those are.
package hostpath

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/userns"
)

// maxLinks is the kernel's own limit on the links in one path.
const maxLinks = 40

// Pinned is a path whose folder is held open, so that no link that appears
// later can lead it elsewhere.
type Pinned struct {
	// Path is for system calls. Its last name may still be a link, or be missing.
	Path string

	fd int
	// shown is the folder as it was given.
	shown string
}

// Pin opens all of a path but its last name. Close must follow.
func Pin(given string) (*Pinned, error) {
	dir, name := filepath.Split(given)
	fd, err := open(dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	p := &Pinned{fd: fd, shown: dir}
	p.Path = p.folder() + "/" + cmp.Or(name, ".")
	return p, nil
}

// PinDestination is Pin, but a last name that is a link is judged and followed
// too, and "new/" may name a folder yet to be made. Path keeps that slash, with
// which a system call would follow a link.
func PinDestination(given string) (*Pinned, error) {
	if _, mode, _ := lstat(given); mode&fs.ModeSymlink != 0 {
		resolved, err := Resolve(given)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", given, err)
		}
		given = resolved
	}
	p, err := Pin(given)
	if errors.Is(err, fs.ErrNotExist) && strings.HasSuffix(given, "/") {
		if p, err = Pin(strings.TrimRight(given, "/")); err == nil {
			p.Path += "/"
		}
	}
	return p, err
}

// Resolve returns a file's absolute path, with no link in it.
func Resolve(given string) (string, error) {
	fd, err := open(given)
	if err != nil {
		return "", err
	}
	defer func() { _ = unix.Close(fd) }()
	return os.Readlink(OfDescriptor(uintptr(fd)))
}

// OfDescriptor names an open file for calls that take only paths.
func OfDescriptor(fd uintptr) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }

// LinkError is a link that [Rule] does not trust, or that cannot be followed by its text.
type LinkError struct {
	Name, Target string
	// Misleads is set for a link of /proc that does not lead where its text does.
	Misleads bool
}

func (e *LinkError) Error() string {
	if e.Misleads {
		return fmt.Sprintf("%s is a link of /proc, and does not lead to the %s that is seen from here", e.Name, e.Target)
	}
	return fmt.Sprintf("%s is a link to %s, and a sandbox could have made it", e.Name, e.Target)
}

func (p *Pinned) folder() string { return OfDescriptor(uintptr(p.fd)) }

// Explain is an error's text, with the path as it was given.
func (p *Pinned) Explain(err error) string {
	return strings.NewReplacer(p.folder()+"/", p.shown, p.folder(), filepath.Clean(p.shown)).Replace(err.Error())
}

// Close lets go of the folder.
func (p *Pinned) Close() { _ = unix.Close(p.fd) }

// open walks a path one name at a time.
func open(path string) (int, error) {
	const flags = unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC
	at, err := unix.Open(".", flags, 0)
	if filepath.IsAbs(path) && err != nil { // the working folder does not matter
		at, err = unix.Open("/", flags, 0)
	}
	if err != nil {
		return -1, os.NewSyscallError("open the working folder", err)
	}
	for todo, links := names(path), 0; len(todo) > 0; {
		name := todo[0]
		// Only with O_DIRECTORY does an idle automount wake.
		next, err := unix.Openat(at, name, flags|unix.O_DIRECTORY, 0)
		if errors.Is(err, unix.ENOTDIR) {
			next, err = unix.Openat(at, name, flags, 0)
		}
		var stat unix.Stat_t
		if todo = todo[1:]; err == nil {
			err = unix.Fstat(next, &stat)
		}
		isLink := stat.Mode&unix.S_IFMT == unix.S_IFLNK
		var target string
		if isLink {
			target, err = readLink(next)
		}
		switch {
		case err != nil:
		case !isLink:
			at, next = next, at
		case misleads(at, name, target):
			err = &LinkError{Name: name, Target: target, Misleads: true}
		case !isTrusted(at, name, target):
			err = &LinkError{Name: name, Target: target}
		case links == maxLinks:
			err = unix.ELOOP
		default:
			todo, links = append(names(target), todo...), links+1
		}
		if _ = unix.Close(next); err != nil {
			_ = unix.Close(at)
			return -1, err
		}
	}
	return at, nil
}

// isTrusted applies the rule to a link in the open folder dir.
func isTrusted(dir int, name, target string) bool {
	path, err := os.Readlink(OfDescriptor(uintptr(dir)))
	if err != nil || !filepath.IsAbs(path) || !(Rule{userns.Rootless(), lstat}).TrustsLinksIn(path) {
		return false
	}
	now, _ := os.Readlink(filepath.Join(path, name))
	return now == target
}

func readLink(fd int) (string, error) {
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(fd, "", target)
	return string(target[:max(n, 0)]), err
}

// names begins with "/" for an absolute path. A final slash becomes ".", which
// only a folder has.
func names(path string) []string {
	all := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if strings.HasSuffix(path, "/") {
		all = append(all, ".")
	}
	if filepath.IsAbs(path) {
		return append([]string{"/"}, all...)
	}
	return all
}
