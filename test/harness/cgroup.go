package harness

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
)

const cgroupRoot = "/sys/fs/cgroup"

// A hierarchy is one mounted cgroup filesystem.
type hierarchy struct {
	mountpoint, fsType, options string
	// dir is the daemon's cgroup, as the machine sees it.
	dir string
}

// hierarchies places a cgroup called name in each of the machine's hierarchies.
func hierarchies(name string) ([]hierarchy, error) {
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return nil, err
	}
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var all []hierarchy
	for _, m := range mounts {
		seen := slices.ContainsFunc(all, func(h hierarchy) bool { return h.mountpoint == m.Mountpoint })
		if seen || !strings.HasPrefix(m.Mountpoint, cgroupRoot) {
			continue
		}
		h := hierarchy{mountpoint: m.Mountpoint, fsType: m.FSType, dir: filepath.Join(m.Mountpoint, name)}
		// On v1 the daemon stays under the caller's limits. On v2 it cannot: a
		// cgroup that holds processes passes no controller to its children.
		if m.FSType == "cgroup" {
			options := slices.DeleteFunc(strings.Split(m.VFSOptions, ","), func(o string) bool {
				return strings.HasPrefix(o, "release_agent=")
			})
			h.options = strings.Join(options, ",")
			h.dir = filepath.Join(m.Mountpoint, strings.TrimPrefix(ownCgroup(string(memberships), options), m.Root), name)
		}
		all = append(all, h)
	}
	return all, nil
}

// ownCgroup finds, in /proc/self/cgroup, the path in the hierarchy that is
// mounted with these options.
func ownCgroup(memberships string, options []string) string {
	for line := range strings.Lines(memberships) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if controller, _, _ := strings.Cut(fields[1], ","); slices.Contains(options, controller) {
			return fields[2]
		}
	}
	return "/"
}

// unified reports whether this is the only hierarchy of a cgroup v2 machine.
func (h hierarchy) unified() bool { return h.fsType == "cgroup2" && h.mountpoint == cgroupRoot }

// leaf is the cgroup, relative to dir, that holds the daemon's own processes.
func (h hierarchy) leaf() string {
	if h.unified() {
		return "init"
	}
	return "."
}

func (h hierarchy) create() error {
	if h.unified() {
		delegateControllers(h.mountpoint)
	}
	if err := os.MkdirAll(filepath.Join(h.dir, h.leaf()), 0o755); err != nil {
		return err
	}
	if h.fsType == "cgroup2" {
		return nil
	}
	// A new v1 cpuset admits no process until it has CPUs and memory nodes.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		if value, err := os.ReadFile(filepath.Join(h.dir, "..", file)); err == nil {
			if err := os.WriteFile(filepath.Join(h.dir, file), value, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// delegateControllers is best effort: the runtime names a controller that it
// needs and lacks.
func delegateControllers(dir string) {
	for _, controller := range []string{"cpu", "cpuset", "io", "memory", "pids"} {
		_ = os.WriteFile(filepath.Join(dir, "cgroup.subtree_control"), []byte("+"+controller), 0)
	}
}

func joinCgroup(dir string) error {
	return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte("0"), 0)
}

// remove deletes the cgroup and those below it. It thaws them too, since on v1
// a frozen process cannot die.
func (h hierarchy) remove() error {
	var errs []error
	for _, dir := range slices.Backward(subdirectories(h.dir)) {
		_ = os.WriteFile(filepath.Join(dir, "freezer.state"), []byte("THAWED"), 0)
		if err := os.Remove(dir); !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// subdirectories lists root and every folder below it, parents first.
func subdirectories(root string) []string {
	var dirs []string
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	return dirs
}
