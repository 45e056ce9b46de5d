package review

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/bellglass/bellglass/test/assert"
)

// node is an entry as a sandbox sees it.
type node struct {
	kind Kind
	mode fs.FileMode
	// text is a file's content, or a link's target.
	text string
	// written is set once an overlay would have it in its upper folder, and fresh if it was made there.
	written, fresh bool
}

// model is a tree by its paths.
type model map[string]node

var (
	anyName = rapid.SampledFrom([]string{"a", "b", "c", "d", "a b", "-x", `"q\`, "caf\xe9", "é", "new\nline", "tab\t", "a.b"})
	anyLine = rapid.SampledFrom([]string{"one\n", "two\n", "three\r\n", "\n", "-- a\n", "++ b\n", "\\ No newline\n", "\xff\n", "last"})
	anyText = rapid.OneOf(
		rapid.Map(rapid.SliceOfN(anyLine, 0, 12), func(lines []string) string { return strings.Join(lines, "") }),
		rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 200), func(bytes []byte) string { return "\x00" + string(bytes) }),
		rapid.Just(strings.Repeat("\x00", 3*blockSize)+"end"),
	)
	anyMode = map[Kind]*rapid.Generator[fs.FileMode]{
		File: rapid.SampledFrom([]fs.FileMode{0o644, 0o755, 0o600, 0o444}),
		Dir:  rapid.SampledFrom([]fs.FileMode{0o755, 0o700, 0o555}),
		Link: rapid.Just(fs.FileMode(0)),
	}
)

// outside is the target of the links that are held back.
const outside = "/etc/passwd"

func (m model) paths() []string { return slices.Sorted(maps.Keys(m)) }

func (m model) drawPlace(t *rapid.T) string {
	folders := append([]string{"."}, slices.DeleteFunc(m.paths(), func(name string) bool { return m[name].kind != Dir })...)
	return path.Join(rapid.SampledFrom(folders).Draw(t, "folder"), anyName.Draw(t, "name"))
}

func (m model) remove(name string) {
	maps.DeleteFunc(m, func(other string, _ node) bool { return within(name, other) })
	m.copyUp(path.Dir(name))
}

func (m model) copyUp(name string) {
	for ; name != "."; name = path.Dir(name) {
		n := m[name]
		n.written = true
		m[name] = n
	}
}

func (m model) put(name string, n node) {
	m.remove(name)
	n.written, n.fresh = true, true
	m[name] = n
}

// edit makes, replaces, changes, renames or removes something.
func (m model) edit(t *rapid.T, targets []string) {
	action := "make"
	if len(m) > 0 {
		action = rapid.SampledFrom([]string{"make", "make", "replace", "append", "chmod", "touch", "rename", "remove"}).Draw(t, "action")
	}
	name := m.drawPlace(t)
	if action != "make" {
		name = rapid.SampledFrom(m.paths()).Draw(t, "path")
	}
	switch n := m[name]; action {
	case "make", "replace":
		n = node{kind: rapid.SampledFrom([]Kind{File, Dir, File, Dir, Link}).Draw(t, "kind")}
		if n.mode = anyMode[n.kind].Draw(t, "mode"); n.kind == File {
			n.text = anyText.Draw(t, "text")
		} else if n.kind == Link {
			n.text = rapid.SampledFrom(targets).Draw(t, "target")
		}
		m.put(name, n)
	case "remove":
		m.remove(name)
	case "rename":
		if to := m.drawPlace(t); !within(name, to) && !within(to, name) {
			for _, old := range m.paths() {
				if within(name, old) {
					m.put(to+strings.TrimPrefix(old, name), m[old])
				}
			}
			m.remove(name)
		}
	default:
		if action == "chmod" {
			n.mode = anyMode[n.kind].Draw(t, "mode")
		} else if action == "append" && n.kind == File {
			n.text += anyLine.Draw(t, "line")
		}
		m[name] = n
		m.copyUp(name)
	}
}

// write makes the tree in dir. Over a base it makes an overlay's upper folder instead.
func (m model) write(t assert.T, dir string, base model) {
	for _, name := range m.paths() {
		switch n, place := m[name], filepath.Join(dir, name); {
		case base != nil && !n.written:
		case n.kind == Link:
			assert.NoError(t, os.Symlink(n.text, place))
		case n.kind == File:
			assert.NoError(t, os.WriteFile(place, []byte(n.text), n.mode))
		default:
			if assert.NoError(t, os.Mkdir(place, 0o700)); base != nil && n.fresh {
				assert.NoError(t, unix.Setxattr(place, "user.overlay.opaque", []byte("y"), 0))
			}
		}
	}
	for name := range base {
		if parent := m[path.Dir(name)]; m[name].kind == Absent && (path.Dir(name) == "." || parent.kind == Dir && !parent.fresh) {
			assert.NoError(t, unix.Mknod(filepath.Join(dir, name), unix.S_IFCHR, 0))
		}
	}
	for name, n := range m {
		if n.kind == Dir && (base == nil || n.written) {
			assert.NoError(t, os.Chmod(filepath.Join(dir, name), n.mode))
		}
	}
}

func (m model) snapshot() snapshot {
	all := snapshot{}
	for name, n := range m {
		all[name] = map[Kind]string{Link: "link " + n.text, Dir: fmt.Sprintf("folder %o", n.mode), File: fmt.Sprintf("file %o %q", n.mode, n.text)}[n.kind]
	}
	return all
}
