package mounts

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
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

// copies bounds what a change of owners may write. An overlay without metacopy
// copies a file once for each of its hard links, which cost an image nothing.
type copies struct {
	seen            map[uint64]bool
	first, repeated int64
}

func (c *copies) add(stat *unix.Stat_t) error {
	const spare, timesOver = 1 << 30, 8
	if !c.seen[stat.Ino] {
		if c.first += stat.Size; stat.Nlink > 1 {
			c.seen[stat.Ino] = true
		}
	} else if c.repeated += stat.Size; c.repeated > spare+timesOver*c.first {
		return fmt.Errorf("the image's hard links would multiply its files' size more than %d times", timesOver)
	}
	return nil
}

// visitor gets one entry of the folder dir.
type visitor func(dir int, name string, stat *unix.Stat_t) error

// walkFolders visits all that lies in some folders of an image, but for devices.
func walkFolders(root string, folders []string, visit visitor) error {
	for _, folder := range folders {
		dir, err := openBeneath(root, folder)
		if err != nil {
			return err
		}
		if err := errors.Join(walk(int(dir.Fd()), ".", visit), dir.Close()); err != nil {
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
