package review

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/aside"
	"github.com/bellglass/bellglass/internal/fault"
)

// part is one folder of a review, open for one call.
type part struct {
	Folder
	state
	dir, overlay string
	started      int64
	size         int64
	isWorkspace  bool
	host, upper  tree
	owner        owner
	// listing is read only once the user has changed a folder in which the sandbox has made something.
	listing func() aside.Listing
}

// withParts opens each folder that a sandbox has had.
func (r *Review) withParts(use func([]*part) error) (err error) {
	var parts []*part
	for i, folder := range r.Folders {
		p := &part{Folder: folder, dir: r.partDir(i), overlay: r.overlay(i), started: r.Started.UnixNano(), size: r.Size, isWorkspace: i == 0}
		p.listing = sync.OnceValue(func() aside.Listing { return aside.ReadListing(p.overlay) })
		if p.upper, err = openTree(filepath.Join(p.overlay, aside.Upper)); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		defer p.upper.close()
		if p.state, err = loadState(p.dir); err != nil {
			return err
		}
		fd, err := unix.Openat2(unix.AT_FDCWD, string(p.Path), &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
		if err != nil {
			return fault.Refusef("put it back, or drop the changes with 'bellglass rm -f "+r.Name+"'", "cannot open the reviewed folder %s, by no link: %w", p.Path, err)
		}
		p.host.root = os.NewFile(uintptr(fd), string(p.Path))
		defer p.host.close()
		top := entryOf(p.host.root)
		p.owner = owner{uid: top.uid, gid: top.gid}
		parts = append(parts, p)
	}
	return use(parts)
}

// scan finds the changes in some paths of the workspace. A git folder outside it goes only with the whole.
func (p *part) scan(ctx context.Context, paths scope) (*scanner, error) {
	// Hard links, made since the last survey, could multiply what the bound let in.
	upper := tree{p.upper.root, new(4*p.size + 4<<30)}
	s := &scanner{ctx: ctx, base: p.host, upper: upper, view: upper, scope: paths, part: p, settledIn: map[string][]string{}}
	if !p.isWorkspace && !paths.holds(".") {
		return s, nil
	}
	for name := range p.Settled {
		s.settledIn[path.Dir(name)] = append(s.settledIn[path.Dir(name)], path.Base(name))
	}
	return s, s.run()
}

// shown is a path as the user reads it.
func (p *part) shown(name string) string {
	if p.isWorkspace {
		return name
	}
	return path.Join(string(p.Path), name)
}

func (p *part) isInterrupted() bool { return p.Last != nil && p.Last.Phase != applied }

func (p *part) commit() error { return p.save(p.dir) }

// IsPending reports whether a drop would lose a change of which the user has not decided.
func (r *Review) IsPending(ctx context.Context) (pending bool, err error) {
	err = r.withParts(func(parts []*part) error {
		for _, p := range parts {
			s, err := p.scan(ctx, whole)
			if err != nil {
				return err
			}
			pending = pending || p.isInterrupted()
			for _, c := range s.changes {
				named, wasNamed := p.Named[c.Path]
				pending = pending || c.Held == "" || c.Held == heldHistory || !wasNamed || named != c.After()
			}
		}
		return nil
	})
	return pending, err
}

// CheckIsWhole refuses a review whose last apply or undo was cut short.
func (r *Review) CheckIsWhole() error {
	for i := range r.Folders {
		// A state that cannot be read can be neither finished nor undone.
		if s, err := loadState(r.partDir(i)); err == nil && s.Last != nil && s.Last.Phase != applied {
			return fault.Refusef("finish it with 'bellglass apply "+r.Name+"', or take it back with 'bellglass undo "+r.Name+"'",
				"an apply of %s was interrupted, and %s has only a part of it", r.Name, r.Folders[0].Path)
		}
	}
	return nil
}

// Discard makes the changes in some paths count as settled. The sandbox still sees them.
func (r *Review) Discard(ctx context.Context, paths []string) error {
	if err := r.CheckIsWhole(); err != nil {
		return err
	}
	return r.withParts(func(parts []*part) error {
		asked := scopeOf(paths)
		scans, err := r.scanAll(ctx, parts, asked)
		for _, s := range scans {
			for _, c := range s.changes {
				if asked.holds(c.Path) {
					s.part.Settled[c.Path] = c.After()
				}
			}
			err = cmp.Or(err, s.part.commit())
		}
		return err
	})
}

// scanAll refuses a path without a change, which is most likely a slip.
func (r *Review) scanAll(ctx context.Context, parts []*part, paths scope) (all []*scanner, err error) {
	found := map[string]bool{".": true}
	for _, p := range parts {
		s, err := p.scan(ctx, paths)
		if err != nil {
			return nil, err
		}
		for _, c := range s.changes {
			for name := c.Path; !found[name]; name = path.Dir(name) {
				found[name] = true
			}
		}
		all = append(all, s)
	}
	for _, name := range paths {
		if !found[string(name)] {
			return nil, fault.Refusef("name it as 'bellglass diff --stat "+r.Name+"' does", "there is no change at %s", fault.Quote(string(name)))
		}
	}
	return all, nil
}

// scopeOf takes clean paths, relative to the workspace. None means the whole.
func scopeOf(paths []string) (s scope) {
	for _, name := range paths {
		s = append(s, Path(name))
	}
	if s == nil {
		return whole
	}
	return s
}

// HasHistory reports whether anything was ever shown, applied or discarded.
func (r *Review) HasHistory() bool {
	_, err := os.Stat(filepath.Join(r.partDir(0), stateFile))
	return err == nil
}

// Resume readies the review for a new sandbox, which next describes.
func (r *Review) Resume(next Record) error {
	if !slices.EqualFunc(r.Folders, next.Folders, func(a, b Folder) bool { return a.Path == b.Path }) {
		return fault.Refusef("name that workspace, or pick another name", "the review %s is of %s", r.Name, r.Folders[0].Path)
	}
	if err := r.CheckIsWhole(); err != nil {
		return err
	}
	r.Image, r.Size, r.Folders = next.Image, max(r.Size, next.Size), next.Folders
	text, err := json.Marshal(r.Record)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(r.dir, recordFile), text, 0o600, renameio.WithTempDir(r.dir))
}
