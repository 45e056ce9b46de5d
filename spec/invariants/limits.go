package invariants

import (
	"cmp"
	"math"
)

// hostTasksPerProcess is the least room that keeps gVisor, which crashes at the
// host's pids limit, from reaching it first.
const hostTasksPerProcess = 4

func checkLimits(r *reading) {
	cgroup, ceiling := r.runc.Cgroups.Resources, r.Profile.Limits

	r.require(cgroup.Memory > 0 && cgroup.Memory <= cmp.Or(int64(ceiling.Memory), math.MaxInt64), "the memory limit is absent or over the profile's")
	r.require(cgroup.MemorySwap == cgroup.Memory, "the sandbox can swap past its memory limit")
	r.require(!cgroup.OomKillDisable && (r.runc.OomScoreAdj == nil || *r.runc.OomScoreAdj > -1000), "the sandbox is exempt from the out-of-memory kill")

	if ceiling.CPUs > 0 {
		allowed := math.Ceil(ceiling.CPUs * float64(cgroup.CpuPeriod))
		r.require(cgroup.CpuQuota > 0 && float64(cgroup.CpuQuota) <= allowed, "the CPU limit is absent or over the profile's")
	}

	r.require(r.rlimit("RLIMIT_NOFILE") <= uint64(ceiling.OpenFiles), "the limit on open files is absent or over the profile's")
	processes := r.rlimit("RLIMIT_NPROC")
	if r.require(processes <= uint64(cmp.Or(ceiling.Processes, math.MaxInt32)), "the process limit is absent or over the profile's") {
		tasks := cgroup.PidsLimit
		r.require(tasks != nil && *tasks > int64(processes)*hostTasksPerProcess, "the host's pids limit is absent, or too near the process limit")
	}
}

// rlimit returns the highest value that the spec gives a limit.
func (r *reading) rlimit(name string) uint64 {
	highest, found := uint64(0), false
	for _, limit := range r.spec.Process.Rlimits {
		if limit.Type == name {
			highest, found = max(highest, limit.Hard, limit.Soft), true
		}
	}
	if !found {
		return math.MaxUint64
	}
	return highest
}
