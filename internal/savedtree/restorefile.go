package savedtree

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// target is a file that is being restored. For as long as the one in its place
// has the same content, nothing is written: a file of the image takes no room.
type target struct {
	*restorer
	dir folder
	entry
	// Either old or made is open.
	old, made *os.File
	// done is how far the content is right.
	done int64
}

func (r *restorer) restoreFile(dir folder, it entry) error {
	t := &target{restorer: r, dir: dir, entry: it}
	defer func() { _, _ = t.old.Close(), t.made.Close() }() // either may be nil
	err := t.create()
	if errors.Is(err, unix.EEXIST) {
		err = t.compareOrReplace()
	}
	if err != nil {
		return err
	}
	for offset, data := range r.runs(it) {
		if err := t.put(offset, data); err != nil {
			return err
		}
	}
	endsInHole := t.done < it.size
	if err := cmp.Or(r.err, t.put(it.size, nil)); err != nil {
		return err
	}
	if t.made != nil && endsInHole {
		if err := t.made.Truncate(it.size); err != nil {
			return bare(err)
		}
	}
	return describe(dir, int(cmp.Or(t.made, t.old).Fd()), it)
}

func (t *target) create() error {
	fd, err := unix.Openat(t.dir.fd, t.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, t.mode&0o777)
	if err == nil {
		t.made = os.NewFile(uintptr(fd), t.name)
	}
	return err
}

func (t *target) compareOrReplace() error {
	if stat, err := t.dir.stat(t.name); err == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Size == t.size {
		if fd, err := unix.Openat(t.dir.fd, t.name, readFlags&^unix.O_NONBLOCK, 0); err == nil {
			t.old = os.NewFile(uintptr(fd), t.name)
			return nil
		}
	}
	return t.replace(t.dir, t.name, t.create)
}

// put takes the next run. What lies between it and the last is a hole.
func (t *target) put(offset int64, data []byte) error {
	if t.made == nil && !t.matches(offset, data) {
		if err := t.replace(t.dir, t.name, t.create); err != nil {
			return err
		}
		if _, err := io.Copy(t.made, io.NewSectionReader(t.old, 0, t.done)); err != nil {
			return bare(err)
		}
	}
	t.done = offset + int64(len(data))
	if t.made == nil {
		return nil
	}
	_, err := t.made.WriteAt(data, offset)
	return bare(err)
}

func (t *target) matches(offset int64, data []byte) bool {
	holds := func(at int64, wanted []byte) bool {
		have := t.compared[:len(wanted)]
		n, _ := t.old.ReadAt(have, at)
		return bytes.Equal(have[:n], wanted)
	}
	for at := t.done; at < offset; at += pageSize {
		if !holds(at, zeros[:min(pageSize, offset-at)]) {
			return false
		}
	}
	return holds(offset, data)
}

// bare takes the last name out of an error, which then gets the whole path.
func bare(err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno
	}
	return err
}
