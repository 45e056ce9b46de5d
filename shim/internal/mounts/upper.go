package mounts

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// An upper is a folder of the store as the host has it, with the whiteouts and
// attributes by which an overlay notes its changes. Its stream has a line of JSON
// for each entry. Those of a folder follow it, up to one with no name; a file's
// data follows as extents, each a line and its bytes, up to an empty one.
type upperEntry struct {
	// Names are bytes, since JSON would change a string that is not UTF-8.
	Name []byte `json:"name,omitempty"`
	// SameAs is the path of an earlier entry that this one is a hard link to.
	SameAs     []byte           `json:"same_as,omitempty"`
	Mode       uint32           `json:"mode,omitempty"`
	UID        uint32           `json:"uid,omitempty"`
	GID        uint32           `json:"gid,omitempty"`
	Size       int64            `json:"size,omitempty"`
	Times      [2]unix.Timespec `json:"times,omitzero"`
	Target     []byte           `json:"target,omitempty"`
	Attributes []attribute      `json:"attributes,omitempty"`
}

type attribute struct {
	Name  []byte `json:"name"`
	Value []byte `json:"value"`
}

type extent struct {
	At   int64 `json:"at,omitempty"`
	Size int64 `json:"size,omitempty"`
}

const (
	// maxUpperDepth bounds the descriptors and the stack of a walk.
	maxUpperDepth = 512
	// maxLinkBytes bounds the paths that hard links keep in the shim's memory and
	// add to the stream. The workload can make each one over 100 KiB long.
	maxLinkBytes = 128 << 20
)

// gVisorsStore begins the name of the file in which gVisor's own overlay keeps
// its data. That data is in gVisor's image, and a restore makes the file anew.
const gVisorsStore = ".gvisor.filestore."

type upperWriter struct {
	out *bufio.Writer
	// linked holds the first path of each file that has several.
	linked map[uint64]string
	// linkRoom is what is left of maxLinkBytes.
	linkRoom int
}

// writeUpper needs a sandbox that is held still.
func writeUpper(out io.Writer, dir *os.File) error {
	w := upperWriter{bufio.NewWriterSize(out, 256<<10), map[uint64]string{}, maxLinkBytes}
	return cmp.Or(w.entry(dir, ".", nil), w.out.Flush())
}

