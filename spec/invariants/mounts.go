package invariants

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runc/libcontainer/configs"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/profiles"
)

// kernelFilesystems gives the one place for each of gVisor's own filesystems.
var kernelFilesystems = map[string]string{"proc": "/proc", "sysfs": "/sys", "cgroup": "/sys/fs/cgroup", "devpts": "/dev/pts"}

func under(dir, name string) bool {
	return strings.HasPrefix(path.Clean(name)+"/", path.Clean(dir)+"/")
}

func checkRoot(r *reading) {
	r.require(r.runc.Readonlyfs, "the root filesystem is writable")
	r.require(under(r.Bundle, r.runc.Rootfs), "the root filesystem %s lies outside the bundle", r.runc.Rootfs)
	r.require(r.runc.RootPropagation&unix.MS_SHARED == 0, "the root filesystem has shared propagation")
}

func checkMounts(r *reading) {
	taken := map[string]bool{}
	for _, m := range r.runc.Mounts {
		place := path.Join("/", m.Destination)
		r.require(!taken[place], "two mounts land on %s", place)
		for earlier := range taken { // such as a mask, or a read-only part
			r.require(earlier == place || !under(place, earlier), "the mount at %s covers the one at %s", place, earlier)
		}
		taken[place] = true

		r.require(m.Flags&unix.MS_NOSUID != 0, "%s honours setuid", place)
		r.require(m.Flags&unix.MS_NODEV != 0 || place == "/dev" || m.Device == "devpts", "%s honours device files", place)
		r.require(r.Profile.Scratch.Exec || m.Flags&(unix.MS_RDONLY|unix.MS_NOEXEC) != 0, "%s is writable and executable", place)
		r.require(!slices.ContainsFunc(m.PropagationFlags, func(flags int) bool { return flags&unix.MS_SHARED != 0 }), "%s has shared propagation", place)
		r.require(m.IDMapping == nil && m.RecAttr == nil, "%s has its own ID mapping or recursive flags", place)

		switch m.Device {
		case "bind", "tmpfs":
			r.require(place != "/" && !under("/proc", place) && !under("/sys", place), "a mount covers %s", place)
			// runsc opens sources by name, so each must be one that the shim pinned.
			r.require(m.Device == "tmpfs" || under(r.Bundle, m.Source), "%s comes straight from the host's %s", place, m.Source)
		default:
			r.require(kernelFilesystems[m.Device] == place, "%s has the type %q", place, m.Device)
			r.require(!under("/sys", place) || m.Flags&unix.MS_RDONLY != 0, "%s is writable", place)
		}
	}
}

func checkScratch(r *reading) {
	s := r.Profile.Scratch
	var largest, total int64
	for _, room := range []profiles.Room{s.Tmp, s.Home, s.VarTmp, s.Shm, s.Tmpfs} {
		largest = max(largest, int64(room.For(units.Size(r.runc.Cgroups.Memory))))
	}
	if s.Tmpfs.Grows { // no ceiling but the memory
		largest = r.runc.Cgroups.Memory
	}
	hasTmp := false
	for _, m := range r.runc.Mounts {
		hasTmp = hasTmp || m.Destination == "/tmp"
		switch {
		case m.Device != "tmpfs":
		case m.Destination == "/dev": // runsc ignores its size
			mode := tmpfsOption(m, "mode", 8)
			r.require(mode != 0 && mode&0o022 == 0 && tmpfsOption(m, "uid", 10) == 0, "the user can write to /dev")
		default:
			size := tmpfsOption(m, "size", 10)
			if r.require(size > 0 && size <= largest, "the tmpfs at %s has no size, or more than the profile gives", m.Destination) {
				total += size
			}
		}
	}
	r.require(hasTmp, "nothing is mounted at /tmp, so runsc would add a tmpfs without a size")
	total += r.LayersInMemory
	r.require(total < r.runc.Cgroups.Memory, "scratch of %d bytes can exhaust the memory limit", total)
}

// systemFolders must stay read-only, with all that is in them or above them.
var systemFolders = []string{"/etc", "/bin", "/sbin", "/lib", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/local/bin", "/usr/local/sbin", "/usr/local/lib"}

func (r *reading) isLayer(source string) bool { return under(r.Bundle+"/bellglass/layers", source) }

func checkLayers(r *reading) {
	for _, m := range r.runc.Mounts {
		if m.Device == "bind" && r.isLayer(m.Source) {
			overlaps := func(dir string) bool { return under(dir, m.Destination) || under(m.Destination, dir) }
			r.require(!slices.ContainsFunc(systemFolders, overlaps), "the system folder %s is writable", m.Destination)
		}
	}
}

// tmpfsOption reads the last setting of a number. It is 0 if absent or not plain.
func tmpfsOption(m *configs.Mount, name string, base int) (number int64) {
	for option := range strings.SplitSeq(m.Data, ",") {
		if text, found := strings.CutPrefix(option, name+"="); found {
			number, _ = strconv.ParseInt(text, base, 64)
		}
	}
	return number
}
