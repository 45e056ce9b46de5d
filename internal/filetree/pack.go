// Package filetree carries a file or a folder into or out of a sandbox, as a
// tar stream whose first entry is ".". Owners and special bits never travel.
package filetree

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Pack writes the tree at source. It follows no link, not even one that appears
// meanwhile: a running sandbox may share the folder.
func Pack(w io.Writer, source string) error {
	archive := tar.NewWriter(w)
	if err := pack(archive, unix.AT_FDCWD, source, source, "."); err != nil {
		return err
	}
	return archive.Close()
}

// pack writes the entry name of the folder dir. Errors call it shown.
func pack(archive *tar.Writer, dir int, name, shown, packed string) error {
	fail := func(err error) error { return &fs.PathError{Op: "read", Path: shown, Err: err} }
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return fail(err)
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG, unix.S_IFDIR:
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(dir, name, target)
		if err != nil {
			return fail(err)
		}
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: packed, Linkname: string(target[:n])})
	default: // it stands for any special file, for the other side to report
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeFifo, Name: packed})
	}

	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return fail(err)
	}
	file := os.NewFile(uintptr(fd), shown)
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Typeflag: tar.TypeDir, Name: packed, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	if !info.IsDir() {
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	if !info.IsDir() {
		if _, err = io.CopyN(archive, file, header.Size); errors.Is(err, io.EOF) {
			return fail(errors.New("it shrank during the copy"))
		}
		return err
	}
	children, err := file.Readdirnames(0)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := pack(archive, fd, child, filepath.Join(shown, child), path.Join(packed, child)); err != nil {
			return err
		}
	}
	return nil
}