// entry writes name, which lies in the folder that the names in above lead to.
func (w *upperWriter) entry(parent *os.File, name string, above []string) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(int(parent.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	lines, kind, here := json.NewEncoder(w.out), stat.Mode&unix.S_IFMT, procPath(parent)+"/"+name
	if stat.Nlink > 1 && kind != unix.S_IFDIR {
		first, seen := w.linked[stat.Ino]
		if !seen {
			first = path.Join(append(above, name)...)
			w.linked[stat.Ino] = first
		}
		if w.linkRoom -= len(first); w.linkRoom < 0 {
			return fmt.Errorf("the paths of its hard links take more than %d MiB", maxLinkBytes>>20)
		} else if seen {
			return lines.Encode(upperEntry{Name: []byte(name), SameAs: []byte(first)})
		}
	}
	attributes, err := attributesOf(here)
	e := upperEntry{Name: []byte(name), Mode: stat.Mode, UID: stat.Uid, GID: stat.Gid, Size: stat.Size, Times: [2]unix.Timespec{stat.Atim, stat.Mtim}, Attributes: attributes}
	if err == nil && kind == unix.S_IFLNK {
		var target string
		target, err = os.Readlink(here)
		e.Target = []byte(target)
	}
	if err = cmp.Or(err, lines.Encode(e)); err != nil || kind != unix.S_IFDIR && kind != unix.S_IFREG {
		return err
	}
	file, err := os.OpenFile(here, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NOATIME, 0)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if kind == unix.S_IFREG {
		return w.data(file)
	}
	if len(above) >= maxUpperDepth {
		return fmt.Errorf("its folders lie more than %d deep", maxUpperDepth)
	}
	return cmp.Or(w.entries(file, append(above, name)), lines.Encode(upperEntry{}))
}

// entries holds only a few of a folder's names at a time.
func (w *upperWriter) entries(dir *os.File, place []string) error {
	for {
		names, err := dir.Readdirnames(64)
		for _, name := range names {
			if !strings.HasPrefix(name, gVisorsStore) {
				if err := w.entry(dir, name, place); err != nil {
					return err
				}
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// attributesOf leaves out those that name inodes or mounts of this boot.
func attributesOf(path string) (all []attribute, err error) {
	names, err := sized(func(buffer []byte) (int, error) { return unix.Llistxattr(path, buffer) })
	for name := range strings.SplitSeq(string(names), "\x00") {
		if err != nil || name == "" || strings.HasSuffix(name, ".overlay.origin") || strings.HasSuffix(name, ".overlay.uuid") || strings.HasPrefix(name, "security.") {
			continue
		}
		var value []byte
		value, err = sized(func(buffer []byte) (int, error) { return unix.Lgetxattr(path, name, buffer) })
		all = append(all, attribute{[]byte(name), value})
	}
	return all, err
}

// sized first asks read how much there is.
func sized(read func([]byte) (int, error)) ([]byte, error) {
	size, err := read(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	buffer := make([]byte, size)
	_, err = read(buffer)
	return buffer, err
}

func (w *upperWriter) data(file *os.File) error {
	lines := json.NewEncoder(w.out)
	for end := int64(0); ; {
		at, err := file.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return lines.Encode(extent{})
		} else if err == nil {
			end, err = file.Seek(at, unix.SEEK_HOLE)
		}
		if err = cmp.Or(err, lines.Encode(extent{at, end - at})); err == nil {
			_, err = io.CopyN(w.out, io.NewSectionReader(file, at, end-at), end-at)
		}
		if err != nil {
			return err
		}
	}
}

type upperReader struct {
	in   *bufio.Reader
	root *os.Root
}

// readUpper fills an empty folder.
func readUpper(in io.Reader, dir *os.File) error {
	root, err := os.OpenRoot(procPath(dir))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	_, err = upperReader{bufio.NewReaderSize(in, 256<<10), root}.entry(dir, ".")
	return err
}

func readLine[T upperEntry | extent](in *bufio.Reader) (value T, err error) {
	line, err := in.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &value)
	}
	return value, err
}

// entry makes the next entry of the folder at place, and reports whether there was one.
func (r upperReader) entry(parent *os.File, place string) (bool, error) {
	e, err := readLine[upperEntry](r.in)
	name := string(e.Name)
	if err != nil || name == "" {
		return false, err
	} else if strings.Contains(name, "/") || name == ".." {
		return false, errors.New("an entry's name is a path")
	}
	here, place := procPath(parent)+"/"+name, path.Join(place, name)
	kind := e.Mode & unix.S_IFMT
	switch {
	case e.SameAs != nil:
		return true, r.root.Link(string(e.SameAs), place)
	case kind == unix.S_IFDIR:
		err = r.folder(parent, name, place)
	case kind == unix.S_IFREG:
		err = r.file(here, e.Size)
	case kind == unix.S_IFLNK:
		err = os.Symlink(string(e.Target), here)
	default: // a fifo, a socket, or the device 0:0 that is a whiteout
		err = unix.Mknod(here, e.Mode, 0)
	}
	if err == nil {
		err = os.Lchown(here, int(e.UID), int(e.GID))
	}
	if err == nil && kind != unix.S_IFLNK {
		err = unix.Chmod(here, e.Mode&^unix.S_IFMT)
	}
	for _, a := range e.Attributes {
		err = cmp.Or(err, unix.Lsetxattr(here, string(a.Name), a.Value, 0))
	}
	return true, cmp.Or(err, unix.UtimesNanoAt(int(parent.Fd()), name, e.Times[:], unix.AT_SYMLINK_NOFOLLOW))
}

func (r upperReader) folder(parent *os.File, name, place string) error {
	if name != "." {
		if err := unix.Mkdirat(int(parent.Fd()), name, 0o700); err != nil {
			return err
		}
	}
	dir, err := openDir(int(parent.Fd()), name)
	defer func() { _ = dir.Close() }() // it may be nil
	for more := err == nil; more && err == nil; {
		more, err = r.entry(dir, place)
	}
	return err
}

func (r upperReader) file(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	for {
		next, err := readLine[extent](r.in)
		if err == nil && next.Size > 0 {
			_, err = io.CopyN(io.NewOffsetWriter(file, next.At), r.in, next.Size)
		}
		if err != nil || next.Size == 0 {
			return cmp.Or(err, file.Truncate(size), file.Close())
		}
	}
}
