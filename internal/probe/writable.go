package probe

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// systemFolders must not be writable, nor may a mount in them or above them.
var systemFolders = []string{"/etc", "/bin", "/sbin", "/lib", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/local/bin", "/usr/local/lib"}

// writableFolders tries to make a file in each mount. It also lists one that
// is mounted writable but closed to us at its top, unless it is the kernel's.
func writableFolders() ([]string, error) {
	mounts, err := mountinfo.GetMounts(nil)
	var writable []string
	for _, m := range mounts {
		file, failed := os.CreateTemp(m.Mountpoint, ".bellglass-probe-")
		if failed == nil {
			_ = errors.Join(file.Close(), os.Remove(file.Name()))
		}
		kernels := slices.Contains([]string{"/proc", "/sys", "/dev", "/dev/pts"}, m.Mountpoint) || holds("/proc", m.Mountpoint) || holds("/sys", m.Mountpoint)
		if failed == nil || !kernels && !mountedReadOnly(m.Mountpoint) {
			writable = append(writable, m.Mountpoint)
		}
	}
	slices.Sort(writable)
	return slices.Compact(writable), err
}

func holds(dir, place string) bool {
	return strings.HasPrefix(place+"/", strings.TrimSuffix(dir, "/")+"/")
}

func readOnlySystem(writable []string, err error) Finding {
	if err != nil {
		return unchecked(err)
	}
	for _, dir := range writable {
		if slices.ContainsFunc(systemFolders, func(system string) bool { return holds(dir, system) || holds(system, dir) }) {
			return broken("%s is writable", dir)
		}
	}
	return held("%d other folders are writable", len(writable))
}
