package spec

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

const (
	sharedMode = 0o1777
	pageSize   = 4096
)

// scratchMount is a tmpfs whose size may still shrink.
type scratchMount struct {
	claim
	destination      string
	mode, uid, gid   uint32
	noexec, readOnly bool
	// callers marks the caller's own. movable marks one that may become a layer.
	callers, movable bool
}

// scratchOf is scratch that belongs to the user.
func (h *hardening) scratchOf(destination string, room profiles.Room, mode uint32) scratchMount {
	user := h.out.Process.User
	return scratchMount{claim: claimOf(room.For(units.Size(h.result.Limits.Memory)), room.Grows), destination: destination, mode: mode, uid: user.UID, gid: user.GID}
}

// judgeTmpfs keeps a caller's tmpfs, within the profile's ceiling if it has one.
func (h *hardening) judgeTmpfs(m specs.Mount) {
	room := h.Profile.Scratch.Tmpfs
	s := h.scratchOf(m.Destination, room, sharedMode)
	s.callers, s.noexec, s.readOnly = true, isNoexec(m), isReadOnly(m)
	for _, option := range m.Options {
		name, value, _ := strings.Cut(option, "=")
		switch name {
		case "size":
			// A percentage, like any size that does not parse, gets the profile's.
			if size, err := units.ParseSize(value); err == nil && size > 0 && (room.Grows || size <= room.Size) {
				s.claim = claim{int64(size), askedByCaller}
			}
		case "mode":
			if mode, err := strconv.ParseUint(value, 8, 12); err == nil {
				s.mode = uint32(mode) & sharedMode
			}
		}
	}
	h.scratch = append(h.scratch, s)
}

// dropDefaultTmpfs knows the two that containerd gives every container unasked.
func (h *hardening) dropDefaultTmpfs(m specs.Mount) bool {
	if m.Destination == "/run" && hasOption(m, "mode=755") && hasOption(m, "size=65536k") {
		h.changed(wire.RuleMounts, "dropped the tmpfs at /run, which only root could write")
		return true
	}
	return m.Destination == "/dev/shm" && (h.Profile.Scratch.Shm.Size == 0 || hasOption(m, "size=65536k"))
}

// addScratch adds the profile's writable folders where the caller put nothing.
func addScratch(h *hardening) {
	// runsc looks for the literal "/tmp", and else mounts an unsized one.
	if tmp, ok := h.resolveDestination("/tmp"); ok && tmp != "/tmp" {
		h.refuse(wire.RuleRootFilesystem, "the image's /tmp is a link to "+tmp, "use an image in which /tmp is a folder")
	}
	p := h.Profile.Scratch
	for _, place := range []struct {
		name string
		room profiles.Room
	}{{"/tmp", p.Tmp}, {"/var/tmp", p.VarTmp}, {"/dev/shm", p.Shm}} {
		if place.room.Size == 0 || h.result.Role == Pause && place.name != "/tmp" {
			continue
		}
		destination, ok := h.resolveDestination(place.name)
		// The image's links must not lead scratch over a system folder.
		if !ok || h.mounted(destination) || destination != place.name && h.sealed.isSystem(destination) {
			continue
		}
		s := h.scratchOf(destination, place.room, sharedMode)
		s.uid, s.gid = 0, 0
		s.noexec = place.name == "/dev/shm"
		s.movable = !s.noexec
		h.scratch = append(h.scratch, s)
	}
	h.planLayers()
	if p.Disk > 0 && h.Host.InUserNamespace() && h.result.Role != Pause {
		h.putTmpOnDisk()
	}
	h.mountScratch()
}

// mountScratch sizes all scratch, and adds it to the spec.
func (h *hardening) mountScratch() {
	var claims []*claim
	for i := range h.scratch {
		claims = append(claims, &h.scratch[i].claim)
	}
	layers, room := h.result.Layers, h.layersRoom()
	layersClaim := claimOf(room.Size, room.Grows)
	if layers.OnDisk {
		layersClaim.size = int64(h.Profile.Scratch.Disk)
	} else if len(layers.Folders) > 0 {
		claims = append(claims, &layersClaim)
	}
	shareOut(h.result.Limits, claims)
	for _, s := range h.scratch {
		h.mountTmpfs(s)
		h.changed(wire.RuleRootFilesystem, "%s is scratch of %s", h.result.shown(s.destination), units.Size(s.size))
	}
	if h.scratch = nil; len(layers.Folders) > 0 {
		h.mountLayers(layersClaim.size)
	}
}

func (h *hardening) mountTmpfs(s scratchMount) {
	options := append(h.mountOptions(s.destination, !s.readOnly, s.noexec), fmt.Sprintf("size=%d", s.size), fmt.Sprintf("mode=%o", s.mode))
	if s.uid != 0 {
		options = append(options, fmt.Sprintf("uid=%d", s.uid), fmt.Sprintf("gid=%d", s.gid))
	}
	h.out.Mounts = append(h.out.Mounts, specs.Mount{Destination: s.destination, Type: "tmpfs", Source: "tmpfs", Options: options})
}

// addSignpost adds an empty, read-only folder.
func (h *hardening) addSignpost(dir string) {
	h.mountTmpfs(scratchMount{claim: claim{size: pageSize}, destination: dir, mode: 0o755, readOnly: true})
}
