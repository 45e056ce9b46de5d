package mounts

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// maxDepth bounds the descriptors that a workload's folders can cost the shim.
const maxDepth = 128

// AdoptCopies gives the user what docker cp has put in its folders, under
// whatever owners the archive named. It reports whether there was any. Of a
// named volume, which others may write too, and of the files of the sandbox's
// other users, it takes only what has changed since a time.
func (s *Set) AdoptCopies(since time.Time, users map[uint32]bool) bool {
	d := s.docker
	d.mu.Lock()
	defer d.mu.Unlock()
	a := adoption{uid: d.user.UID, gid: d.user.GID, since: since, mayOwn: func(uid uint32) bool { return users[uid] }}
	for _, f := range d.folders {
		a.walk(f.written, f.view, ".", 0)
	}
	a.mayOwn = func(uint32) bool { return true }
	for _, volume := range d.named {
		var top unix.Stat_t
		if unix.Fstat(int(volume.Fd()), &top) == nil && top.Uid == a.uid {
			a.walk(volume, volume, ".", 0)
		}
	}
	return a.found
}

type adoption struct {
	uid, gid uint32
	since    time.Time
	// mayOwn reports whether a file of this owner can have come otherwise than by a copy.
	mayOwn func(uid uint32) bool
	found  bool
}

// walk lists the folder name in written, and changes its entries in view. The
// workload runs meanwhile, so it goes by descriptor and passes over what vanishes.
func (a *adoption) walk(written, view *os.File, name string, depth int) {
	written, err := openDir(int(written.Fd()), name)
	if err != nil {
		return
	}
	defer func() { _ = written.Close() }()
	if view, err = openDir(int(view.Fd()), name); err != nil {
		return
	}
	defer func() { _ = view.Close() }()
	names, _ := written.Readdirnames(0)
	for _, name := range names {
		var stat unix.Stat_t
		if unix.Fstatat(int(view.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
			continue
		}
		if stat.Uid != a.uid && (!a.mayOwn(stat.Uid) || time.Unix(stat.Ctim.Unix()).After(a.since)) &&
			unix.Fchownat(int(view.Fd()), name, int(a.uid), int(a.gid), unix.AT_SYMLINK_NOFOLLOW) == nil {
			a.found = true
		}
		if stat.Mode&unix.S_IFMT == unix.S_IFDIR && depth < maxDepth {
			a.walk(written, view, name, depth+1)
		}
	}
}
