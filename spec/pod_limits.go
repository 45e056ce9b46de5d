package spec

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/cgroup"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

// mostMemory keeps sums of limits from overflowing.
const mostMemory = math.MaxInt64 / 4

func (*localHost) PodLimits(cgroupsPath, uid string) (memory, cpuQuota int64) {
	return cgroup.PodLimits(cgroupsPath, uid)
}

// foundPod reads the sums over the pod's containers, which CRI puts on the
// pause, and returns what the sandbox asks for.
func (h *hardening) foundPod() Limits {
	number := func(key string) int64 {
		text := h.in.Annotations[key]
		n, err := strconv.ParseInt(cmp.Or(text, "0"), 10, 64)
		if err != nil {
			h.refuse(wire.RuleLimits, fmt.Sprintf("%s is %q, not a number", key, text), "leave the io.kubernetes.cri annotations to containerd")
		}
		return max(n, 0)
	}
	h.result.Pod = Pod{uid: h.in.Annotations[criSandboxUID], cgroupsPath: h.in.Linux.CgroupsPath, sum: Limits{
		Memory:   min(number(criSandboxMemory), mostMemory),
		CPUQuota: cpuQuota(float64(number(criSandboxCPUQuota)) / float64(cmp.Or(number(criSandboxCPUPeriod), cpuPeriod))),
	}}
	return h.result.Pod.wants(h.Host, h.Profile.Limits)
}

// wants is the pod's sum, with the profile's default for the containers that
// set no limit. CRI does not tell of those, but kubelet then leaves the pod's
// cgroup unlimited.
func (p Pod) wants(host Host, profile profiles.Limits) Limits {
	wanted := p.sum
	memory, quota := host.PodLimits(p.cgroupsPath, p.uid)
	switch {
	case wanted.Memory == 0:
	case memory == cgroup.Unlimited:
		wanted.Memory += min(int64(cmp.Or(profile.DefaultMemory, profile.Memory)), mostMemory)
	default:
		// Room for the RuntimeClass's overhead. kubelet's limit on the pod's
		// cgroup, above ours, decides how much of it the pod really has.
		wanted.Memory += wire.MinMemory
	}
	if quota == cgroup.Unlimited {
		wanted.CPUQuota = 0
	}
	return wanted
}

// joinPod returns the sandbox's limits once this container is in it: runsc
// holds none for one container. A resize may come as a restart with new limits.
func (h *hardening) joinPod(in *specs.LinuxResources) Limits {
	m := member{id: h.ID, name: h.memberName()}.asking(in)
	pod, limits := h.refit(h.Sandbox.Pod, m, h.Sandbox.Limits, h.Host, h.Profile.Limits)
	h.result.Pod = pod
	return limits
}

// asking is m with the settings that r holds, and its own for the rest.
func (m member) asking(r *specs.LinuxResources) member {
	asked := askedLimits(r)
	m.asked.Memory = cmp.Or(min(asked.Memory, mostMemory), m.asked.Memory)
	if r.CPU != nil {
		if r.CPU.Quota != nil && *r.CPU.Quota != 0 {
			m.asked.CPUQuota = asked.CPUQuota
		}
		m.cpus, m.mems = cmp.Or(r.CPU.Cpus, m.cpus), cmp.Or(r.CPU.Mems, m.mems)
	}
	return m
}

// refit moves the sandbox's limits by as much as m's have changed.
func (v *verdict) refit(old Pod, m member, current Limits, host Host, profile profiles.Limits) (Pod, Limits) {
	pod := old.with(m)
	var running Limits
	for _, other := range pod.running() {
		running.Memory = min(running.Memory+other.asked.Memory, mostMemory)
		running.CPUQuota += other.asked.CPUQuota
	}
	// Under a limit for the whole pod, its containers' may add up to more.
	if whole, _ := host.PodLimits(pod.cgroupsPath, pod.uid); whole > 0 {
		running.Memory = min(running.Memory, whole-wire.MinMemory)
	}
	before, known := old.members[m.name]
	if !known {
		before = m // the sum holds it already, unless it was resized before its first start
	}
	move := func(sum, from, to, least int64) int64 {
		if sum == 0 && from == to {
			return 0
		}
		return min(max(sum-from+to, least, 0), mostMemory)
	}
	pod.sum.Memory = move(old.sum.Memory, before.asked.Memory, m.asked.Memory, running.Memory)
	pod.sum.CPUQuota = move(old.sum.CPUQuota, before.asked.CPUQuota, m.asked.CPUQuota, running.CPUQuota)
	if pod.sum == old.sum {
		return pod, current
	}
	wanted := pod.wants(host, profile)
	wanted.Processes = current.Processes
	return pod, v.clamp(wanted, profile)
}

// Changes are the cgroup settings that take the pod's sandbox from some limits
// to others, and onto the CPUs that kubelet has given its running containers.
// They are nil if there are none.
func (p Pod) Changes(from, to Limits) *specs.LinuxResources {
	r := &specs.LinuxResources{CPU: &specs.LinuxCPU{}}
	if from != to {
		r = to.changes()
	}
	if from.Memory == to.Memory {
		r.Memory = nil // or the memory guard would lose what it has lent
	}
	var cpus, mems []string
	for _, m := range p.running() {
		cpus, mems = append(cpus, m.cpus), append(mems, m.mems)
	}
	if r.CPU.Cpus, r.CPU.Mems = union(cpus), union(mems); from == to && r.CPU.Cpus+r.CPU.Mems == "" {
		return nil
	}
	return r
}

// union joins lists such as 0-3,8, which the kernel lets overlap.
func union(lists []string) string {
	slices.Sort(lists)
	return strings.Trim(strings.Join(slices.Compact(lists), ","), ",")
}

// HardenResize is HardenUpdate for the container with that ID in a pod.
func (r *Result) HardenResize(pod Pod, id string, current Limits, update *specs.LinuxResources) (Pod, Limits, error) {
	var v verdict
	r.keepProcessLimit(&v, update)
	if asked := askedLimits(update); r.Role == Pause && asked.Memory+asked.CPUQuota != 0 {
		v.refuse(wire.RuleLimits, "a pod's limits follow those of its containers", "resize a container")
	}
	next, limits := pod, current
	for _, m := range pod.running() {
		if m.id != id {
			continue
		}
		resized := m.asking(update)
		next, limits = v.refit(pod, resized, current, r.host, r.profile.Limits)
		// kubelet lowers the pod's cgroup afterwards, and so takes the room in which a hog is ended.
		if asked := resized.asked.Memory; asked > 0 && asked < cmp.Or(m.asked.Memory, math.MaxInt64) {
			v.refuse(wire.RuleLimits, "the memory limit of a running container cannot be lowered in place",
				"give the container a resizePolicy of RestartContainer for memory, or create the pod again")
		}
	}
	if len(v.reasons) > 0 {
		return Pod{}, Limits{}, v.refusal("the update of "+r.subject, r.profile)
	}
	return next, limits, nil
}
