package filetree

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// draftPrefix begins the name of a file or a link until it is whole.
const draftPrefix = ".bellglass-draft-"

var (
	errClash = errors.New("the destination takes its name for that of another entry")
	errOwner = errors.New("it would change the owner of the file that is there")
)

type identity struct{ device, inode uint64 }

func identityOf(stat unix.Stat_t) identity { return identity{stat.Dev, stat.Ino} }

// replace has create make a draft beside the entry's place, and moves it there.
// create is told of the file that is there, if any.
func (u *unpacker) replace(f folder, it entry, create func(draft string, old *unix.Stat_t) error) error {
	if f.err != nil {
		return f.err
	}
	var old *unix.Stat_t
	var there, made unix.Stat_t
	switch err := unix.Fstatat(f.fd, it.name, &there, unix.AT_SYMLINK_NOFOLLOW); {
	case errors.Is(err, unix.ENOENT):
	case err != nil:
		return err
	case u.written[identityOf(there)]: // as where letter case does not count
		return errClash
	case there.Mode&unix.S_IFMT == unix.S_IFREG:
		old = &there
	case there.Mode&unix.S_IFMT == unix.S_IFDIR:
		return unix.EISDIR
	case there.Mode&unix.S_IFMT != unix.S_IFLNK:
		return unix.EEXIST // /dev/null, for one, must stay what it is
	}
	draft := draftPrefix + rand.Text()
	err := create(draft, old)
	if err == nil {
		err = cmp.Or(f.setTime(draft, it.modified), unix.Fstatat(f.fd, draft, &made, unix.AT_SYMLINK_NOFOLLOW))
	}
	if err == nil {
		err = unix.Renameat(f.fd, draft, f.fd, it.name)
	}
	if err != nil {
		_ = unix.Unlinkat(f.fd, draft, 0) // if it was made
		return err
	}
	u.written[identityOf(made)] = true
	return nil
}

// writeFile calls fill unless it fails before that.
func (u *unpacker) writeFile(f folder, it entry, fill func(io.Writer) error) error {
	lock := -1
	defer func() { _ = unix.Close(lock) }()
	return u.replace(f, it, func(draft string, old *unix.Stat_t) error {
		mode := it.mode
		if old != nil {
			mode = 0o600
		}
		fd, err := unix.Openat(f.fd, draft, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), draft)
		// A second descriptor keeps the lock past Close, which reports late write errors.
		if lock, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0); err == nil {
			_ = unix.Flock(lock, unix.LOCK_EX|unix.LOCK_NB) // where there are no locks, nothing is swept
			err = u.setAccess(f, fd, it.name, old)
		}
		if err == nil {
			err = fill(file)
		}
		return cmp.Or(err, file.Close())
	})
}

// setAccess opens a file to whoever could use the one that it replaces, and to nobody else.
func (u *unpacker) setAccess(f folder, fd int, name string, old *unix.Stat_t) error {
	if old == nil {
		return f.giveAway(fd)
	}
	var made unix.Stat_t
	if err := unix.Fstat(fd, &made); err != nil {
		return err
	}
	if (made.Uid != old.Uid || made.Gid != old.Gid) && unix.Fchown(fd, int(old.Uid), int(old.Gid)) != nil {
		return errOwner
	}
	if !u.inSandbox {
		if err := copyACL("/proc/self/fd/"+strconv.Itoa(f.fd)+"/"+name, fd); err != nil {
			return err
		}
	}
	return unix.Fchmod(fd, old.Mode&0o777)
}

// copyACL matters because a file with an ACL shows its mask as the group's rights.
func copyACL(from string, to int) error {
	const attribute = "system.posix_acl_access"
	size, err := unix.Lgetxattr(from, attribute, nil)
	if err == nil {
		acl := make([]byte, size)
		if size, err = unix.Lgetxattr(from, attribute, acl); err == nil {
			return unix.Fsetxattr(to, attribute, acl[:size], 0)
		}
	}
	if errors.Is(err, unix.ENODATA) {
		err = unix.Fremovexattr(to, attribute) // the folder may have passed one on
	}
	if errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP) {
		return nil
	}
	return err
}

func (u *unpacker) writeLink(f folder, it entry) error {
	return u.replace(f, it, func(draft string, _ *unix.Stat_t) error {
		if err := unix.Symlinkat(it.text, f.fd, draft); err != nil || os.Geteuid() != 0 {
			return err
		}
		fd, err := unix.Openat(f.fd, draft, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer func() { _ = unix.Close(fd) }()
		var made unix.Stat_t
		if err := unix.Fstat(fd, &made); err != nil || made.Mode&unix.S_IFMT != unix.S_IFLNK {
			return cmp.Or(err, errChanged)
		}
		return f.giveAway(fd)
	})
}
