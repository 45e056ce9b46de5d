package spec

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

// Layers are the folders that the shim must build on the host, all within one bound.
type Layers struct {
	Folders []Layer
	Size    int64
	// OnDisk puts them on the disk that holds DiskDir, and not in memory.
	OnDisk bool
	// UID and GID are the sandbox's user, as the shim sees it.
	UID, GID uint32
}

// InMemory is how much of the sandbox's memory they may fill.
func (l Layers) InMemory() int64 {
	if l.OnDisk {
		return 0
	}
	return l.Size
}

// Layer is one writable folder.
type Layer struct {
	// Path is its place in the image, with no link in it. The hardened spec names Target.
	Path, Target string
	// Fresh is set where it starts empty, and so needs no overlay.
	Fresh bool
	// Mode holds its permissions and its sticky bit, as for chmod(2).
	Mode uint32
	// Dirs, relative to it, must exist and be the user's.
	Dirs []string
	// Volume, if set, has the files that it starts with, in the place of the image.
	Volume *AnonymousVolume

	why string
	// apart marks scratch that is a mount of its own even inside another layer.
	apart bool
}

// DiskDir is the folder of the bundle that containerd keeps on disk, and removes with it.
const DiskDir = "work"

// planLayers turns the wishes, and the scratch that cannot be a tmpfs, into layers.
func (h *hardening) planLayers() {
	layers, p := &h.result.Layers, h.Profile.Scratch
	layers.OnDisk = p.Disk > 0 && !h.Host.InUserNamespace() && h.result.Role != Pause
	var all []Layer
	h.scratch = slices.DeleteFunc(h.scratch, func(s scratchMount) bool {
		shows := h.layered() && !h.Host.ImageDirIsEmpty(s.destination) && h.obstacle(s.destination) == ""
		moves := s.movable && (shows || layers.OnDisk || h.sharesWithDocker(s.destination))
		if moves {
			all = append(all, Layer{Path: s.destination, Fresh: !shows, Mode: s.mode, why: "scratch", apart: true})
			h.movedRoom += s.size
		}
		return moves
	})
	for _, w := range h.wishes {
		layer := Layer{Path: w.dir, Fresh: h.Host.ImageDirIsEmpty(w.dir), Mode: 0o755, why: w.why}
		if mode, _, err := h.Host.LstatInImage(w.dir); err == nil {
			// root needed no permission on a folder of its own, and the user does.
			if layer.Mode = uint32(mode.Perm()) | 0o700; mode&fs.ModeSticky != 0 {
				layer.Mode |= unix.S_ISVTX
			}
		}
		if !h.mounted(w.dir) {
			all = append(all, layer)
		}
	}
	slices.SortStableFunc(all, func(a, b Layer) int { return strings.Compare(a.Path, b.Path) })
	for _, layer := range all {
		if layer.Volume = h.anonymous[layer.Path]; layer.Volume != nil {
			layer.Fresh, layer.apart = true, !slices.ContainsFunc(layers.Folders, func(l Layer) bool { return l.Path == layer.Path })
		}
		if outer := h.layerOver(layer.Path); outer != nil && !layer.apart {
			outer.need(layer.Path)
			continue
		}
		layer.Target = filepath.Join(h.Bundle, WorkDir, "layers", strconv.Itoa(len(layers.Folders)))
		layers.Folders = append(layers.Folders, layer)
	}
}

// layerOver returns the layer in which place lies, unless other scratch comes between.
func (h *hardening) layerOver(place string) *Layer {
	folders := h.result.Layers.Folders
	for i, layer := range slices.Backward(folders) {
		between := func(s scratchMount) bool { return within(layer.Path, s.destination) && within(s.destination, place) }
		if within(layer.Path, place) && !slices.ContainsFunc(h.scratch, between) {
			return &folders[i]
		}
	}
	return nil
}

func (l *Layer) need(dir string) {
	if parts, _ := below(l.Path, dir); len(parts) > 0 && !slices.Contains(l.Dirs, path.Join(parts...)) {
		l.Dirs = append(l.Dirs, path.Join(parts...))
	}
}

// layersRoom is what the layers ask of the memory.
func (h *hardening) layersRoom() profiles.Room {
	p, memory := h.Profile.Scratch, units.Size(h.result.Limits.Memory)
	room := cmp.Or(p.Layers, profiles.AutoLayers)
	if room.Size = room.For(memory); room.Grows && !p.Home.Grows && p.Home.Size > room.Size {
		room = p.Home // which lies in them
	}
	room.Size += units.Size(h.movedRoom)
	return room
}

// mountLayers adds the planned layers to the spec.
func (h *hardening) mountLayers(size int64) {
	layers, user := &h.result.Layers, h.out.Process.User
	layers.Size, layers.UID, layers.GID = size, user.UID, user.GID
	if h.Host.Rootless() && h.result.Role == Standalone && h.in.Process.User.UID == 0 &&
		slices.ContainsFunc(layers.Folders, func(l Layer) bool { return !l.Fresh }) {
		h.swapWithRoot()
	}
	if len(h.out.Linux.UIDMappings) > 0 {
		layers.UID, layers.GID = 0, 0
	}
	for _, layer := range layers.Folders {
		options := append([]string{"rbind", "rprivate"}, h.mountOptions(layer.Path, true, false)...)
		if !layer.Fresh || layer.Volume != nil {
			// gVisor then remaps a file that is copied up while it is mapped.
			options = append(options, "overlayfs_stale_read")
		}
		h.out.Mounts = append(h.out.Mounts, specs.Mount{Destination: layer.Path, Type: "bind", Source: layer.Target, Options: options})
		h.changed(wire.RuleWritable, "%s is writable (%s)", h.result.shown(layer.Path), layer.why)
	}
	medium := "in memory"
	if layers.OnDisk {
		medium = "on disk"
	}
	h.changed(wire.RuleWritable, "the writable folders share %s %s, until the container ends", units.Size(size), medium)
}

func (h *hardening) isLayer(m specs.Mount) bool {
	return slices.ContainsFunc(h.result.Layers.Folders, func(l Layer) bool { return l.Target == m.Source })
}

// prepareMountPoints follows all rules that add mounts. runsc would make their
// parents root's, and cannot make a working folder in the read-only root.
func prepareMountPoints(h *hardening) {
	for _, m := range h.out.Mounts {
		parent := path.Dir(m.Destination)
		if top := h.covering(parent); top != nil && h.isLayer(*top) {
			h.layerOver(parent).need(parent)
		}
	}
	cwd, err := h.Host.ResolveInImage(h.askedDir())
	if err != nil || cwd == "/" || h.covering(cwd) != nil || slices.ContainsFunc(h.out.Mounts, func(m specs.Mount) bool { return within(cwd, m.Destination) }) {
		return
	}
	if _, _, err := h.Host.LstatInImage(cwd); errors.Is(err, fs.ErrNotExist) {
		h.addSignpost(cwd)
	}
}
