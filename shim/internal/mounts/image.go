package mounts

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/containerd/v2/core/mount"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/userns"
	"github.com/bellglass/bellglass/spec"
)

// noIdmapEnv, in containerd's environment, has the shim do as on a kernel
// before 5.19, whose overlays take no idmapped layers.
const noIdmapEnv = "BELLGLASS_NO_IDMAPPED_LAYERS"

// maxStraysInMemory bounds the inodes that an image can cost the shim.
const maxStraysInMemory = 1 << 20

// mountImage mounts an overlay of the image in which all of folders is the
// user's. An idmap can give the user the files of one owner. The rest, the
// strays, change owner one by one: once for an image where the result can be
// kept, and else at each start.
func (l *layers) mountImage(folders []string) error {
	image, memo := l.findStack(folders)
	if owner, found := memo.read(); found && l.mountMapped(image, owner, memo.strays(), l.store()) == nil {
		return nil
	}
	defer memo.lock()()
	if owner, found := memo.read(); found && l.mountMapped(image, owner, memo.strays(), l.store()) == nil {
		return nil // another start has done the work meanwhile
	}
	census, err := countOwners(l.rootfs(), folders)
	if err != nil {
		return err
	}
	if owner := census.commonest(); owner != l.UID && !userns.Inside() {
		if l.mountFor(owner, image, folders, census, memo) == nil {
			return nil
		}
	}
	return l.mountFor(l.UID, image, folders, census, memo)
}

// findStack prefers the snapshotter's own layers: an overlay itself cannot be
// idmapped, and they tell which image this is.
func (l *layers) findStack(folders []string) (stack, *memo) {
	if len(l.image) == 1 && l.image[0].Type == "overlay" {
		image, ok := stackOf(l.image[0].Options)
		touches := func(layer string) bool {
			return slices.ContainsFunc(folders, func(dir string) bool {
				_, err := os.Lstat(filepath.Join(layer, dir))
				return layer != "" && !errors.Is(err, fs.ErrNotExist)
			})
		}
		if ok && !touches(image.upper) {
			// Docker puts a layer of each container's own on top of the image.
			if _, err := os.Lstat(filepath.Join(image.dirs[0], ".dockerenv")); err == nil && len(image.dirs) > 1 && !touches(image.dirs[0]) {
				image.dirs = image.dirs[1:]
			}
			return image, memoOf(image.dirs[0], folders, l.UID, l.GID)
		}
	}
	return stack{dirs: []string{l.rootfs()}}, nil
}

// mountFor mounts the overlay with the files of owner mapped, and sees to the strays.
func (l *layers) mountFor(owner uint32, image stack, folders []string, census census, memo *memo) error {
	hasStrays := len(census) > 1 || census[owner] == 0
	if memo == nil {
		if err := l.mountMapped(image, owner, "", l.store()); err != nil || !hasStrays {
			return err
		}
		return l.chownStrays(l.merged(), folders)
	}
	// In a folder that containerd removes with the bundle, should the shim die.
	draft, err := os.MkdirTemp(memo.draftsIn(filepath.Join(l.bundle, spec.DiskDir)), "owners")
	if err != nil {
		return err
	}
	var strays string
	if hasStrays {
		if err := l.mountMapped(image, owner, "", draft); err != nil {
			return err
		}
		// Synced, since a stray that lost its attributes in a crash would read as zeros.
		if err := cmp.Or(l.chownStrays(l.merged(), folders), unix.Unmount(l.merged(), 0), syncFilesystem(draft)); err != nil {
			return err
		}
		strays = filepath.Join(draft, "fs")
	}
	if err := l.mountMapped(image, owner, strays, l.store()); err != nil {
		return err
	}
	if !memo.isFull() {
		memo.keep(draft, owner)
	}
	return nil
}

// mountMapped mounts the image, under the layer strays unless that is empty.
// What is written goes under store.
func (l *layers) mountMapped(image stack, owner uint32, strays, store string) error {
	var idmap *os.File
	if owner != l.UID {
		if os.Getenv(noIdmapEnv) != "" {
			return unix.EINVAL
		}
		var err error
		if idmap, err = mount.GetUsernsFD(swap(owner, l.UID), swap(0, l.GID)); err != nil {
			return err
		}
		defer func() { _ = idmap.Close() }()
	}
	lowers, err := image.stage(l.store(), idmap)
	if err != nil {
		return err
	}
	if strays != "" {
		if err := os.Symlink(strays, "strays"); err != nil {
			return err
		}
		lowers = slices.Insert(lowers, 0, "strays")
	}
	// Each try on the store gets folders of its own: a volatile overlay's cannot serve twice.
	if store != l.store() {
		return cmp.Or(os.Symlink(store, "draft"), mountOverlay(l.merged(), lowers, "draft"))
	}
	if err := l.kept.fill(imageUpper, "fs"); err != nil {
		return err
	}
	if err := mountOverlay(l.merged(), lowers, "."); err != nil {
		return err
	}
	staged, err := unix.Getwd()
	_ = os.Remove(l.written()) // that of an earlier try
	return cmp.Or(err, os.Symlink(filepath.Join(staged, "fs"), l.written()))
}

// written leads to the upper layer of the image's overlay.
func (l *layers) written() string { return filepath.Join(l.store(), "written") }

// swap is an ID map in which a and b trade places, and all others stay.
func swap(a, b uint32) string {
	low, high := int64(min(a, b)), int64(max(a, b))
	var spans []string
	for _, span := range [][3]int64{{0, 0, low}, {low, high, 1}, {low + 1, low + 1, high - low - 1}, {high, low, 1}, {high + 1, high + 1, math.MaxUint32 - high - 1}} {
		if span[2] > 0 {
			spans = append(spans, fmt.Sprintf("%d:%d:%d", span[0], span[1], span[2]))
		}
	}
	return strings.Join(spans, ",")
}

func (l *layers) chownStrays(root string, folders []string) error {
	copied := copies{seen: map[uint64]bool{}}
	return walkFolders(root, folders, func(dir int, name string, stat *unix.Stat_t) error {
		if stat.Uid == l.UID {
			return nil
		}
		if err := copied.add(stat); err != nil {
			return err
		}
		return unix.Fchownat(dir, name, int(l.UID), int(l.GID), unix.AT_SYMLINK_NOFOLLOW)
	})
}

func syncFilesystem(path string) error {
	dir, err := openDir(unix.AT_FDCWD, path)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(dir.Fd())), dir.Close())
}
