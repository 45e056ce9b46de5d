package spec

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/containerd/containerd/v2/pkg/kernelversion"
	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/cgroup"
	"github.com/bellglass/bellglass/internal/userns"
)

const (
	maxFileSize = 1 << 20
	// O_NONBLOCK, since an image may put a pipe where a file is expected.
	readFlags = os.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY
)

// LocalHost is this machine, with the image unpacked at rootfs. A rootfs that
// does not exist is an empty image.
func LocalHost(rootfs string) Host { return &localHost{rootfs: filepath.Clean(rootfs)} }

type localHost struct {
	rootfs string
	mounts []*mountinfo.Info // read on first use
}

func (*localHost) Stat(path string) (HostFile, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return HostFile{}, err
	}
	// First, since it wakes an idle automount, which Lstat would describe in its place.
	var filesystem unix.Statfs_t
	if err := unix.Statfs(path, &filesystem); err != nil {
		return HostFile{}, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	info, err := os.Lstat(path)
	if err != nil {
		return HostFile{}, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	return HostFile{
		Path: path, Mode: info.Mode(), UID: stat.Uid, GID: stat.Gid, Device: stat.Dev, Inode: stat.Ino,
		HardLinked: info.Mode().IsRegular() && stat.Nlink > 1,
		InMemory:   filesystem.Type == unix.TMPFS_MAGIC || filesystem.Type == unix.HUGETLBFS_MAGIC,
	}, nil
}

func (*localHost) Readlink(path string) (string, bool) {
	target, err := os.Readlink(path)
	return target, err == nil
}

func (*localHost) ReadFile(path string) ([]byte, error) {
	return whole(readStart(path, maxFileSize+1, os.Lstat, os.OpenFile))
}

// readStart looks before it opens: to open a device can already act on it.
func readStart(path string, size int64, lstat func(string) (fs.FileInfo, error), open func(string, int, fs.FileMode) (*os.File, error)) ([]byte, error) {
	info, err := lstat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	f, err := open(path, readFlags, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.LimitReader(f, size))
}

func whole(start []byte, err error) ([]byte, error) {
	if len(start) > maxFileSize {
		return nil, fmt.Errorf("the file has more than %d bytes", maxFileSize)
	}
	return start, err
}

func (*localHost) ReadDir(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (l *localHost) BoundFrom(dir, path string) bool {
	if l.mounts == nil {
		l.mounts, _ = mountinfo.GetMounts(nil) // with none, nothing is bound from anywhere
	}
	dirMount, dirOrigin := l.origin(dir)
	mount, origin := l.origin(path)
	return mount != nil && dirMount != nil && mount.Mountpoint == path &&
		mount.Major == dirMount.Major && mount.Minor == dirMount.Minor && within(dirOrigin, origin)
}

// origin finds the mount that holds path, and path's place in that filesystem.
func (l *localHost) origin(path string) (*mountinfo.Info, string) {
	var top *mountinfo.Info
	for _, m := range l.mounts {
		if within(m.Mountpoint, path) && (top == nil || len(m.Mountpoint) >= len(top.Mountpoint)) {
			top = m
		}
	}
	if top == nil {
		return nil, ""
	}
	return top, filepath.Join(top.Root, strings.TrimPrefix(path, top.Mountpoint))
}

func (*localHost) PidsCeiling(cgroupsPath string) int64 { return cgroup.PidsCeiling(cgroupsPath) }
func (*localHost) Rootless() bool                       { return userns.Rootless() }
func (*localHost) InUserNamespace() bool                { return userns.Inside() }
func (*localHost) MappedIDs() (uids, gids uint32)       { return userns.MappedIDs() }

func (*localHost) TmpfsKeepsUserAttributes() bool {
	recent, _ := kernelversion.GreaterEqualThan(kernelversion.KernelVersion{Kernel: 6, Major: 6})
	return recent
}

// boundedLinks is the filesystem, for as long as names are left.
type boundedLinks struct{ namesLeft }

func (*boundedLinks) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(name) }

func (b *boundedLinks) Readlink(name string) (string, error) {
	target, err := os.Readlink(name)
	return target, cmp.Or(err, b.spend(target))
}

func (l *localHost) ResolveInImage(path string) (string, error) {
	links := &boundedLinks{maxNames}
	if err := links.spend(path); err != nil {
		return "", err
	}
	joined, err := securejoin.SecureJoinVFS(l.rootfs, path, links)
	if err != nil {
		return "", err
	}
	return filepath.Join("/", strings.TrimPrefix(joined, l.rootfs)), nil
}

func (l *localHost) LstatInImage(path string) (mode fs.FileMode, target string, err error) {
	root, err := os.OpenRoot(l.rootfs)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = root.Close() }()
	info, err := root.Lstat("." + path)
	if err != nil {
		return 0, "", err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err = root.Readlink("." + path)
	}
	return info.Mode(), target, err
}

func (l *localHost) ReadImageFile(path string) ([]byte, error) {
	return whole(l.ReadImageStart(path, maxFileSize+1))
}

func (l *localHost) ReadImageStart(path string, size int64) ([]byte, error) {
	root, err := os.OpenRoot(l.rootfs)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	return readStart("."+path, size, root.Lstat, root.OpenFile)
}

func (l *localHost) ImageDirIsEmpty(path string) bool {
	root, err := os.OpenRoot(l.rootfs)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer func() { _ = root.Close() }()
	dir, err := root.OpenFile("."+path, readFlags|unix.O_DIRECTORY, 0)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer func() { _ = dir.Close() }()
	_, err = dir.Readdirnames(1)
	return errors.Is(err, io.EOF)
}
