package savedtree

import (
	"cmp"
	"errors"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Folder is one that a save covers.
type Folder struct {
	// Path is its place in the View.
	Path string
	// Upper, if any, leads to the root of an overlay's upper layer, whose
	// attributes begin with Marks. Only what is named there is then saved.
	Upper, Marks string
}

// Plan writes what Save is to look at, as a stream in which kindGone stands for
// any name that is saved whole. Where it cannot tell what has changed, that is everything.
func Plan(w io.Writer, folders []Folder) error {
	p := planner{encoder: newEncoder(w)}
	for _, top := range folders {
		p.marks = top.Marks
		fd, err := top.openUpper()
		if err == nil && canRead(top.Marks) {
			err = p.changes(folder{fd, top.Path}, top.Path, 0)
		} else {
			p.entry(entry{kind: kindFolder, name: top.Path})
			p.end()
			err = nil
		}
		if _ = unix.Close(fd); err != nil {
			return err
		}
	}
	p.end()
	return p.out.Flush()
}

// openUpper follows no link below Upper: the workload can put one in the place of a folder that it has moved.
func (f Folder) openUpper() (int, error) {
	parent, err := View{Root: f.Upper}.parentOf(f.Path, nil)
	if err != nil {
		return -1, err
	}
	defer parent.close()
	return unix.Openat(parent.fd, lastName(f.Path), readFlags|unix.O_DIRECTORY, 0)
}

// canRead is false where the kernel would pretend that there are no marks.
func canRead(marks string) bool {
	var sets [2]unix.CapUserData
	return marks == UserMarks ||
		unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) == nil && sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0
}

// The Marks of an overlay that root mounted, and of one in a user namespace.
const (
	TrustedMarks = "trusted.overlay."
	UserMarks    = "user.overlay."
)

type planner struct {
	*encoder
	marks string
}

func (p planner) changes(upper folder, name string, depth int) error {
	p.entry(entry{kind: kindChanges, name: name})
	defer p.end()
	return upper.each(func(child fs.DirEntry) error {
		if child.IsDir() && depth+1 < MaxDepth {
			if fd, err := unix.Openat(upper.fd, child.Name(), readFlags|unix.O_DIRECTORY, 0); err == nil {
				dir := folder{fd, upper.join(child.Name())}
				defer dir.close()
				// One that was replaced or renamed shows nothing of the image's at its place.
				if p.lacks(dir, "opaque") && p.lacks(dir, "redirect") {
					return cmp.Or(p.changes(dir, child.Name(), depth+1), p.err)
				}
			}
		}
		p.entry(entry{kind: kindGone, name: child.Name()})
		return p.err
	})
}

func (p planner) lacks(dir folder, mark string) bool {
	_, err := unix.Fgetxattr(dir.fd, p.marks+mark, nil)
	return errors.Is(err, unix.ENODATA)
}
