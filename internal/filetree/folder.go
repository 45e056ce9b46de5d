package filetree

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// folder is an open folder that gains entries. Its methods take single names and
// follow no link: a running sandbox may share it.
type folder struct {
	file *os.File
	fd   int
	stat unix.Stat_t
	// err, if set, is why it is not open, and so why it takes no entry.
	err error
}

func openFolder(at int, name string, flags int) (f folder) {
	if f.fd, f.err = unix.Openat(at, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC|flags, 0); f.err == nil {
		f.file, f.err = os.NewFile(uintptr(f.fd), name), unix.Fstat(f.fd, &f.stat)
	}
	return f
}

func (f folder) child(name string) folder {
	if f.err != nil {
		return folder{err: f.err}
	}
	return openFolder(f.fd, name, unix.O_NOFOLLOW)
}

func (f folder) close() { _ = f.file.Close() } // it may be nil

// addFolder opens a folder, and makes it first if need be. A new one is its
// owner's to write until finish.
func (f folder) addFolder(name string, mode uint32) (child folder, isNew bool) {
	if f.err != nil {
		return folder{err: f.err}, false
	}
	err := unix.Mkdirat(f.fd, name, mode|0o700)
	if child = f.child(name); child.err != nil {
		if err != nil && !errors.Is(err, unix.EEXIST) {
			child.err = err
		}
		return child, false
	}
	// One with entries is not ours, but was moved there meanwhile.
	if isEmpty := child.sweep(); err != nil || !isEmpty {
		return child, false
	}
	child.err = cmp.Or(f.giveAway(child.fd), unix.Fstat(child.fd, &child.stat))
	return child, true
}

// finish gives a new folder its time, and takes the rights that addFolder added.
func (f folder) finish(it entry) error {
	if f.err != nil {
		return f.err
	}
	err := f.setTime(".", it.modified)
	if added := 0o700 &^ it.mode; added != 0 {
		err = cmp.Or(err, unix.Fchmod(f.fd, f.stat.Mode&0o7777&^added))
	}
	return err
}

func (f folder) setTime(name string, modified unix.Timespec) error {
	return unix.UtimesNanoAt(f.fd, name, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, modified}, unix.AT_SYMLINK_NOFOLLOW)
}

// giveAway lets root give what it has made to the folder's owner.
func (f folder) giveAway(fd int) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return unix.Fchownat(fd, "", int(f.stat.Uid), int(f.stat.Gid), unix.AT_EMPTY_PATH)
}

// sweep removes the drafts of copies that were killed, and reports whether the
// folder was empty.
func (f folder) sweep() (wasEmpty bool) {
	for wasEmpty = true; ; wasEmpty = false {
		names, err := f.file.Readdirnames(1024)
		if err != nil {
			return wasEmpty && errors.Is(err, io.EOF)
		}
		for _, name := range names {
			if strings.HasPrefix(name, draftPrefix) {
				f.removeIfAbandoned(name)
			}
		}
	}
}

// removeIfAbandoned relies on a draft being locked before its first byte is written.
func (f folder) removeIfAbandoned(name string) {
	var stat unix.Stat_t
	if unix.Fstatat(f.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Size == 0 {
		return
	}
	fd, err := unix.Openat(f.fd, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	if unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB) == nil {
		_ = unix.Unlinkat(f.fd, name, 0) // it may be another user's
	}
	_ = unix.Close(fd)
}
