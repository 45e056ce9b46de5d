package mounts

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// census counts files by their owner.
type census map[uint32]int

func countOwners(root string, folders []string) (census, error) {
	c := census{}
	return c, walkFolders(root, folders, func(_ int, _ string, stat *unix.Stat_t) error {
		c[stat.Uid]++
		return nil
	})
}

func (c census) commonest() (owner uint32) {
	for _, uid := range slices.Sorted(maps.Keys(c)) {
		if c[uid] > c[owner] {
			owner = uid
		}
	}
	return owner
}

// visitor gets one entry of the folder dir.
type visitor func(dir int, name string, stat *unix.Stat_t) error

// walkFolders visits all that lies in some folders of an image, but for devices.
func walkFolders(root string, folders []string, visit visitor) error {
	for _, folder := range folders {
		if err := walk(unix.AT_FDCWD, filepath.Join(root, folder), visit); err != nil {
			return err
		}
	}
	return nil
}

// walk goes by descriptor, and so follows no link of the image's.
func walk(parent int, name string, visit visitor) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	kind := stat.Mode & unix.S_IFMT
	if kind == unix.S_IFCHR || kind == unix.S_IFBLK {
		return nil
	}
	if err := visit(parent, name, &stat); err != nil || kind != unix.S_IFDIR {
		return err
	}
	dir, err := openDir(parent, name)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	names, err := dir.Readdirnames(0)
	for i := 0; err == nil && i < len(names); i++ {
		err = walk(int(dir.Fd()), names[i], visit)
	}
	return err
}
