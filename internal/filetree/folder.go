package filetree

import (
	"cmp"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"
)

// folder is an open folder that gains entries. Its methods take single names.
type folder struct {
	*os.Root
	// owner is set when we are root.
	owner *syscall.Stat_t
}

// descend opens a folder below f through no link. A Root alone would follow
// those that stay inside it, and a running sandbox may share part of it.
func (f folder) descend(path string) (folder, error) {
	at := f.Root
	for name := range strings.SplitSeq(path, "/") {
		next, err := openChild(at, name)
		if at != f.Root {
			_ = at.Close()
		}
		if err != nil {
			return folder{}, err
		}
		at = next
	}
	return folder{at, f.owner}, nil
}

func openChild(parent *os.Root, name string) (*os.Root, error) {
	listed, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !listed.IsDir() {
		return nil, syscall.ENOTDIR
	}
	child, err := parent.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, err := child.Stat("."); err != nil || !os.SameFile(listed, opened) {
		_ = child.Close()
		return nil, cmp.Or[error](err, syscall.ENOTDIR)
	}
	return child, nil
}

func (f folder) addFolder(name string, mode fs.FileMode) error {
	if info, err := f.Lstat(name); err == nil && info.IsDir() {
		return nil
	} else if err == nil {
		return syscall.ENOTDIR
	}
	if err := f.Mkdir(name, mode); err != nil {
		return err
	}
	return f.giveAway(name)
}

func (f folder) addFile(name string, mode fs.FileMode, modified time.Time, content io.Reader) error {
	return f.replace(name, func(temp string) error {
		file, err := f.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return cmp.Or(err, file.Close(), f.Chtimes(temp, modified, modified))
	})
}

func (f folder) addLink(name, target string) error {
	return f.replace(name, func(temp string) error { return f.Symlink(target, temp) })
}

// replace has create make a file beside name, and moves it there.
func (f folder) replace(name string, create func(temp string) error) error {
	if info, err := f.Lstat(name); err == nil && info.IsDir() {
		return syscall.EISDIR
	} else if err == nil && !info.Mode().IsRegular() && info.Mode()&fs.ModeSymlink == 0 {
		return syscall.EEXIST // /dev/null, for one, must stay what it is
	}
	temp := ".bellglass-" + rand.Text()
	err := create(temp)
	if err == nil {
		err = f.giveAway(temp)
	}
	if err == nil {
		err = f.Rename(temp, name)
	}
	if err != nil {
		_ = f.Remove(temp) // if it was made
	}
	return err
}

func (f folder) giveAway(name string) error {
	if f.owner == nil {
		return nil
	}
	return f.Lchown(name, int(f.owner.Uid), int(f.owner.Gid))
}
