package spec_test

import (
	"path"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/cgroup"
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/spec/invariants"
	"github.com/bellglass/bellglass/test/assert"
)

func (*fakeHost) PodLimits(string, string) (memory, cpuQuota int64) { return 0, 0 }

// kubeletHost has a cgroup for the pod.
type kubeletHost struct {
	*fakeHost
	memory, cpuQuota int64
}

func (k kubeletHost) PodLimits(string, string) (memory, cpuQuota int64) { return k.memory, k.cpuQuota }

// testPod keeps what the shim keeps. Its containers' limits add up to 128 MiB and half a CPU.
type testPod struct {
	t       *testing.T
	profile string
	pause   *spec.Result
	box     spec.Sandbox
	host    *fakeHost
}

var workVolume = podVolume("empty-dir", "work")

func newPod(t *testing.T, profile string) *testPod {
	c := newContainer(t, pause, profile)
	c.host.tmpfs(workVolume)
	r := c.mustHarden(t)
	return &testPod{t, profile, r, spec.Sandbox{Pid: 4242, Limits: r.Limits, Pod: r.Pod}, c.host}
}

// join takes an ID such as app-2, for the second container named app.
func (p *testPod) join(id string, edits ...func(*container)) (*spec.Result, *spec.Refusal) {
	p.t.Helper()
	c := newContainer(p.t, member, p.profile)
	name, _, _ := strings.Cut(id, "-")
	c.annotate("io.kubernetes.cri.container-name", name)
	c.ID, c.Sandbox, c.host.boundFrom = id, &p.box, p.host.boundFrom
	c.host.tmpfs(workVolume)
	for _, edit := range edits {
		edit(c)
	}
	r, refusal := c.harden(p.t)
	if refusal == nil {
		p.box.Pod, p.box.Limits = r.Pod, r.Limits
	}
	return r, refusal
}

func (p *testPod) mustJoin(id string, edits ...func(*container)) *spec.Result {
	p.t.Helper()
	r, refusal := p.join(id, edits...)
	if refusal != nil {
		p.t.Fatal(refusal)
	}
	return r
}

func limitedTo(mebibytes, quota int64) func(*container) {
	return func(c *container) {
		c.Spec.Linux.Resources.Memory.Limit, c.Spec.Linux.Resources.CPU.Quota = new(mebibytes*mib), &quota
	}
}

func whole(options ...string) func(*container) {
	return func(c *container) { c.bind(workVolume, options...) }
}

func part(name string, options ...string) func(*container) {
	return func(c *container) {
		point := c.host.tmpfs(podDir + "/volume-subpaths/work/" + c.ID + "/0")
		c.host.boundFrom[point] = path.Join(workVolume, name)
		c.mount("/part", "bind", point, append([]string{"rbind"}, options...)...)
	}
}

func TestContainerWithNoLimitGetsTheProfilesDefault(t *testing.T) {
	for profile, want := range map[string][]int64{profiles.Default: {(2048 + 128) * mib, 0}, profiles.Strict: {512 * mib, 50_000}} {
		c := newContainer(t, pause, profile)
		expect(t, "with limits on all", c.mustHarden(t).Limits.Memory, 160*mib)
		c.Host = kubeletHost{c.host, cgroup.Unlimited, cgroup.Unlimited}
		got := c.mustHarden(t).Limits
		expect(t, profile, []int64{got.Memory, got.CPUQuota}, want)
	}
}

func TestRestartWithOtherLimitsResizesThePod(t *testing.T) {
	p := newPod(t, profiles.Default)
	for _, step := range []struct {
		id                           string
		memory, quota, sum, sumQuota int64
	}{
		{"app-1", 96, 30_000, 160, 50_000},
		{"side-1", 32, 20_000, 160, 50_000},
		{"app-2", 96, 30_000, 160, 50_000},
		{"app-3", 512, 100_000, 576, 120_000},
		{"app-4", 64, 10_000, 128, 30_000},
	} {
		got := p.mustJoin(step.id, limitedTo(step.memory, step.quota)).Limits
		expect(t, step.id, got, spec.Limits{Memory: step.sum * mib, Processes: 1024, CPUQuota: step.sumQuota})
	}
	expect(t, "resized before its first start", newPod(t, profiles.Default).mustJoin("app", limitedTo(256, 50_000)).Limits.Memory, 288*mib)
	expect(t, "past the ceiling", newPod(t, profiles.Strict).mustJoin("app", limitedTo(4096, 900_000)).Limits, spec.Limits{Memory: 512 * mib, Processes: 128, CPUQuota: 50_000})
}

func TestLimitForTheWholePodIsNotMultiplied(t *testing.T) {
	p := newPod(t, profiles.Default)
	for _, name := range []string{"a", "b", "c"} {
		r := p.mustJoin(name, func(c *container) { c.Host = kubeletHost{c.host, 160 * mib, 50_000} })
		expect(t, "with "+name, r.Limits.Memory, 160*mib)
	}
}

