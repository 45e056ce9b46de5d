package spec

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

const (
	mib         = 1 << 20
	cpuPeriod   = 100_000 // microseconds
	minCPUQuota = 1000    // the kernel's floor
	// Reaching the host's pids limit crashes gVisor, so that limit stays well
	// above the guest's. The worst measured is 3.3 host tasks per process.
	hostTasksPerProcess = 4
	hostTasksAtRest     = 128
	maxProcesses        = 1_000_000 // keeps the host's limit under the kernel's PID_MAX_LIMIT
)

// Limits are a sandbox's limits. Memory and Processes are always set.
type Limits struct {
	Memory int64
	// Processes is RLIMIT_NPROC: processes and threads, for each uid.
	Processes int64
	// CPUQuota is microseconds of CPU time in each 100 ms. Zero: no limit.
	CPUQuota int64
}

// HostTasks is the host's pids limit for a sandbox in which that many uids run.
func (l Limits) HostTasks(uids int) int64 {
	return min(l.Processes*int64(uids), maxProcesses)*hostTasksPerProcess + hostTasksAtRest
}

// Resources are the cgroup settings that enforce l.
func (l Limits) Resources() *specs.LinuxResources {
	r := &specs.LinuxResources{
		Memory: &specs.LinuxMemory{Limit: new(l.Memory), Swap: new(l.Memory)},
		CPU:    &specs.LinuxCPU{},
		Pids:   &specs.LinuxPids{Limit: new(l.HostTasks(1))},
	}
	if l.CPUQuota > 0 {
		r.CPU.Quota, r.CPU.Period = new(l.CPUQuota), new(uint64(cpuPeriod))
	}
	return r
}

func applyLimits(h *hardening) {
	in := cmp.Or(h.in.Linux.Resources, &specs.LinuxResources{})
	var limits Limits
	if h.Sandbox != nil {
		limits = h.joinPod(in)
	} else {
		asked := askedLimits(in)
		if h.result.Role == Pause {
			asked = h.foundPod()
		}
		limits = h.fitPidsCeiling(h.clamp(asked, h.Profile.Limits))
		h.out.Linux.CgroupsPath = h.in.Linux.CgroupsPath
	}
	h.result.Limits, h.result.asked = limits, askedLimits(in)
	h.out.Linux.Resources = limits.Resources()
	if h.result.Role == Standalone {
		copyCPUPlacement(in, h.out.Linux.Resources)
	}
	h.dropped(wire.RuleLimits,
		field{"linux.resources.blockIO", cmp.Or(in.BlockIO, &specs.LinuxBlockIO{}).Weight},
		field{"linux.resources.hugepageLimits", in.HugepageLimits},
		field{"linux.resources.network", in.Network},
		field{"linux.resources.rdma", in.Rdma},
		field{"linux.resources.unified", in.Unified},
	)
	applyRlimits(h)
	// -1000 would exempt the sandbox from the kill that enforces its memory
	// limit. kubelet's lesser favours are its own policy, and stay.
	if adj := h.in.Process.OOMScoreAdj; adj != nil && *adj <= 1000 && (*adj >= 0 || h.engine.favoursAgainstOOM() && *adj > -1000) {
		h.out.Process.OOMScoreAdj = clone(adj)
	} else {
		h.dropped(wire.RuleLimits, field{"process.oomScoreAdj", adj})
	}
}

// askedLimits reads the caller's limits. Zero means that it set none.
func askedLimits(r *specs.LinuxResources) Limits {
	var asked Limits
	if r.Memory != nil && r.Memory.Limit != nil {
		asked.Memory = max(*r.Memory.Limit, 0)
	}
	if r.Pids != nil && r.Pids.Limit != nil {
		asked.Processes = max(*r.Pids.Limit, 0)
	}
	if r.CPU != nil && r.CPU.Quota != nil {
		var period uint64
		if r.CPU.Period != nil {
			period = *r.CPU.Period
		}
		asked.CPUQuota = cpuQuota(float64(*r.CPU.Quota) / float64(cmp.Or(period, cpuPeriod)))
	}
	return asked
}

func cpuQuota(cpus float64) int64 {
	if cpus <= 0 {
		return 0
	}
	return max(int64(math.Round(min(cpus, 1e6)*cpuPeriod)), minCPUQuota)
}

// clamp fills in the profile's defaults, and lowers what is over its ceilings.
func (v *verdict) clamp(asked Limits, p profiles.Limits) Limits {
	pick := func(name string, asked, fallback, ceiling int64, show func(int64) string) int64 {
		value := cmp.Or(asked, fallback, ceiling)
		if ceiling > 0 {
			value = min(value, ceiling)
		}
		if value != asked {
			v.changed(wire.RuleLimits, "limited %s to %s", name, show(value))
		}
		return value
	}
	size := func(n int64) string { return units.Size(n).String() }
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	cpus := func(n int64) string { return strconv.FormatFloat(float64(n)/cpuPeriod, 'f', -1, 64) }
	limits := Limits{
		Memory:    pick("memory", asked.Memory, int64(p.DefaultMemory), int64(p.Memory), size),
		Processes: pick("processes", asked.Processes, p.DefaultProcesses, cmp.Or(p.Processes, maxProcesses), count),
		CPUQuota:  pick("CPUs", asked.CPUQuota, 0, cpuQuota(p.CPUs), cpus),
	}
	if limits.Memory < wire.MinMemory {
		v.refuse(wire.RuleLimits, "a memory limit of "+size(limits.Memory)+" is too small for gVisor to start", "allow at least "+size(wire.MinMemory))
	}
	return limits
}

// fitPidsCeiling lowers the process limit so that the guest sees EAGAIN before
// a cgroup above the sandbox's runs out of host tasks.
func (h *hardening) fitPidsCeiling(limits Limits) Limits {
	ceiling := h.Host.PidsCeiling(h.in.Linux.CgroupsPath)
	if ceiling == 0 || limits.HostTasks(1) <= ceiling {
		return limits
	}
	limits.Processes = (ceiling - hostTasksAtRest) / hostTasksPerProcess
	if limits.Processes < 1 {
		h.refuse(wire.RuleLimits, fmt.Sprintf("a parent cgroup allows %d tasks, too few for gVisor", ceiling),
			h.engine.hint("raise pids.max of the parent cgroup", "raise kubelet's podPidsLimit")+" to 512 or more")
	}
	h.changed(wire.RuleLimits, "limited processes to %d, to fit a parent cgroup's pids.max of %d", limits.Processes, ceiling)
	return limits
}

// copyCPUPlacement keeps the settings that share out CPUs without adding any.
func copyCPUPlacement(in, out *specs.LinuxResources) {
	if in.CPU != nil {
		out.CPU.Cpus, out.CPU.Mems = in.CPU.Cpus, in.CPU.Mems
		if in.CPU.Shares != nil && *in.CPU.Shares > 0 {
			out.CPU.Shares = clone(in.CPU.Shares)
		}
	}
}
