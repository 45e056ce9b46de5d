package mounts

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/spec"
)

const blockSize = 4096

// KeepForDocker writes what the layers gained and lost to Docker's own folders,
// for docker cp, commit and the next start. The sandbox must have ended. Over all
// of a container's runs, those folders get at most twice the layers' room.
func (s *Set) KeepForDocker() error {
	d := s.docker
	d.mu.Lock()
	defer d.mu.Unlock()
	limit := 2 * s.layers.Size
	k := keeping{left: limit}
	defer k.close()
	if d.KeepsRoot {
		k.left -= usage(unix.AT_FDCWD, d.upper)
	}
	for _, f := range d.folders {
		var err error
		switch {
		case f.Volume == nil && d.KeepsRoot:
			err = k.plan(f, d.root, "."+f.Path)
		case f.Volume != nil && f.Volume.Keeps:
			k.left -= usage(int(f.volume.Fd()), ".")
			err = k.plan(f, f.volume, ".")
		}
		if errors.Is(err, errNoRoom) {
			return fmt.Errorf("with those of its earlier runs they take more than %s", units.Size(limit))
		} else if err != nil {
			return fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	return k.apply()
}

// usage goes by descriptor: the workload chose the names, which need be no text
// and may add up to more than any path.
func usage(parent int, name string) (size int64) {
	dir, err := openDir(parent, name)
	if err != nil {
		return 0
	}
	defer func() { _ = dir.Close() }()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		var stat unix.Stat_t
		if unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
			continue
		}
		if stat.Uid != 0 { // root's files came with the image or by docker cp
			size += blocksFor(stat.Size)
		}
		if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			size += usage(int(dir.Fd()), name)
		}
	}
	return size
}

// blocksFor goes by the length, since a copy fills a file's holes.
func blocksFor(length int64) int64 { return (min(length, 1<<50)/blockSize + 1) * blockSize }

var errNoRoom = errors.New("no room")

// keeping copies all aside before it changes anything. A layer reads through to
// the very files that are replaced, and a failure then leaves them as they were.
type keeping struct {
	left    int64
	folders []*keptFolder
}

type keptFolder struct {
	*keeping
	view, written, top, kept *os.Root
	// place and draft are folders of top. kept is place.
	place, draft string
	changes      []change
	// touched are the folders that stay, with their new modes and times.
	touched map[string]fs.FileInfo
}

// change replaces what is at path with the draft's entry, or with nothing.
type change struct{ path, entry string }

func (k *keeping) plan(f *sharedFolder, top *os.File, place string) (err error) {
	to := &keptFolder{keeping: k, place: place, touched: map[string]fs.FileInfo{}, draft: "." + spec.WorkDir + "-" + rand.Text()}
	var errs [3]error
	to.view, errs[0] = os.OpenRoot(procPath(f.view))
	to.written, errs[1] = os.OpenRoot(procPath(f.written))
	to.top, errs[2] = os.OpenRoot(procPath(top))
	k.folders = append(k.folders, to)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	if err := cmp.Or(to.top.MkdirAll(place, 0o755), to.top.Mkdir(to.draft, 0o700)); err != nil {
		return err
	}
	if to.kept, err = to.top.OpenRoot(place); err != nil {
		return err
	}
	return to.compare(".")
}

// compare plans for a folder that both sides have.
func (f *keptFolder) compare(dir string) error {
	before, err := namesIn(f.kept, dir)
	if err != nil {
		return err
	}
	for _, name := range before {
		name = path.Join(dir, name)
		if _, err := f.view.Lstat(name); errors.Is(err, fs.ErrNotExist) && !strings.HasPrefix(name, f.draft) {
			f.changes = append(f.changes, change{path: name})
		}
	}
	written, err := namesIn(f.written, dir)
	for i := 0; err == nil && i < len(written); i++ {
		err = f.compareEntry(path.Join(dir, written[i]))
	}
	return err
}

func (f *keptFolder) compareEntry(name string) error {
	now, err := f.view.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) { // an overlay's mark for a removed file
		return nil
	} else if err != nil {
		return err
	}
	old, err := f.kept.Lstat(name)
	if err == nil && (now.IsDir() || now.Mode().IsRegular()) && !f.isMarked(name, "redirect") {
		if now.IsDir() && old.IsDir() {
			f.touched[name] = now
			return f.compare(name)
		}
		if now.Mode() == old.Mode() && now.ModTime().Equal(old.ModTime()) && f.isMarked(name, "metacopy") { // only its owner changed
			return nil
		}
	}
	entry := path.Join(f.draft, strconv.Itoa(len(f.changes)))
	copied, err := f.copy(name, entry)
	if !copied {
		entry = ""
	}
	f.changes = append(f.changes, change{name, entry})
	return err
}

// isMarked reads an overlay's note on a file or folder. With "redirect", it was renamed.
func (f *keptFolder) isMarked(name, mark string) bool {
	file, err := f.written.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	_, err = unix.Fgetxattr(int(file.Fd()), "trusted.overlay."+mark, nil)
	return err == nil
}

// apply takes inner folders first, while no link of the workload's is on their way.
func (k *keeping) apply() error {
	for _, f := range slices.Backward(k.folders) {
		for _, c := range f.changes {
			name := path.Join(f.place, c.path)
			err := f.top.RemoveAll(name)
			if err == nil && c.entry != "" {
				err = f.top.Rename(c.entry, name)
			}
			if err != nil {
				return err
			}
		}
		for name, info := range f.touched {
			if err := f.setModeAndTime(path.Join(f.place, name), info); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k *keeping) close() {
	for _, f := range k.folders {
		if f.top != nil {
			_ = f.top.RemoveAll(f.draft) // it goes with the container at the latest
		}
		for _, root := range []*os.Root{f.view, f.written, f.top, f.kept} {
			if root != nil {
				_ = root.Close()
			}
		}
	}
}
