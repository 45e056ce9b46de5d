package install

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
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
		return "", nil, fmt.Errorf("%s is a link that leads nowhere: repair or remove it", path)
	}
	return path, f, err
}

// A journal changes files and remembers how to change them back.
type journal struct {
	undos    []func() error
	madeDirs []string
}

func (j *journal) undo() error {
	var errs []error
	for _, undo := range slices.Backward(j.undos) {
		errs = append(errs, undo())
	}
	return errors.Join(errs...)
}

func (j *journal) mkdirAll(dir string) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := j.mkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	j.madeDirs = append(j.madeDirs, dir)
	j.undos = append(j.undos, func() error { return os.Remove(dir) })
	return os.Chmod(dir, 0o755) // whatever the umask
}

func (j *journal) replace(path string, after *file) error {
	before, err := readFile(path)
	if err != nil || before.equal(after) {
		return err
	}
	if err := j.mkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	if err := put(path, after); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	j.undos = append(j.undos, func() error { return put(path, before) })
	return nil
}

// put renames a finished file into place, so that a reader or a crash finds
// the old content or the new, never a part.
func put(path string, f *file) error {
	if f == nil {
		return os.Remove(path)
	}
	temp := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
	_ = os.Remove(temp) // left by a crash
	defer func() { _ = os.Remove(temp) }()
	var err error
	if f.link != "" {
		err = os.Symlink(f.link, temp)
	} else if old, statErr := os.Lstat(path); statErr == nil && old.Mode().IsRegular() {
		owner := old.Sys().(*syscall.Stat_t)
		if err = create(temp, bytes.NewReader(f.data), old.Mode().Perm()); err == nil {
			err = os.Chown(temp, int(owner.Uid), int(owner.Gid))
		}
	} else {
		err = create(temp, bytes.NewReader(f.data), f.mode)
	}
	if err != nil {
		return err
	}
	return renameDurably(temp, path)
}

func create(path string, content io.Reader, mode fs.FileMode) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Chmod(mode), out.Sync(), out.Close())
}

func renameDurably(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	// The rename stands even where a folder cannot be synced.
	if dir, err := os.Open(filepath.Dir(to)); err == nil {
		_, _ = dir.Sync(), dir.Close()
	}
	return nil
}
