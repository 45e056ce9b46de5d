package mounts

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/shim/internal/reaper"
)

const (
	// FillerName is the name under which the shim's program must call RunFiller.
	FillerName = "bellglass-filler"
	// smallUpper is so little that it does not matter whose memory holds it.
	smallUpper = 64 << 10
)

// Saved names the files that SaveLayers wrote, for the layers to start with.
type Saved struct {
	// Prefix begins the path of each.
	Prefix string
	// Confine puts a process under the sandbox's limits. Files in memory count against whoever wrote them.
	Confine func(pid int) error
}

// kept holds open the folders of the store, to which no path on the host leads.
type kept struct {
	wanted bool
	from   *Saved
	// filled counts the inodes that came from there.
	filled uint64

	mu     sync.Mutex // guards uppers
	uppers map[string]*os.File
}

// KeepLayers must come before While, and lets SaveLayers work until ForgetLayers. from may be nil.
func (s *Set) KeepLayers(from *Saved) { s.layers.kept.wanted, s.layers.kept.from = true, from }

// imageUpper ends the name of the saved file for the image's overlay, which has one upper for all its folders.
const imageUpper = "-image"

// FreshUpper ends that for a fresh folder. Its place stays the same if a later profile adds others.
func FreshUpper(place string) string { return fmt.Sprintf("-%.8x", sha256.Sum256([]byte(place))) }

// fill gives a new folder of the store what was saved under that name, if anything.
func (k *kept) fill(name, path string) error {
	if !k.wanted {
		return nil
	}
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.uppers == nil {
		k.uppers = map[string]*os.File{}
	}
	if tried := k.uppers[name]; tried != nil { // for an overlay that did not mount
		staged, _ := os.Readlink(procPath(tried))
		_, _ = os.RemoveAll(staged), tried.Close() // or it only takes room
	}
	if k.uppers[name] = dir; k.from == nil {
		return nil
	}
	saved, err := os.Open(k.from.Prefix + name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = saved.Close() }()
	var before, after unix.Statfs_t
	if err := cmp.Or(unix.Statfs(path, &before), k.from.fill(dir, saved), unix.Statfs(path, &after)); err != nil {
		return fmt.Errorf("restore the saved files: %w", err)
	}
	if name == imageUpper {
		k.filled = 0 // it comes before the others, and may be a second try
	}
	k.filled += before.Ffree - after.Ffree
	return nil
}

func (s *Saved) fill(dir, saved *os.File) error {
	if info, err := saved.Stat(); err != nil || info.Size() <= smallUpper {
		return cmp.Or(err, readUpper(saved, dir))
	}
	wait, release, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = wait.Close() }()
	var complaint strings.Builder
	cmd := &exec.Cmd{Path: "/proc/" + strconv.Itoa(os.Getpid()) + "/exe", Args: []string{FillerName}, Dir: "/", Stdin: wait, Stderr: &complaint, ExtraFiles: []*os.File{saved, dir}}
	exited, err := reaper.Start(cmd)
	if err != nil {
		return errors.Join(err, release.Close())
	}
	if err = s.Confine(cmd.Process.Pid); err == nil {
		_, err = release.WriteString("\n")
	}
	_ = release.Close()
	exit := <-exited
	if reaper.Release(cmd); err == nil && exit.Code() != 0 {
		err = errors.New(cmp.Or(complaint.String(), "they do not fit in the sandbox's memory"))
	}
	return err
}

// refuseSavedLinks must follow the layers' attach. The rules have found the place
// of each mount in the image, and runsc would follow a saved link from there to any other.
func (s *Set) refuseSavedLinks() error {
	if s.layers.kept.from == nil {
		return nil
	}
	for _, layer := range s.layers.Folders {
		for _, m := range s.hardened.Spec.Mounts {
			below, isBelow := strings.CutPrefix(m.Destination, layer.Path+"/")
			if !isBelow {
				continue
			}
			// Parents first, so that no link is followed. Nothing runs yet that could change the way.
			way := ""
			for name := range strings.SplitSeq(below, "/") {
				way += "/" + name
				if _, err := os.Readlink(layer.Target + way); err == nil {
					return fault.Refusef("start another sandbox", "a saved link at %s would move the mount at %s", layer.Path+way, m.Destination)
				}
			}
		}
	}
	return nil
}

// RunFiller is the process that fills a folder, once it is told that it is confined.
func RunFiller() {
	_, err := io.ReadFull(os.Stdin, make([]byte, 1))
	if err == nil {
		err = readUpper(os.NewFile(3, "saved"), os.NewFile(4, "folder"))
	}
	if err != nil {
		fmt.Fprint(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// SaveLayers writes files whose paths begin with prefix. The sandbox must be held still.
func (s *Set) SaveLayers(prefix string) error {
	k := &s.layers.kept
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.wanted {
		return errors.New("the sandbox has ended")
	}
	for name, dir := range k.uppers {
		file, err := os.OpenFile(filepath.Clean(prefix+name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			err = cmp.Or(writeUpper(file, dir), file.Close())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ForgetLayers lets go of the store, whose memory is then free once the sandbox has ended.
func (s *Set) ForgetLayers() {
	k := &s.layers.kept
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, dir := range k.uppers {
		_ = dir.Close()
	}
	k.wanted, k.uppers = false, nil
}
