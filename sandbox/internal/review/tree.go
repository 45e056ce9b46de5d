package review

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/aside"
	"github.com/bellglass/bellglass/internal/hostpath"
)

// Kind is the type of an entry.
type Kind string

// The kinds.
const (
	Absent  Kind = ""
	File    Kind = "file"
	Dir     Kind = "folder"
	Link    Kind = "link"
	Special Kind = "special"
	// Unknown is an entry that cannot be read.
	Unknown Kind = "unknown"
)

// Version is all of an entry that a review carries.
type Version struct {
	Kind Kind `json:"kind,omitempty"`
	// Mode holds the permissions and the sticky bit.
	Mode uint32 `json:"mode,omitempty"`
	Size int64  `json:"size,omitempty"`
	// Sum stands for a file's content.
	Sum    string `json:"sum,omitempty"`
	Target Path   `json:"target,omitempty"`
}

const (
	carriedBits = 0o1777
	setIDBits   = unix.S_ISUID | unix.S_ISGID
)

// stamp changes whenever an entry does, and nobody can set it back. An absent one has none.
type stamp struct {
	Inode   uint64 `json:"inode,omitempty"`
	Changed int64  `json:"changed,omitempty"`
}

// entry is a Version, as it was found. Its Sum is empty until tree.sum.
type entry struct {
	Version
	stamp
	uid, gid, setID uint32
	modified        int64
	// isShared is set for a file that has other names.
	isShared bool
	// whiteout is the overlay's mark for a removal.
	whiteout bool
	// flaw says why it is Unknown.
	flaw error
}

var (
	errMoving  = errors.New("it changed while it was read")
	errTooMuch = errors.New("too much to read")
)

// tree reads below one folder. It follows no link, opens no device or pipe, and enters no other mount.
type tree struct {
	root *os.File
	// budget, unless nil, is how many more bytes may be read.
	budget *int64
}

func openTree(path string) (tree, error) {
	root, err := os.OpenFile(path, unix.O_PATH|unix.O_DIRECTORY, 0)
	return tree{root: root}, err
}

func (t tree) close() { _ = t.root.Close() }

// look finds nothing behind a link or a file.
func (t tree) look(path string) entry {
	if t.root == nil {
		return entry{}
	}
	file, err := aside.Open(t.root, path, unix.O_PATH)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return entry{}
	} else if err != nil {
		return unknown(err)
	}
	defer func() { _ = file.Close() }()
	return entryOf(file)
}

func unknown(err error) entry {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = errno
	}
	return entry{Version: Version{Kind: Unknown}, flaw: err}
}

func entryOf(file *os.File) entry {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return unknown(err)
	}
	e := entry{stamp: stamp{stat.Ino, stat.Ctim.Nano()}, uid: stat.Uid, gid: stat.Gid, setID: stat.Mode & setIDBits, modified: stat.Mtim.Nano()}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		e.Version = Version{Kind: File, Mode: stat.Mode & carriedBits, Size: stat.Size}
		e.isShared = stat.Nlink > 1
	case unix.S_IFDIR:
		e.Version = Version{Kind: Dir, Mode: stat.Mode & carriedBits}
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(int(file.Fd()), "", target)
		if err != nil {
			return unknown(err)
		}
		e.Version = Version{Kind: Link, Size: int64(n), Target: Path(target[:n])}
	default:
		e.Kind, e.whiteout = Special, stat.Mode&unix.S_IFMT == unix.S_IFCHR && stat.Rdev == 0
	}
	return e
}

// open opens a regular file for reading.
func (t tree) open(path string) (*os.File, error) {
	place, err := aside.Open(t.root, path, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer func() { _ = place.Close() }()
	if entryOf(place).Kind != File {
		return nil, errMoving
	}
	// wasCopiedUp needs the atime as it is. Only a file's owner may ask for that.
	file, err := os.OpenFile(hostpath.OfDescriptor(place.Fd()), os.O_RDONLY|unix.O_NOATIME, 0)
	if errors.Is(err, unix.EPERM) {
		return os.Open(hostpath.OfDescriptor(place.Fd()))
	}
	return file, err
}

func (t tree) names(path string) ([]string, error) {
	dir, err := aside.Open(t.root, path, unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	return dir.Readdirnames(0)
}

// attribute reads an extended attribute, such as an overlay's mark.
func (t tree) attribute(path, name string) (value string, found bool) {
	place, err := aside.Open(t.root, path, unix.O_PATH)
	if err != nil {
		return "", false
	}
	defer func() { _ = place.Close() }()
	buffer := buffers.Get().(*[32 * blockSize]byte)
	defer buffers.Put(buffer)
	n, err := unix.Getxattr(hostpath.OfDescriptor(place.Fd()), name, buffer[:maxAttribute])
	return string(buffer[:max(n, 0)]), err == nil
}
