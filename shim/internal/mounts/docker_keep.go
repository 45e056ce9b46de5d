package mounts

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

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
		k.left -= usage(d.upper)
	}
	for _, f := range d.folders {
		var err error
		switch {
		case f.Volume == nil && d.KeepsRoot:
			err = k.plan(f, d.root, "."+f.Path)
		case f.Volume != nil && f.Volume.Keeps:
			k.left -= usage(procPath(f.volume))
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

func usage(dir string) (size int64) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // what cannot be read is not counted
		}
		// root's files came with the image or by docker cp.
		if info, err := entry.Info(); err == nil && info.Sys().(*syscall.Stat_t).Uid != 0 {
			size += blocksFor(info)
		}
		return nil
	})
	return size
}

// blocksFor goes by the length, since a copy fills a file's holes.
func blocksFor(info fs.FileInfo) int64 { return (min(info.Size(), 1<<50)/blockSize + 1) * blockSize }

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
}

// change replaces what is at path with the draft's entry, or with nothing.
type change struct{ path, entry string }

func (k *keeping) plan(f *sharedFolder, top *os.File, place string) (err error) {
	to := &keptFolder{keeping: k, place: place, draft: "." + spec.WorkDir + "-" + rand.Text()}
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
			return f.compare(name)
		}
		if now.Mode() == old.Mode() && f.isMarked(name, "metacopy") { // only its owner changed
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

// copy takes files, folders and links, without their setuid and setgid bits.
func (f *keptFolder) copy(from, to string) (copied bool, err error) {
	info, err := f.view.Lstat(from)
	if err != nil {
		return false, err
	}
	if f.left -= blocksFor(info); f.left < 0 {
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
	return true, cmp.Or(f.top.Chmod(to, info.Mode()&(fs.ModePerm|fs.ModeSticky)), f.top.Chtimes(to, info.ModTime(), info.ModTime()))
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
