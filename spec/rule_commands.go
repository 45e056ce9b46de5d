package spec

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// maxLinks is the kernel's own limit on the links in one path.
const maxLinks = 40

func limitCommand(h *hardening) {
	if h.result.Role == Pause || h.Profile.Commands.Allow == nil {
		return
	}
	// runsc follows the links in a volume, so a mount inside one can be led
	// over a listed program. A check for links would race with the workload.
	for _, outer := range h.out.Mounts {
		for _, inner := range h.out.Mounts {
			if outer.Type == "bind" && inner.Destination != outer.Destination && within(outer.Destination, inner.Destination) {
				h.refuse(wire.RuleCommands, inner.Destination+" is mounted inside the volume at "+outer.Destination+", which commands.allow rules out",
					"move one of the two, so that they stand side by side")
			}
		}
	}
	h.checkCommand(h.out.Process, h.result)
}

// checkCommand holds a process to the profile's list of programs. It then
// names the program by the listed path, so that runsc starts the file that was
// judged and not one that the workload has since put on PATH.
func (v *verdict) checkCommand(p *specs.Process, container *Result) {
	allowed := container.profile.Commands.Allow
	if allowed == nil || len(p.Args) == 0 {
		return
	}
	image := imageView{container.host, container.Spec.Mounts}
	name := p.Args[0]
	_, file, found := image.lookPath(name, p.Cwd, environment(p.Env).get("PATH"))
	if !found {
		v.refuse(wire.RuleCommands, name+" is no program of the image itself", "start one that the profile's commands.allow lists; those on volumes and in scratch never count")
		return
	}
	listed := false
	for _, command := range allowed {
		// The name counts too: one file, such as busybox, may be many programs.
		if path.Base(command.Path) != path.Base(name) {
			continue
		}
		listedPath, listedFile, _ := image.lookPath(command.Path, "/", defaultPath)
		if listedFile != file {
			continue
		}
		if listed = true; command.Accepts(p.Args[1:]) {
			p.Args[0] = listedPath
			v.checkCommand(&specs.Process{Args: wire.Spawned(p.Args), Cwd: p.Cwd, Env: p.Env}, container)
			return
		}
	}
	if listed {
		v.refuse(wire.RuleCommands, "the profile does not allow these arguments to "+name, "change them, or add an entry for them to commands.allow")
		return
	}
	v.refuse(wire.RuleCommands, fmt.Sprintf("the profile does not allow the program %s (%s)", name, file), fmt.Sprintf("add %q to commands.allow in the profile", path.Base(name)))
}

// imageView is the part of the image that no mount hides. Only that is
// read-only for certain.
type imageView struct {
	host   Host
	mounts []specs.Mount
}

// lookPath finds a program as runsc would. It returns the path by which it was
// found, and the file to which that leads.
func (i imageView) lookPath(name, cwd, search string) (found, file string, ok bool) {
	var candidates []string
	switch {
	case path.IsAbs(name):
		candidates = []string{name}
	case strings.Contains(name, "/"):
		candidates = []string{path.Join(cwd, name)}
	default:
		for dir := range strings.SplitSeq(search, ":") {
			if path.IsAbs(dir) {
				candidates = append(candidates, path.Join(dir, name))
			}
		}
	}
	for _, candidate := range candidates {
		if file, ok := i.program(candidate); ok {
			return candidate, file, true
		}
	}
	return "", "", false
}

// program follows a path to an executable file, without entering any mount.
func (i imageView) program(name string) (file string, ok bool) {
	file = "/"
	mode := fs.ModeDir
	for todo, links := strings.Split(name, "/"), 0; len(todo) > 0; {
		next := path.Join(file, todo[0])
		todo = todo[1:]
		if !mode.IsDir() || slices.ContainsFunc(i.mounts, func(m specs.Mount) bool { return m.Destination == next }) {
			return "", false
		}
		nextMode, target, err := i.host.LstatInImage(next)
		switch {
		case err != nil || links == maxLinks:
			return "", false
		case nextMode&fs.ModeSymlink == 0:
			file, mode = next, nextMode
			continue
		case path.IsAbs(target):
			file = "/"
		}
		todo = append(strings.Split(target, "/"), todo...)
		links++
	}
	if !mode.IsRegular() || mode&0o111 == 0 {
		return "", false
	}
	return file, true
}
