package cgroup

import (
	"os"
	"path/filepath"

	"github.com/containerd/cgroups/v3"
)

// prepareForMove shortens the next move of a process between cgroups, such as
// runsc makes on version 1. The kernel has a move wait for an RCU grace period,
// 10 to 25 ms, unless another has just paid for one. So this process moves to
// where it is already, while the caller does other work. No cgroup can be made
// meanwhile, so that must come first.
func prepareForMove() {
	own, _, err := cgroups.ParseCgroupFileUnified("/proc/self/cgroup")
	if path, known := own["pids"]; err == nil && known {
		_ = os.WriteFile(filepath.Join(dir("pids", path), "cgroup.procs"), []byte("0"), 0) // only time is lost
	}
}