func TestResizeInPlace(t *testing.T) {
	p := newPod(t, profiles.Default)
	r := p.mustJoin("app")
	resize := func(update *specs.LinuxResources) (*specs.LinuxResources, error) {
		pod, limits, err := r.HardenResize(p.box.Pod, "app", p.box.Limits, update)
		return pod.Changes(p.box.Limits, limits), err
	}
	same, err := resize(memoryOf(128 * mib))
	assert.NoError(t, err)
	expect(t, "the same limits again", same, nil)
	more, err := resize(memoryOf(256 * mib))
	assert.NoError(t, err)
	expect(t, "more memory", []int64{*more.Memory.Limit, *more.CPU.Quota}, []int64{288 * mib, 50_000})
	slower, err := resize(&specs.LinuxResources{CPU: &specs.LinuxCPU{Quota: new(int64(20_000))}})
	assert.NoError(t, err)
	expect(t, "less CPU", *slower.CPU.Quota, 20_000)
	_, err = resize(memoryOf(64 * mib))
	assert.Contains(t, asRefusal(t, err).Error(), "limits: ", "RestartContainer")
}

func TestPodRunsOnTheCPUsOfItsRunningContainers(t *testing.T) {
	p := newPod(t, profiles.Default)
	on := func(cpus string) func(*container) {
		return func(c *container) { c.Spec.Linux.Resources.CPU.Cpus = cpus }
	}
	cpus := func(pod spec.Pod) string { return pod.Changes(p.box.Limits, p.box.Limits).CPU.Cpus }
	expect(t, "one", cpus(p.mustJoin("init", on("7")).Pod), "7")
	p.box.Pod.Running = nil
	p.mustJoin("app", on("2-3"))
	side := p.mustJoin("side", on("0,4-7"))
	expect(t, "two", cpus(side.Pod), "0,4-7,2-3")
	moved, _, err := side.HardenResize(p.box.Pod, "side", p.box.Limits, &specs.LinuxResources{CPU: &specs.LinuxCPU{Cpus: "0"}})
	assert.NoError(t, err)
	expect(t, "moved", cpus(moved), "0,2-3")
}

func TestContainersGetOneMountOfAVolume(t *testing.T) {
	for _, profile := range profiles.BuiltinNames() {
		p := newPod(t, profile)
		keeper := p.pause.Keeper
		c := newContainer(t, pause, profile)
		expect(t, "the keeper's violations", len(invariants.Check(keeper.Spec, invariants.Context{Bundle: bundle, Profile: c.Profile})), 0)
		expect(t, "the keeper's volume", keeper.Binds[0].Source.Path, workVolume)
		a, b := p.mustJoin("a", whole()), p.mustJoin("b", whole("ro"))
		expect(t, "sources", []string{mountAt(a, "/mnt").Source, mountAt(b, "/mnt").Source}, []string{keeper.Binds[0].Target, keeper.Binds[0].Target})
		expect(t, "access", optionsAt(a, "/mnt")[:2]+optionsAt(b, "/mnt")[:2], "rwro")
		expect(t, "/dev/shm", mountAt(a, "/dev/shm").Source, map[bool]string{true: bundle + "/bellglass/shared/shm"}[profile == profiles.Default])
	}
	expect(t, "a keeper with no volumes", newContainer(t, pause, profiles.Default).mustHarden(t).Keeper, nil)
}

func TestKeeperLacksThePausesFavourAgainstOOM(t *testing.T) {
	c := newContainer(t, pause, profiles.Default)
	c.host.tmpfs(workVolume)
	c.Spec.Process.OOMScoreAdj = new(-998)
	r := c.mustHarden(t)
	expect(t, "the pause's score", *r.Spec.Process.OOMScoreAdj, -998)
	expect(t, "the keeper's", r.Keeper.Spec.Process.OOMScoreAdj, nil)
}

func TestProfileBoundsAPodsSharedMemory(t *testing.T) {
	for size, want := range map[units.Size]string{8 * mib: ",size=8388608", 256 * mib: ",size=67108864"} {
		c := newContainer(t, pause, profiles.Default)
		profile := *c.Profile
		profile.Scratch.Shm.Size, c.Profile = size, &profile
		assert.Contains(t, c.mustHarden(t).Spec.Annotations["dev.gvisor.spec.mount.shared-shm.options"], want)
	}
}

func TestSubPathIsRefusedOnlyWhereLocksWouldFail(t *testing.T) {
	type mounts = []func(*container)
	for name, e := range map[string]struct {
		first, second      mounts
		firstEnds, refused bool
	}{
		"whole, then a part":     {first: mounts{whole()}, second: mounts{part("x")}, refused: true},
		"a part, then whole":     {first: mounts{part("x", "ro")}, second: mounts{whole()}, refused: true},
		"after an init":          {first: mounts{whole()}, second: mounts{part("x")}, firstEnds: true},
		"whole after a part":     {first: mounts{part("x")}, second: mounts{whole()}, firstEnds: true},
		"both in one container":  {second: mounts{whole(), part("x")}},
		"both, beside another":   {first: mounts{whole()}, second: mounts{whole(), part("x")}, refused: true},
		"only readers":           {first: mounts{whole("ro")}, second: mounts{part("x", "ro")}},
		"parts that do not meet": {first: mounts{part("x")}, second: mounts{part("y")}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t, profiles.Default)
			if p.mustJoin("a", e.first...); e.firstEnds {
				p.box.Pod.Running = nil
			}
			r, refusal := p.join("b", e.second...)
			if expect(t, "refused", refusal != nil, e.refused); refusal != nil {
				assert.Contains(t, refusal.Error(), string(wire.RuleMounts), `emptyDir "work"`, `"a"`, "without subPath")
				return
			}
			for _, place := range []string{"/mnt", "/part"} {
				expect(t, place+" is cached", mountAt(r, place).Type == "tmpfs", false)
			}
		})
	}
}
