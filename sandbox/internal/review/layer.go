package review

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/aside"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
)

// DiffLayer compares a running sandbox's working folder with the image whose root is given.
func DiffLayer(ctx context.Context, layer wire.Layer, root string, options DiffOptions) (report Report, err error) {
	s := scanner{ctx: ctx}
	for dir, t := range map[*string]*tree{&root: &s.base, &layer.View: &s.view, &layer.Upper: &s.upper} {
		if *t, err = openTree(*dir); err != nil {
			return report, fault.Failf("try again while it runs", "cannot read the sandbox's working folder: %w", err)
		}
		defer t.close()
	}
	// Where the image has no such folder, a tree with no root has nothing.
	if s.base.root, err = aside.Open(s.base.root, "."+layer.Path, unix.O_PATH|unix.O_DIRECTORY); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return report, err
	}
	defer s.base.close()
	s.view.budget = new(int64(layerBudget))
	s.upper.budget = s.view.budget
	for _, name := range options.scope() {
		s.scope = append(s.scope, Path(path.Join(layer.Dir, string(name))))
	}
	if err := s.run(); err != nil {
		return report, err
	}
	s.changes = slices.DeleteFunc(s.changes, func(c *Change) bool { return !within(layer.Dir, c.Path) || c.Path == layer.Dir && c.Held == "" })
	err = report.add(&s, func(name string) string { return strings.TrimPrefix(name, layer.Dir+"/") }, &options)
	return report, err
}

// layerBudget is more than scratch holds, but for hard links.
const layerBudget = 64 << 30

// namesInLayer asks the view what is gone, since an image's overlay can also
// rename a folder, and keep only a file's metadata.
func (s *scanner) namesInLayer(at *place, seen entry) (written, names []string, err error) {
	var before []string
	if at.host.Kind == Dir {
		if before, err = s.base.names(at.path); err != nil {
			return nil, nil, err
		}
	}
	if seen.Kind != Dir {
		return nil, sorted(before), nil
	}
	now, err := s.view.names(at.path)
	now = sorted(now)
	_, wasRenamed := s.upper.attribute(at.path, "trusted.overlay.redirect")
	if at.replaced = at.replaced || wasRenamed || at.host.Kind != Dir; at.replaced || err != nil {
		return now, sorted(now, before), err
	}
	if s.upper.look(at.path).Kind == Dir {
		written, err = s.upper.names(at.path)
	}
	gone := slices.DeleteFunc(before, func(name string) bool { _, found := slices.BinarySearch(now, name); return found })
	return sorted(written), sorted(written, gone), err
}
