package cgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/cgroups/v3"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/userns"
)

// Entrance is the cgroup's open folder where runsc must be started inside it,
// and nil where runsc can join it. To join, runsc writes to every cgroup from
// the root down and loads a device filter, and a user may do neither.
func (c *Cgroup) Entrance() *os.File { return c.entrance }

// openEntrance fails if our children cannot be put in the cgroup. The kernel
// wants write access to the nearest cgroup that is above both it and ours.
func (c *Cgroup) openEntrance() (*os.File, error) {
	_, own, err := cgroups.ParseCgroupFileUnified("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	if unix.Access(filepath.Join(dir("", commonAncestor(own, c.path)), "cgroup.procs"), unix.W_OK) != nil {
		return nil, fault.Failf("start it with systemctl --user", "containerd runs in %s, outside the cgroups delegated to you", own)
	}
	return os.Open(dir("", c.path))
}

func commonAncestor(a, b string) string {
	for a != "/" && !strings.HasPrefix(b+"/", a+"/") {
		a = filepath.Dir(a)
	}
	return a
}

// checkControllers names a controller that the limits need and that version 2
// has not passed down to the cgroup.
func (c *Cgroup) checkControllers(r *specs.LinuxResources) error {
	present, err := os.ReadFile(filepath.Join(dir("", c.path), "cgroup.controllers"))
	if err != nil {
		return err
	}
	for _, name := range controllersFor(r) {
		if slices.Contains(strings.Fields(string(present)), name) {
			continue
		}
		if userns.Rootless() {
			return fault.Failf("add it to Delegate= of user@.service", "the %s controller is not delegated to you", name)
		}
		return fmt.Errorf("the %s controller is not available in cgroup %s", name, c.path)
	}
	return nil
}

func controllersFor(r *specs.LinuxResources) (names []string) {
	if r.Memory != nil {
		names = append(names, "memory")
	}
	if r.Pids != nil {
		names = append(names, "pids")
	}
	if r.CPU != nil && (r.CPU.Period != nil || r.CPU.Shares != nil) {
		names = append(names, "cpu")
	}
	if r.CPU != nil && r.CPU.Cpus+r.CPU.Mems != "" {
		names = append(names, "cpuset")
	}
	return names
}
