package spec

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
)

const (
	homeDir    = "/home/" + sandboxName
	sharedMode = 0o1777
	pageSize   = 4096
)

// scratchMount is a tmpfs whose size may still shrink.
type scratchMount struct {
	destination      string
	size             int64
	mode, uid, gid   uint32
	noexec, readOnly bool
}

// judgeTmpfs keeps a caller's tmpfs, with a size no larger than the profile's.
func (h *hardening) judgeTmpfs(m specs.Mount) {
	ceiling := int64(h.Profile.Scratch.Tmpfs)
	user := h.out.Process.User
	s := scratchMount{destination: m.Destination, size: ceiling, mode: sharedMode, uid: user.UID, gid: user.GID, noexec: isNoexec(m), readOnly: isReadOnly(m)}
	for _, option := range m.Options {
		name, value, _ := strings.Cut(option, "=")
		switch name {
		case "size":
			// A percentage, like any size that does not parse, gets the ceiling.
			if size, err := units.ParseSize(value); err == nil && size > 0 {
				s.size = min(int64(size), ceiling)
			}
		case "mode":
			if mode, err := strconv.ParseUint(value, 8, 12); err == nil {
				s.mode = uint32(mode) & sharedMode
			}
		}
	}
	// containerd gives every container these two unasked.
	switch {
	case m.Destination == "/dev/shm" && (h.Profile.Scratch.Shm == 0 || hasOption(m, "size=65536k")):
		return
	case m.Destination == "/run" && hasOption(m, "mode=755") && hasOption(m, "size=65536k"):
		h.changed(wire.RuleMounts, "dropped the tmpfs at /run, which only root could write")
		return
	}
	h.scratch = append(h.scratch, s)
}

// addScratch adds the profile's writable folders where the caller put nothing.
func addScratch(h *hardening) {
	// runsc looks for the literal "/tmp", and else mounts an unsized one.
	if tmp, ok := h.resolveDestination("/tmp"); ok && tmp != "/tmp" {
		h.refuse(wire.RuleRootFilesystem, "the image's /tmp is a link to "+tmp, "use an image in which /tmp is a folder")
	}
	p, user := h.Profile.Scratch, h.out.Process.User
	wanted := []scratchMount{
		{destination: "/tmp", size: int64(p.Tmp), mode: sharedMode},
		{destination: homeDir, size: int64(p.Home), mode: 0o700, uid: user.UID, gid: user.GID},
		{destination: "/var/tmp", size: int64(p.VarTmp), mode: sharedMode},
		{destination: "/dev/shm", size: int64(p.Shm), mode: sharedMode, noexec: true},
	}
	if h.result.Role == Pause {
		wanted = wanted[:1]
	}
	h.result.home = "/tmp"
	for _, s := range wanted {
		if s.size == 0 {
			continue
		}
		destination, ok := h.resolveDestination(s.destination)
		if !ok {
			continue
		}
		if s.destination == homeDir {
			h.result.home = destination
		}
		if s.destination = destination; !h.mounted(destination) {
			h.scratch = append(h.scratch, s)
		}
	}
	h.mountScratch()
}

// scratchBudget is how much tmpfs a memory limit has room for. Files there
// count as memory, and a sandbox that they push over the limit dies whole.
func scratchBudget(limits Limits) int64 {
	return max(limits.Memory-wire.MinMemory, wire.MinMemory/4) / 4 * 3
}

func wholePages(size int64) int64 { return max(size/pageSize, 1) * pageSize }

// mountScratch shrinks all scratch in proportion until it fits the budget.
func (h *hardening) mountScratch() {
	var total float64
	for _, s := range h.scratch {
		total += float64(s.size)
	}
	share := float64(scratchBudget(h.result.Limits)) / total
	for _, s := range h.scratch {
		if share < 1 {
			if s.size = int64(float64(s.size) * share); s.size > mib {
				s.size -= s.size % mib
			}
		}
		s.size = wholePages(s.size)
		options := append(h.mountOptions(s.destination, !s.readOnly, s.noexec), fmt.Sprintf("size=%d", s.size), fmt.Sprintf("mode=%o", s.mode))
		if s.uid != 0 {
			options = append(options, fmt.Sprintf("uid=%d", s.uid), fmt.Sprintf("gid=%d", s.gid))
		}
		h.out.Mounts = append(h.out.Mounts, specs.Mount{Destination: s.destination, Type: "tmpfs", Source: "tmpfs", Options: options})
		h.changed(wire.RuleRootFilesystem, "%s is scratch of %s", s.destination, units.Size(s.size))
	}
	h.scratch = nil
}
