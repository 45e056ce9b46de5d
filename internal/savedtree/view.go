package savedtree

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// View is the filesystem that is saved or restored.
type View struct {
	// Root is the folder from which all paths count.
	Root string
	// Mounts holds each mount point, with true for scratch. A save enters none
	// but those of its plan, and a restore writes only to scratch.
	Mounts map[string]bool
}

// ViewOf is the view of a process with that /proc/self/mountinfo.
func ViewOf(mountinfo string, scratch []string) View {
	view := View{Root: "/", Mounts: map[string]bool{}}
	for line := range strings.Lines(mountinfo) {
		if fields := strings.Split(line, " "); len(fields) > 4 {
			view.Mounts[unescape(fields[4])] = false
		}
	}
	for _, dir := range scratch {
		if view.isMount(dir) {
			view.Mounts[dir] = true
		}
	}
	return view
}

func unescape(field string) string {
	parts := strings.Split(field, `\`)
	for i, part := range parts[1:] {
		parts[i+1] = `\` + part
		if code, err := strconv.ParseUint(part[:min(3, len(part))], 8, 8); err == nil && len(part) >= 3 {
			parts[i+1] = string([]byte{byte(code)}) + part[3:]
		}
	}
	return strings.Join(parts, "")
}

func (v View) isMount(place string) bool {
	_, is := v.Mounts[place]
	return is
}

// mountOver returns the deepest mount point at or above place, or else "/".
func (v View) mountOver(place string) string {
	for place != "/" && !v.isMount(place) {
		place = path.Dir(place)
	}
	return place
}

// folder is an open folder. Nothing reaches it, or goes on from it, through a link.
type folder struct {
	fd   int
	path string
}

const readFlags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC

// parentOf opens the folder in which place lies, for use with its last name.
// missing, unless nil, is asked to make each folder that is not there.
func (v View) parentOf(place string, missing func(folder, string) error) (folder, error) {
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
	fd, err := unix.Open(v.Root, flags, 0)
	dir := folder{fd, "/"}
	for name := range strings.FieldsFuncSeq(path.Dir(place), func(r rune) bool { return r == '/' }) {
		if err != nil {
			break
		}
		fd, err = unix.Openat(dir.fd, name, flags|unix.O_NOFOLLOW, 0)
		if errors.Is(err, unix.ENOENT) && missing != nil && missing(dir, name) == nil {
			fd, err = unix.Openat(dir.fd, name, flags|unix.O_NOFOLLOW, 0)
		}
		dir.close()
		dir = folder{fd, dir.join(name)}
	}
	return dir, err
}

// lastName is that of place in its parentOf.
func lastName(place string) string { return cmp.Or(strings.TrimPrefix(path.Base(place), "/"), ".") }

func (f folder) join(name string) string {
	if name == "." {
		return f.path
	}
	return strings.TrimSuffix(f.path, "/") + "/" + name
}

func (f folder) close() { _ = unix.Close(f.fd) }

func (f folder) stat(name string) (stat unix.Stat_t, err error) {
	err = unix.Fstatat(f.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

// each calls visit for every entry, and holds only a few at a time.
func (f folder) each(visit func(fs.DirEntry) error) error {
	fd, err := unix.FcntlInt(uintptr(f.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), f.path)
	defer func() { _ = file.Close() }()
	for {
		entries, err := file.ReadDir(256)
		for _, entry := range entries {
			if err := visit(entry); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// at names the place of an error that has none yet.
func at(place string, err error) error {
	if _, placed := errors.AsType[*fs.PathError](err); placed || err == nil {
		return err
	}
	const shown = 100
	if len(place) > 2*shown {
		place = place[:shown] + "..." + place[len(place)-shown:]
	}
	return &fs.PathError{Op: "at", Path: place, Err: err}
}
