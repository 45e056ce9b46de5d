package install

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/bellglass/bellglass/internal/fault"
)

// maxConfigSize is far above any real config; a full dump is about 10 KiB.
const maxConfigSize = 4 << 20

// A file is the content of a small file or a symbolic link. Nil stands for a
// path that does not exist.
type file struct {
	data []byte
	link string
	mode fs.FileMode // for a new file; one that exists keeps its mode and owner
}

func textFile(data []byte) *file { return &file{data: data, mode: 0o644} }

func (f *file) bytes() []byte {
	if f == nil {
		return nil
	}
	return f.data
}

func (f *file) equal(g *file) bool {
	if f == nil || g == nil {
		return f == g
	}
	return f.link == g.link && bytes.Equal(f.data, g.data)
}

// readFile does not follow a link at path itself.
func readFile(path string) (*file, error) {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		link, err := os.Readlink(path)
		return &file{link: link}, err
	case !info.Mode().IsRegular() || info.Size() > maxConfigSize:
		return nil, fmt.Errorf("%s is not a text file of at most %d MiB", path, maxConfigSize>>20)
	}
	data, err := os.ReadFile(path)
	return &file{data: data, mode: info.Mode().Perm()}, err
}

// readConfig follows links, since an edit belongs in the file that they lead
// to, and returns that file's path too.
func readConfig(path string) (string, *file, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	f, err := readFile(path)
	if f != nil && f.link != "" {
		return "", nil, fault.Failf("repair or remove it", "%s is a link that leads nowhere", path)
	}
	return path, f, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// put gives path the content f.
func put(path string, f *file) error {
	if f == nil {
		return os.Remove(path)
	}
	return swapIn(path, func(temp string) error {
		if f.link != "" {
			return os.Symlink(f.link, temp)
		}
		old, err := os.Lstat(path)
		if err != nil || !old.Mode().IsRegular() {
			return create(temp, bytes.NewReader(f.data), f.mode)
		}
		if err := create(temp, bytes.NewReader(f.data), old.Mode().Perm()); err != nil {
			return err
		}
		owner := old.Sys().(*syscall.Stat_t)
		return os.Chown(temp, int(owner.Uid), int(owner.Gid))
	})
}

// swapIn renames what write has finished into place, so that a reader or a
// crash finds the old content or the new, never a part.
func swapIn(path string, write func(temp string) error) error {
	temp := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
	_ = os.Remove(temp) // left by a crash
	defer func() { _ = os.Remove(temp) }()
	if err := write(temp); err != nil {
		return err
	}
	if err := os.Rename(temp, path); err != nil {
		return err
	}
	// The rename stands even where a folder cannot be synced.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = dir.Sync(), dir.Close()
	}
	return nil
}

func create(path string, content io.Reader, mode fs.FileMode) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Chmod(mode), out.Sync(), out.Close())
}
