package spec

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/profiles"
)

// systemTrees never become writable, nor does anything in or above them.
var systemTrees = strings.Fields(`/etc /boot /proc /sys /dev /.bellglass /nix/store
	/bin /sbin /lib /lib32 /lib64 /libx32
	/usr/bin /usr/sbin /usr/games /usr/include /usr/lib /usr/lib32 /usr/lib64 /usr/libx32 /usr/libexec
	/usr/local/bin /usr/local/sbin /usr/local/etc /usr/local/include /usr/local/lib /usr/local/lib64 /usr/local/libexec`)

// systemFolders stay read-only too, but images keep their own folders in them.
var systemFolders = []string{"/usr/share", "/usr/local/share"}

// sealed is what no layer may cover.
type sealed struct {
	// trees are systemTrees, by their names and by where the image's links lead.
	trees []string
	// A layer over a place on one of these trails could lead it elsewhere.
	system, programs []string
}

func (h *hardening) findSealed() *sealed {
	s := &sealed{trees: slices.Clone(systemTrees)}
	for i, dir := range slices.Concat(systemTrees, systemFolders) {
		end, _, trail, ok := h.image().follow(dir)
		if !ok {
			end = trail[len(trail)-1]
		}
		if s.system = append(append(s.system, dir), trail...); i < len(systemTrees) {
			s.trees = append(s.trees, end)
		}
	}
	for _, command := range h.Profile.Commands.Allow {
		for _, file := range h.filesBehind(command) {
			if _, _, trail, ok := h.image().follow(file); ok {
				s.programs = append(s.programs, trail...)
			}
		}
	}
	return s
}

// filesBehind lists what decides the code that a listed command runs: its
// program, that program's interpreter, and a script that its arguments name.
func (h *hardening) filesBehind(command profiles.Command) []string {
	cwd := path.Join("/", h.in.Process.Cwd)
	found, file, ok := h.image().lookPath(command.Path, "/", defaultPath)
	if !ok {
		return nil
	}
	files := []string{found}
	content, _ := h.Host.ReadImageFile(file) // a large one is no script
	if line, _, _ := bytes.Cut(content[:min(len(content), 256)], []byte("\n")); bytes.HasPrefix(line, []byte("#!")) {
		for word := range strings.FieldsSeq(string(line[2:])) {
			if found, _, ok := h.image().lookPath(word, cwd, h.askedPath()); ok {
				files = append(files, found)
			}
		}
	}
	for _, pattern := range command.Args {
		name := strings.ReplaceAll(pattern, `\`, "")
		if !path.IsAbs(name) {
			name = path.Join(cwd, name)
		}
		if _, mode, _, ok := h.image().follow(name); ok && mode.IsRegular() {
			files = append(files, name)
		}
	}
	return files
}

func (s *sealed) isSystem(dir string) bool {
	return slices.ContainsFunc(s.trees, func(tree string) bool { return within(tree, dir) }) || holdsAny(dir, s.system)
}

func (s *sealed) holdsProgram(dir string) bool { return holdsAny(dir, s.programs) }

func holdsAny(dir string, places []string) bool {
	return slices.ContainsFunc(places, func(place string) bool { return within(dir, place) })
}
