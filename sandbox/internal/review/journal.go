package review

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/aside"
	"github.com/bellglass/bellglass/internal/fault"
)

type phase string

const (
	applying phase = "applying"
	applied  phase = "applied"
	undoing  phase = "undoing"

	// copiesPrefix and a journal's token name the folder that has both sides' files, each under its sum.
	copiesPrefix = "copies-"
)

func (p phase) opposite() phase {
	if p == applying {
		return undoing
	}
	return applying
}

// journal is one apply. It is on the disk before the folder is touched, and holds
// all that it takes to reach either of its ends from anywhere between.
type journal struct {
	Began time.Time `json:"began"`
	Token string    `json:"token"`
	Phase phase     `json:"phase"`
	// Steps have parents first.
	Steps []step `json:"steps"`
	// Previous is kept until this one is whole.
	Previous *journal `json:"previous,omitempty"`

	// isNew is set in the call that made it.
	isNew bool
}

type step struct {
	Path   Path    `json:"path"`
	Before Version `json:"before"`
	After  Version `json:"after"`
	// Group and SetID are those of what was there before.
	Group uint32 `json:"group,omitempty"`
	SetID uint32 `json:"set_id,omitempty"`
	// Attributes are its extended ones, and SharedInode is set if it had other names.
	Attributes  []attribute `json:"attributes,omitempty"`
	SharedInode uint64      `json:"shared_inode,omitempty"`
	// Settled is what state.Settled held for it.
	Settled *Version `json:"settled,omitempty"`
	// IsOnTheWay marks a read-only folder that only has to be opened for a while.
	IsOnTheWay bool `json:"on_the_way,omitempty"`
	IsGits     bool `json:"git,omitempty"`
	// Stays marks one of git's objects, on which the user's own commits may come to rest.
	Stays bool `json:"stays,omitempty"`
}

// ends returns where a step starts and where it ends.
func (s step) ends(toward phase) (from, to Version) {
	if toward == applying {
		return s.Before, s.After
	}
	return s.After, s.Before
}

func (p *part) stepsFor(changes []*Change) (steps []step) {
	isStep := map[string]bool{".": true}
	for _, c := range changes {
		if c.Held != "" {
			continue
		}
		if parent := path.Dir(c.Path); !isStep[parent] {
			if dir := p.host.look(parent); dir.Kind == Dir && dir.Mode&0o700 != 0o700 {
				steps = append(steps, step{Path: Path(parent), Before: dir.Version, After: dir.Version, Group: dir.gid, SetID: dir.setID, IsOnTheWay: true})
			}
			isStep[parent] = true
		}
		s := step{Path: Path(c.Path), Before: c.Before(), After: c.After(), Group: c.before.gid, SetID: c.before.setID, IsGits: c.GitDir != ""}
		if settled, found := p.Settled[c.Path]; found {
			s.Settled = &settled
		}
		if c.before.Kind == File || c.before.Kind == Dir {
			s.Attributes = p.host.attributes(c.Path)
		}
		if c.before.isShared {
			s.SharedInode = c.before.Inode
		}
		s.Stays = c.isObject() && p.host.look(c.GitDir).Kind == Dir
		isStep[c.Path], steps = true, append(steps, s)
	}
	slices.SortStableFunc(steps, func(a, b step) int { return strings.Compare(string(a.Path), string(b.Path)) })
	return steps
}

func (j *journal) report(p *part, toward phase) (r Report) {
	for _, s := range j.Steps {
		if from, to := s.ends(toward); s.IsGits {
			r.GitFiles++
		} else if !s.IsOnTheWay {
			r.Changes = append(r.Changes, Listed{Path: p.shown(string(s.Path)), Before: from, After: to})
		}
	}
	return r
}

func (p *part) copiesDir(j *journal) string { return filepath.Join(p.dir, copiesPrefix+j.Token) }

// copyBothSides keeps the very versions that were judged, or fails.
func (p *part) copyBothSides(ctx context.Context, j *journal) error {
	// The folder's owner reads the copies by a descriptor, and can reach them by no path.
	if err := cmp.Or(os.Mkdir(p.copiesDir(j), 0o700), os.Chmod(p.copiesDir(j), 0o755)); err != nil {
		return err
	}
	copies, err := openTree(p.copiesDir(j))
	if err != nil {
		return err
	}
	defer copies.close()
	made := []string{"."}
	for _, s := range j.Steps {
		for t, v := range map[*tree]Version{&p.host: s.Before, &p.upper: s.After} {
			if v.Kind != File {
				continue
			}
			switch err := copyFile(ctx, *t, string(s.Path), v, copies, v.Sum, func(f *os.File) error { return f.Chmod(0o444) }); {
			case err == nil:
				made = append(made, v.Sum)
			case errors.Is(err, errMoving) || errors.Is(err, fs.ErrNotExist):
				return movedOn(p.shown(string(s.Path)))
			case !errors.Is(err, fs.ErrExist):
				return fault.Failf("make room beside the review, in "+p.dir, "cannot keep a copy of %s: %w", p.shown(string(s.Path)), err)
			}
		}
	}
	return copies.flush(made)
}

// copyFile makes a new file with exactly that version's content.
func copyFile(ctx context.Context, from tree, source string, v Version, to tree, name string, finish func(*os.File) error) error {
	fd, err := unix.Openat(int(to.root.Fd()), name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	sum, err := from.copyTo(ctx, file, source, v.Size)
	if err == nil && sum != v.Sum {
		err = errMoving
	}
	if err == nil {
		err = cmp.Or(file.Truncate(v.Size), finish(file))
	}
	return cmp.Or(err, file.Close())
}

// flush puts files and folders on the disk. For many, one call for their whole filesystem is quicker.
func (t tree) flush(names []string) error {
	const few = 64
	sync := unix.Fsync
	if len(names) > few {
		names, sync = []string{"."}, unix.Syncfs
	}
	for _, name := range names {
		file, err := aside.Open(t.root, name, unix.O_RDONLY|unix.O_NONBLOCK)
		if err != nil {
			continue // it was a folder that has been removed, or a link
		}
		if err := cmp.Or(sync(int(file.Fd())), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// removeOldCopies goes by the state on the disk, and leaves what it cannot remove to the next call.
func (p *part) removeOldCopies() {
	stored, err := loadState(p.dir)
	if err != nil {
		return
	}
	var needed []string
	for j := stored.Last; j != nil; j = j.Previous {
		needed = append(needed, p.copiesDir(j))
	}
	entries, _ := os.ReadDir(p.dir)
	for _, entry := range entries {
		if dir := filepath.Join(p.dir, entry.Name()); strings.HasPrefix(entry.Name(), copiesPrefix) && !slices.Contains(needed, dir) {
			_ = os.RemoveAll(dir)
		}
	}
}
