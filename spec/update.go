package spec

import (
	"cmp"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// HardenUpdate judges a change to the limits of a running container, whose
// limits are now current. It returns the new limits, kept under the profile's
// ceilings, and the cgroup settings to write, which are nil if there are none.
// Its error is a *Refusal.
func (r *Result) HardenUpdate(current Limits, update *specs.LinuxResources) (Limits, *specs.LinuxResources, error) {
	var v verdict
	asked := askedLimits(update)
	// Engines send every limit again, changed or not.
	differs := func(asked, created int64) bool { return asked != 0 && asked != created }
	if differs(asked.Processes, r.asked.Processes) {
		v.refuse(wire.RuleLimits, "the process limit of a running sandbox cannot change", "create the container again with the new limit")
	}
	var resources *specs.LinuxResources
	if r.Role == Standalone {
		asked.Memory, asked.Processes = cmp.Or(asked.Memory, current.Memory), current.Processes
		if update.CPU == nil || update.CPU.Quota == nil || *update.CPU.Quota == 0 {
			asked.CPUQuota = current.CPUQuota
		}
		current = v.clamp(asked, r.profile.Limits)
		resources = current.Resources()
		resources.Pids = nil
		if current.CPUQuota == 0 {
			resources.CPU.Quota, resources.CPU.Period = new(int64(-1)), new(uint64(cpuPeriod))
		}
		copyCPUPlacement(update, resources)
	} else if differs(asked.Memory, r.asked.Memory) || differs(asked.CPUQuota, r.asked.CPUQuota) {
		v.refuse(wire.RuleLimits, "a pod's limits hold for its whole sandbox, and cannot be resized in place", "create the pod again with the new limits")
	}
	if len(v.reasons) > 0 {
		return Limits{}, nil, v.refusal("the update of "+r.subject, r.profile)
	}
	return current, resources, nil
}
