package spec

import (
	"cmp"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// HardenUpdate judges a change to the limits of a running container outside a
// pod, whose limits are now current. It returns the new limits, kept under the
// profile's ceilings, and the cgroup settings to write. Its error is a *Refusal.
func (r *Result) HardenUpdate(current Limits, update *specs.LinuxResources) (Limits, *specs.LinuxResources, error) {
	var v verdict
	r.keepProcessLimit(&v, update)
	asked := askedLimits(update)
	asked.Memory, asked.Processes = cmp.Or(asked.Memory, current.Memory), current.Processes
	if update.CPU == nil || update.CPU.Quota == nil || *update.CPU.Quota == 0 {
		asked.CPUQuota = current.CPUQuota
	}
	limits := v.clamp(asked, r.profile.Limits)
	if len(v.reasons) > 0 {
		return Limits{}, nil, v.refusal("the update of "+r.subject, r.profile)
	}
	resources := limits.changes()
	copyCPUPlacement(update, resources)
	return limits, resources, nil
}

// keepProcessLimit allows for engines that send every limit again, changed or not.
func (r *Result) keepProcessLimit(v *verdict, update *specs.LinuxResources) {
	if asked := askedLimits(update).Processes; asked != 0 && asked != r.asked.Processes {
		v.refuse(wire.RuleLimits, "the process limit of a running sandbox cannot change", "create the container again with the new limit")
	}
}

// changes is Resources for a cgroup that has had other limits.
func (l Limits) changes() *specs.LinuxResources {
	r := l.Resources()
	r.Pids = nil
	if l.CPUQuota == 0 {
		r.CPU.Quota, r.CPU.Period = new(int64(-1)), new(uint64(cpuPeriod))
	}
	return r
}
