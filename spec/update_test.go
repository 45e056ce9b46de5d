package spec_test

import (
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/test/assert"
)

func memoryOf(bytes int64) *specs.LinuxResources {
	return &specs.LinuxResources{Memory: &specs.LinuxMemory{Limit: &bytes}}
}

func TestUpdateCannotLiftACeiling(t *testing.T) {
	r := newContainer(t, ctr, profiles.Strict).mustHarden(t)
	current := spec.Limits{Memory: 128 * mib, Processes: 128, CPUQuota: 20_000}
	for name, e := range map[string]struct {
		update        *specs.LinuxResources
		memory, quota int64
	}{
		"nothing":       {&specs.LinuxResources{}, 128 * mib, 20_000},
		"less memory":   {memoryOf(64 * mib), 64 * mib, 20_000},
		"more memory":   {memoryOf(4096 * mib), 512 * mib, 20_000},
		"no memory cap": {memoryOf(-1), 128 * mib, 20_000},
		"no CPU cap":    {&specs.LinuxResources{CPU: &specs.LinuxCPU{Quota: new(int64(-1))}}, 128 * mib, 50_000},
	} {
		limits, resources, err := r.HardenUpdate(current, e.update)
		assert.NoError(t, err)
		expect(t, name, limits, spec.Limits{Memory: e.memory, Processes: 128, CPUQuota: e.quota})
		expect(t, name, []int64{*resources.Memory.Limit, *resources.CPU.Quota}, []int64{e.memory, e.quota})
	}
	_, _, err := r.HardenUpdate(current, &specs.LinuxResources{Pids: &specs.LinuxPids{Limit: new(int64(9999))}})
	expect(t, "rule", asRefusal(t, err).Reasons[0].Rule, wire.RuleLimits)
}
