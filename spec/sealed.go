package spec

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/wire"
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
	// scripts are folders in which a listed pattern may name any file.
	scripts []string
}

func (h *hardening) findSealed() *sealed {
	s := &sealed{trees: slices.Clone(systemTrees)}
	for i, dir := range slices.Concat(systemTrees, systemFolders) {
		trail := h.trailOf(dir)
		if s.system = append(s.system, trail...); i < len(systemTrees) {
			s.trees = append(s.trees, trail[len(trail)-1])
		}
	}
	for _, command := range h.Profile.Commands.Allow {
		files, folders := h.scriptsOf(command)
		for _, file := range slices.Concat(h.programsOf(command), files, folders) {
			s.programs = append(s.programs, h.trailOf(file)...)
		}
		for _, dir := range folders {
			trail := h.trailOf(dir)
			s.scripts = append(s.scripts, trail[len(trail)-1])
		}
	}
	return s
}

// trailOf begins with name, and ends with where that leads, or would if it existed.
func (h *hardening) trailOf(name string) []string {
	end, _, trail, err := h.image().follow(name)
	if errors.Is(err, errTangled) {
		h.refuse(wire.RuleWritable, "cannot resolve "+name+" in the image: "+err.Error(), "repair the image")
	} else if err == nil {
		trail = append(trail, end)
	}
	return append([]string{name}, trail...)
}

// programsOf lists a command's program, its interpreter, and the places that
// are searched before that.
func (h *hardening) programsOf(command profiles.Command) []string {
	const kernelReads = 256
	found, file, ok := h.image().lookPath(command.Path, "/", defaultPath)
	if !ok {
		return nil
	}
	files := []string{found}
	start, _ := h.Host.ReadImageStart(file, kernelReads) // runsc could not read it either
	line, _, _ := bytes.Cut(start, []byte("\n"))
	if words, isScript := bytes.CutPrefix(line, []byte("#!")); isScript {
		for word := range strings.FieldsSeq(string(words)) {
			if found, _, ok := h.image().lookPath(word, h.askedDir(), h.askedPath()); ok {
				searched := candidates(word, h.askedDir(), h.askedPath())
				files = append(files, searched[:slices.Index(searched, found)+1]...)
			}
		}
	}
	return files
}

// scriptsOf lists the files that a command's arguments name, and the folders
// in which a pattern that looks like a path could match.
func (h *hardening) scriptsOf(command profiles.Command) (files, folders []string) {
	inImage := func(name string) (string, fs.FileMode) {
		if !path.IsAbs(name) {
			name = path.Join(h.askedDir(), name)
		}
		_, mode, _, err := h.image().follow(name)
		if errors.Is(err, fs.ErrNotExist) {
			mode = fs.ModeIrregular
		}
		return path.Clean(name), mode
	}
	for _, pattern := range command.Args {
		if name, mode := inImage(strings.ReplaceAll(pattern, `\`, "")); mode.IsRegular() {
			files = append(files, name)
			continue
		}
		compiled, err := regexp.Compile(pattern)
		if err != nil || !strings.Contains(pattern, "/") && !strings.Contains(pattern, `\.`) {
			continue
		}
		prefix, isLiteral := compiled.LiteralPrefix()
		if dir, mode := inImage(path.Dir(prefix)); !isLiteral && mode.IsDir() {
			folders = append(folders, dir)
		}
	}
	return files, folders
}

func (s *sealed) isSystem(dir string) bool { return liesInAny(dir, s.trees) || holdsAny(dir, s.system) }

// isSystemByName owes nothing to the image.
func isSystemByName(dir string) bool {
	return liesInAny(dir, systemTrees) || holdsAny(dir, systemTrees) || holdsAny(dir, systemFolders)
}

func (s *sealed) holdsProgram(dir string) bool {
	return holdsAny(dir, s.programs) || liesInAny(dir, s.scripts)
}

func liesInAny(dir string, trees []string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return within(tree, dir) })
}

func holdsAny(dir string, places []string) bool {
	return slices.ContainsFunc(places, func(place string) bool { return within(dir, place) })
}
