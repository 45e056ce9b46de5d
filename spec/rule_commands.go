package spec

import (
	"fmt"
	"path"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/internal/wire/inside"
)

func limitCommand(h *hardening) {
	if h.result.Role == Pause {
		return
	}
	if h.Profile.Commands.Allow == nil {
		h.checkCommand(h.out.Process, h.result)
		return
	}
	// runsc follows the links in a volume, so a mount inside one can be led
	// over a listed program. A check for links would race with the workload.
	// A layer holds only the image's links until the container runs, and a restore refuses others on the way to a mount.
	for _, outer := range h.out.Mounts {
		for _, inner := range h.out.Mounts {
			if outer.Type == "bind" && !h.isLayer(outer) && inner.Destination != outer.Destination && within(outer.Destination, inner.Destination) {
				h.refuse(wire.RuleCommands, inner.Destination+" is mounted inside the volume at "+outer.Destination+", which commands.allow rules out",
					"move one of the two, so that they stand side by side")
			}
		}
	}
	h.checkCommand(h.out.Process, h.result)
}

func (v *verdict) checkCommand(p *specs.Process, container *Result) {
	if v.checkInitVerbs(p.Args) {
		v.checkListed(p, container)
	}
}

// checkInitVerbs holds with or without a list, since the policy server too
// judges only what the arguments show.
func (v *verdict) checkInitVerbs(args []string) (ok bool) {
	for ; inside.IsInit(args) && len(args) > 1; args = inside.Started(args) {
		switch {
		case !slices.Contains(inside.Verbs(), args[1]):
			v.refuse(wire.RuleCommands, fmt.Sprintf("%s may not be started with %.40q", wire.Init, args[1]), "start the program itself, or use 'bellglass exec -d' for a job")
			return false
		case args[1] == inside.Shell && !inside.IsLine(args[2:]):
			v.refuse(wire.RuleCommands, fmt.Sprintf("%s %s runs only sh -c LINE", wire.Init, inside.Shell), "use 'bellglass exec --shell'")
			return false
		}
	}
	return true
}

// checkListed holds a process to the profile's list of programs. It then
// names the program by the listed path, so that runsc starts the file that was
// judged and not one that the workload has since put on PATH.
func (v *verdict) checkListed(p *specs.Process, container *Result) {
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
			v.checkListed(&specs.Process{Args: inside.Started(p.Args), Cwd: p.Cwd, Env: p.Env}, container)
			return
		}
	}
	if listed {
		v.refuse(wire.RuleCommands, "the profile does not allow these arguments to "+name, "change them, or add an entry for them to commands.allow")
		return
	}
	v.refuse(wire.RuleCommands, fmt.Sprintf("the profile does not allow the program %s (%s)", name, file), fmt.Sprintf("add %q to commands.allow in the profile", path.Base(name)))
}
