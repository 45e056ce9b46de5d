package filetree

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// The most that one copy carries. A sandbox can make a sparse file of any size.
const (
	MaxBytes   = 4 << 30
	MaxEntries = 200_000
	maxName    = 4096
	// maxSkipped bounds the names that Unpack keeps.
	maxSkipped = 100
)

// Destination says where a tree goes.
type Destination struct {
	// Path is where the tree lands, unless it is a folder already. Then the tree
	// lands in it as Name, and with the Name "." its contents do.
	Path, Name string
	// KeepLinks makes symbolic links. Without it they are skipped: on the host,
	// the next program to open one would follow it.
	KeepLinks bool
}

// NameOf is the Destination.Name for a tree that was packed from source.
func NameOf(source string) string {
	if name := path.Base(source); name != "/" && name != ".." {
		return name
	}
	return "."
}

// Unpack writes the tree from a stream that may be hostile, and returns the
// first of the links and special files that it skipped. It writes only at the
// destination, through no link, and replaces a file only once the new one is
// whole. Root gives what it makes to the owner of the folder that it writes in.
func Unpack(r io.Reader, to Destination) (skipped []string, err error) {
	archive := tar.NewReader(r)
	header, err := archive.Next()
	if err != nil {
		return nil, fmt.Errorf("no files came: %w", err)
	}
	if header.Typeflag != tar.TypeDir && header.Typeflag != tar.TypeReg && (!to.KeepLinks || header.Typeflag != tar.TypeSymlink) {
		return nil, errors.New("it is a link or a special file")
	}
	u, err := open(to, header.Typeflag == tar.TypeDir)
	if err != nil {
		return nil, err
	}
	defer u.close()
	for entries := 0; err == nil; entries++ {
		// Each entry lies in a folder that this very stream has brought.
		name := header.Name
		if entries == 0 && name != "." || entries > 0 && (name == "." || !isPlain(name) || !u.folders[path.Dir(name)]) {
			return u.skipped, fmt.Errorf("the entry %.200q is out of place", name)
		}
		if u.names += len(name); entries == MaxEntries || header.Size > MaxBytes-u.bytes || u.names > MaxEntries*256 {
			return u.skipped, fmt.Errorf("one copy carries at most %d GiB and %d files", MaxBytes>>30, MaxEntries)
		}
		if err := u.add(header, archive); err != nil {
			return u.skipped, err
		}
		if header, err = archive.Next(); errors.Is(err, io.EOF) {
			return u.skipped, nil
		}
	}
	return u.skipped, err
}

func isPlain(name string) bool {
	return len(name) < maxName && filepath.IsLocal(name) && path.Clean(name) == name
}

type unpacker struct {
	root folder
	// top is the tree's own name in root.
	top       string
	keepLinks bool

	last     folder
	lastName string

	folders map[string]bool
	bytes   int64
	names   int
	skipped []string
}

func open(to Destination, isFolder bool) (*unpacker, error) {
	dir, top := to.Path, to.Name
	// After a final slash, a link would be followed.
	info, err := os.Lstat(cmp.Or(strings.TrimRight(to.Path, "/"), "/"))
	isInto := err == nil && info.IsDir()
	switch {
	case isInto:
	case err == nil && info.Mode()&fs.ModeSymlink != 0:
		return nil, fmt.Errorf("%s is a link", to.Path)
	case strings.HasSuffix(to.Path, "/") && !isFolder:
		return nil, fmt.Errorf("there is no folder %s", to.Path)
	default:
		dir, top = filepath.Split(filepath.Clean(to.Path))
	}
	root, err := os.OpenRoot(cmp.Or(dir, "."))
	if err != nil {
		return nil, err
	}
	opened, err := root.Stat(".")
	if err == nil && isInto && !os.SameFile(info, opened) {
		err = fmt.Errorf("%s was replaced during the copy", to.Path)
	}
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	u := &unpacker{root: folder{Root: root}, top: top, keepLinks: to.KeepLinks, folders: map[string]bool{}}
	if os.Geteuid() == 0 {
		u.root.owner = opened.Sys().(*syscall.Stat_t)
	}
	return u, nil
}

func (u *unpacker) close() {
	u.leave()
	_ = u.root.Close()
}

func (u *unpacker) leave() {
	if u.last.Root != nil {
		_ = u.last.Close()
	}
}

// enter opens a folder of the tree. The next entry is mostly in the same one.
func (u *unpacker) enter(name string) (err error) {
	if u.last.Root == nil || name != u.lastName {
		u.leave()
		u.last, err = u.root.descend(name)
		u.lastName = name
	}
	return err
}

func (u *unpacker) add(header *tar.Header, content io.Reader) error {
	name := path.Join(u.top, header.Name)
	err := u.enter(path.Dir(name))
	base, mode := path.Base(name), fs.FileMode(header.Mode)&0o755
	switch {
	case err != nil:
	case header.Typeflag == tar.TypeDir:
		u.folders[header.Name] = true
		err = u.last.addFolder(base, mode|0o700)
	case header.Typeflag == tar.TypeReg:
		u.bytes += header.Size
		err = u.last.addFile(base, mode, header.ModTime, content)
	case header.Typeflag == tar.TypeSymlink && u.keepLinks:
		err = u.last.addLink(base, header.Linkname)
	case len(u.skipped) < maxSkipped:
		u.skipped = append(u.skipped, name)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return &fs.PathError{Op: "write", Path: filepath.Join(u.root.Name(), name), Err: errno}
	}
	return err
}
