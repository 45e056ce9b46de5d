package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/profiles"
)

// Tmpfs is an empty scratch folder, whose files count as the sandbox's memory.
type Tmpfs struct {
	// Target is an absolute path inside.
	Target string
	// Size is in bytes. It may pass the profile's scratch.tmpfs, which zero stands
	// for, but shrinks if the memory limit has no room for it.
	Size int64
	// Mode holds permissions and [fs.ModeSticky]. Zero is the mode of /tmp.
	Mode   fs.FileMode
	NoExec bool
}

func (t Tmpfs) mount() (specs.Mount, error) {
	m := specs.Mount{Type: "tmpfs", Source: "tmpfs", Destination: t.Target}
	if t.Size < 0 || t.Mode&^(fs.ModePerm|fs.ModeSticky) != 0 {
		return m, fault.Refusef("give a size above zero, and a mode of permissions and the sticky bit", "the tmpfs at %s is not valid", t.Target)
	}
	if t.Size != 0 {
		m.Options = append(m.Options, fmt.Sprintf("size=%d", t.Size))
	}
	if t.Mode&fs.ModeSticky != 0 {
		m.Options = append(m.Options, fmt.Sprintf("mode=1%03o", t.Mode.Perm()))
	} else if t.Mode != 0 {
		m.Options = append(m.Options, fmt.Sprintf("mode=%o", t.Mode))
	}
	if t.NoExec {
		m.Options = append(m.Options, "noexec")
	}
	return m, checkInside("the tmpfs", t.Target)
}

// binds returns the spec's mounts, and the entries of mounts.allow for them.
func binds(mounts []Mount) (binds []specs.Mount, allowed []profiles.HostPath, err error) {
	for _, m := range mounts {
		if err := checkInside("the mount's target", m.Target); err != nil {
			return nil, nil, err
		}
		source, err := hostPath(m.Source)
		if err != nil {
			return nil, nil, err
		}
		binds = append(binds, bind(source, m.Target, m.Writable))
		if i := slices.IndexFunc(allowed, func(p profiles.HostPath) bool { return p.Path == source }); i >= 0 {
			allowed[i].Writable = allowed[i].Writable || m.Writable
		} else if !isSweeping(source) {
			allowed = append(allowed, profiles.HostPath{Path: source, Writable: m.Writable})
		}
	}
	// The shim would take a read-only entry inside a writable one for a ban on the whole.
	all := slices.Clone(allowed)
	allowed = slices.DeleteFunc(allowed, func(part profiles.HostPath) bool {
		return !part.Writable && slices.ContainsFunc(all, func(whole profiles.HostPath) bool {
			return whole.Writable && strings.HasPrefix(part.Path, whole.Path+"/")
		})
	})
	return binds, allowed, nil
}

func bind(source, target string, writable bool) specs.Mount {
	access := "ro"
	if writable {
		access = "rw"
	}
	return specs.Mount{Type: "bind", Source: source, Destination: target, Options: []string{"rbind", access}}
}

// isSweeping reports whether a folder is a whole home or more, with its keys.
// To mount one is mostly a slip, so it takes an entry in the config as well.
func isSweeping(dir string) bool {
	home, _ := os.UserHomeDir()
	home, _ = filepath.EvalSymlinks(home)
	return dir == home || slices.Contains([]string{"/", "/home", "/Users"}, filepath.Dir(dir))
}

// hostPath makes a path absolute. It follows no link that an earlier sandbox
// may have left in a shared folder.
func hostPath(given string) (string, error) {
	if given == "" {
		return "", fault.Refusef("name a file or a folder", "a mount has no source")
	}
	resolved, err := hostpath.Resolve(given)
	if link, ok := errors.AsType[*hostpath.LinkError](err); ok {
		return "", fault.Refusef("if you mean that place, name it without the link", "%w", link)
	} else if err != nil {
		return "", fault.Refusef("check the path and its permissions", "cannot mount %s: %w", given, err)
	}
	return resolved, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
