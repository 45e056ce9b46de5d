package review

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// movedRefs lists the refs whose value differs. One that git has only packed is none of them.
func (s *scanner) movedRefs() (moved []Ref) {
	loose, packed := map[string]*Change{}, map[string][2]map[string]string{}
	names := map[string]string{} // each ref's git folder
	for _, c := range s.changes {
		switch {
		case !c.isRef() || c.Held != "" && c.Held != heldHistory:
		case c.Path == path.Join(c.GitDir, "packed-refs"):
			sides := [2]map[string]string{s.packedRefs(s.base, c.GitDir), s.packedRefs(s.view, c.GitDir)}
			packed[c.GitDir] = sides
			for i, side := range sides {
				for name, value := range side {
					if sides[1-i][name] != value {
						names[name] = c.GitDir
					}
				}
			}
		default:
			loose[c.Path], names[c.Path] = c, c.GitDir
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		dir := names[name]
		if _, found := packed[dir]; !found {
			same := s.packedRefs(s.base, dir)
			packed[dir] = [2]map[string]string{same, same}
		}
		before := s.refText(s.base, name, maxRef)
		after := before
		if loose[name] != nil {
			after = s.refText(s.view, name, maxRef)
		}
		if ref := (Ref{name, cmp.Or(before, packed[dir][0][name]), cmp.Or(after, packed[dir][1][name])}); ref.Before != ref.After {
			moved = append(moved, ref)
		}
	}
	return moved
}

// maxRef is more than any ref's text.
const maxRef = 512

// packedRefs has each under the path that it would have as a file.
func (s *scanner) packedRefs(t tree, gitDir string) map[string]string {
	refs := map[string]string{}
	for line := range strings.Lines(s.refText(t, path.Join(gitDir, "packed-refs"), maxText)) {
		if value, name, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "refs/") {
			refs[path.Join(gitDir, name)] = value
		}
	}
	return refs
}

func (s *scanner) refText(t tree, name string, most int64) string {
	size := t.look(name).Size
	text := make(memory, min(size, most))
	if _, err := (tree{root: t.root}).copyTo(s.ctx, text, name, int64(len(text))); size == 0 || err != nil {
		return ""
	}
	return strings.TrimSpace(string(text))
}
