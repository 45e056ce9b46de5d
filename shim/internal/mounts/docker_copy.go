package mounts

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// copy takes files, folders and links, and makes no setuid or setgid program.
func (f *keptFolder) copy(from, to string) (copied bool, err error) {
	info, err := f.view.Lstat(from)
	if err != nil {
		return false, err
	}
	if f.left -= blocksFor(info.Size()); f.left < 0 {
		return false, errNoRoom
	}
	switch info.Mode().Type() {
	case 0:
		err = f.copyContent(from, to)
	case fs.ModeDir:
		var names []string
		if names, err = namesIn(f.view, from); err == nil {
			err = f.top.Mkdir(to, 0o700)
		}
		for i := 0; err == nil && i < len(names); i++ {
			_, err = f.copy(path.Join(from, names[i]), path.Join(to, names[i]))
		}
	case fs.ModeSymlink:
		var target string
		if target, err = f.view.Readlink(from); err == nil {
			err = f.top.Symlink(target, to)
		}
	default:
		return false, nil
	}
	if owner := info.Sys().(*syscall.Stat_t); err == nil {
		err = f.top.Lchown(to, int(owner.Uid), int(owner.Gid))
	}
	if err != nil || info.Mode().Type() == fs.ModeSymlink {
		return true, err
	}
	return true, f.setModeAndTime(to, info)
}

func (f *keptFolder) setModeAndTime(name string, info fs.FileInfo) error {
	mode := info.Mode() & (fs.ModePerm | fs.ModeSticky)
	if info.IsDir() {
		mode |= info.Mode() & fs.ModeSetgid // it only passes the group on
	}
	return cmp.Or(f.top.Chmod(name, mode), f.top.Chtimes(name, info.ModTime(), info.ModTime()))
}

func (f *keptFolder) copyContent(from, to string) error {
	source, err := f.view.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := f.top.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

func namesIn(root *os.Root, name string) ([]string, error) {
	if strings.Count(name, "/") >= maxDepth {
		return nil, fmt.Errorf("its folders are more than %d deep", maxDepth)
	}
	dir, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	return dir.Readdirnames(0)
}
