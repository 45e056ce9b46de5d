// Package hostpath leads to a place on the host through no link but root's. A
// sandbox can plant links in a folder that it shares, but never as root.
package hostpath

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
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
	if errors.Is(err, fs.ErrNotExist) && name == "" { // "new/" names a folder yet to be made
		dir, name = filepath.Split(strings.TrimRight(given, "/"))
		name += "/"
		fd, err = open(dir)
	}
	if err != nil {
		return nil, err
	}
	p := &Pinned{fd: fd, shown: dir}
	if name == "" {
		name = "."
	}
	p.Path = p.folder() + "/" + name
	return p, nil
}

func (p *Pinned) folder() string { return fmt.Sprintf("/proc/self/fd/%d", p.fd) }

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
		next, err := unix.Openat(at, name, flags, 0)
		var stat unix.Stat_t
		if todo = todo[1:]; err == nil {
			err = unix.Fstat(next, &stat)
		}
		target := make([]byte, unix.PathMax)
		switch kind := stat.Mode & unix.S_IFMT; {
		case err != nil:
		case kind == unix.S_IFDIR:
			at, next = next, at
		case kind != unix.S_IFLNK:
			err = unix.ENOTDIR
		case stat.Uid != 0:
			err = fmt.Errorf("%s is a link, and a sandbox could have made it", name)
		case links == maxLinks:
			err = unix.ELOOP
		default:
			var n int
			if n, err = unix.Readlinkat(next, "", target); err == nil {
				todo, links = append(names(string(target[:n])), todo...), links+1
			}
		}
		if _ = unix.Close(next); err != nil {
			_ = unix.Close(at)
			return -1, fmt.Errorf("%s: %w", path, err)
		}
	}
	return at, nil
}

// names begins with "/" for an absolute path.
func names(path string) []string {
	all := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if filepath.IsAbs(path) {
		return append([]string{"/"}, all...)
	}
	return all
}
