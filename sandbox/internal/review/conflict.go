package review

import (
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/aside"
)

// What the user has done at a path.
const (
	youChanged = "you changed it meanwhile"
	youRemoved = "you removed it meanwhile"
	youMoved   = "you replaced its folder meanwhile"
)

// isRecent reports whether a ctime lies after the start. One with no fraction
// may come from a filesystem that counts in steps of up to two seconds.
func (p *part) isRecent(changed int64) bool {
	if changed%int64(time.Second) == 0 {
		changed += 2 * int64(time.Second)
	}
	return changed > p.started
}

// isUntouched reports whether the sandbox has left an entry as it found it, or as it was last settled.
func (p *part) isUntouched(c *Change, at place) bool {
	if settled, found := p.Settled[c.Path]; found {
		return settled == c.After()
	}
	// A folder is copied up for what is written in it, and the user may change its mode later.
	return at.note != nil && c.after.Kind == Dir && c.after.Mode == at.note.Mode&carriedBits
}

// wasMade reports whether an apply made the host's folder.
func (p *part) wasMade(name string) bool { return p.Settled[name].Kind == Dir && p.Made[name] }

// isMountPoint reports whether gVisor made an entry, and not the workload.
func (p *part) isMountPoint(c *Change) bool {
	if c.before.Kind != Absent || !slices.Contains(p.Covered, Path(c.Path)) {
		return false
	}
	names, _ := p.upper.names(c.Path)
	return len(names) == 0 && c.after.Size == 0
}

// judgeFolder returns the note on a folder of the host, and a conflict if
// another has taken its place: the files in that may be of any age.
func (p *part) judgeFolder(name string, host entry) (*aside.Note, string) {
	note, noted := aside.ReadNote(p.overlay, name)
	first := &note
	if !noted {
		note, first = aside.Note{Inode: host.Inode, Changed: host.Changed, Modified: host.modified}, nil
	}
	if written, found := p.Written[name]; found && written.Inode == host.Inode {
		return first, ""
	}
	// A new name in a folder sets both of its times, and a move only the one.
	if note.Inode != host.Inode || name != "." && p.isRecent(note.Changed) && note.Changed != note.Modified {
		return first, youMoved
	}
	return first, ""
}

// judge says what the user has done at a change's path since the start, if anything.
func (p *part) judge(c *Change, parent, at place) string {
	written, wasWritten := p.Written[c.Path]
	switch host := c.before; {
	case host.Kind == Dir: // its times tell of what lies in it, which is judged too
		settled := p.Settled[c.Path]
		if wasWritten && written.Inode != host.Inode || settled.Kind == Dir && settled.Mode != host.Mode ||
			!wasWritten && at.note != nil && at.note.Mode&carriedBits != host.Mode {
			return youChanged
		}
		if !wasWritten && parent.note != nil && !hasName(parent.note, c.Path) {
			return youChanged
		}
		return at.conflict
	case wasWritten && written == host.stamp, host.Kind == File && p.Shared[c.Path] == host.Version:
		return ""
	case isIndex(c.Path, c.GitDir != "") && isSameStaged(p.Staged[c.Path], stagedIn(p.host, c.Path)):
		return ""
	case host.Kind != Absent:
		if wasWritten || p.isRecent(host.Changed) {
			return youChanged
		}
		return ""
	case wasWritten:
		return youRemoved
	}
	return p.judgeNew(c, parent)
}

func hasName(note *aside.Note, name string) bool {
	_, found := slices.BinarySearch(note.Names, path.Base(name))
	return found
}

// judgeNew tells an entry that the sandbox made from one that the user has removed.
func (p *part) judgeNew(c *Change, parent place) string {
	if parent.host.Kind != Dir || !p.isRecent(parent.host.Changed) {
		return "" // nothing has left that folder
	}
	if parent.note != nil && hasName(parent.note, c.Path) || p.listing().Has(c.Path) {
		return youRemoved
	}
	if parent.note != nil && !p.isRecent(parent.note.Changed) || p.listing().HasAllOf(parent.path) {
		return ""
	}
	if p.wasCopiedUp(c.Path) { // the user was quicker than both
		return youRemoved
	}
	return ""
}

// wasCopiedUp reports whether the overlay took an entry from the host. It marks none whose
// original had no name left, but such a copy was last read before it was born.
func (p *part) wasCopiedUp(name string) bool {
	if _, isMarked := p.upper.attribute(name, "user.overlay.origin"); isMarked {
		return true
	}
	file, err := aside.Open(p.upper.root, name, unix.O_PATH)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	var stat unix.Statx_t
	err = unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_ATIME|unix.STATX_BTIME, &stat)
	return err == nil && time.Unix(stat.Atime.Sec, int64(stat.Atime.Nsec)).Before(time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)))
}
