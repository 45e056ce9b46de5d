package spec_test

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
)

func TestScratch(t *testing.T) {
	r := newContainer(t, ctr, profiles.Default).mustHarden(t)
	expect(t, "/tmp", optionsAt(r, "/tmp"), "rw,nosuid,nodev,size=536870912,mode=1777")
	c := newContainer(t, ctr, profiles.Default)
	c.Spec.Root.Readonly = true
	expect(t, "home", optionsAt(c.mustHarden(t), "/home/sandbox"), "rw,nosuid,nodev,size=536870912,mode=700,uid=1001,gid=1001")

	r = newContainer(t, ctr, profiles.Strict).mustHarden(t)
	expect(t, "strict /tmp", optionsAt(r, "/tmp"), "rw,nosuid,nodev,noexec,size=67108864,mode=1777")
	expect(t, "other scratch", optionsAt(r, "/home/sandbox")+optionsAt(r, "/var/tmp")+optionsAt(r, "/dev/shm"), "")
	expect(t, "HOME is /tmp", slices.Contains(r.Spec.Process.Env, "HOME=/tmp"), true)
}

func TestCallersTmpfsIsSized(t *testing.T) {
	for asked, want := range map[string]string{"size=1m": "size=1048576,", "size=9g": "size=67108864,", "size=90%": "size=67108864,", "size=0": "size=67108864,", "suid": "size=67108864,"} {
		c := newContainer(t, ctr, profiles.Strict)
		c.mount("/mnt", "tmpfs", "tmpfs", asked, "exec")
		if got := optionsAt(c.mustHarden(t), "/mnt"); !strings.Contains(got, "noexec,"+want) {
			t.Errorf("%s gave %s", asked, got)
		}
	}
}

func TestLimits(t *testing.T) {
	asking := func(memory, pids, quota int64) *specs.LinuxResources {
		return &specs.LinuxResources{
			Memory: &specs.LinuxMemory{Limit: &memory}, Pids: &specs.LinuxPids{Limit: &pids},
			CPU: &specs.LinuxCPU{Quota: &quota, Period: new(uint64(50_000))},
		}
	}
	for name, e := range map[string]struct {
		from    engine
		profile string
		asked   *specs.LinuxResources
		want    spec.Limits
	}{
		"nothing asked":     {ctr, profiles.Default, nil, spec.Limits{Memory: 2048 * mib, Processes: 1024}},
		"unlimited asked":   {ctr, profiles.Default, asking(-1, -1, -1), spec.Limits{Memory: 2048 * mib, Processes: 1024}},
		"no ceiling":        {ctr, profiles.Default, asking(8192*mib, 5000, 100_000), spec.Limits{Memory: 8192 * mib, Processes: 5000, CPUQuota: 200_000}},
		"over the ceiling":  {ctr, profiles.Strict, asking(8192*mib, 5000, 100_000), spec.Limits{Memory: 512 * mib, Processes: 128, CPUQuota: 50_000}},
		"under the ceiling": {ctr, profiles.Strict, asking(64*mib, 10, 5000), spec.Limits{Memory: 64 * mib, Processes: 10, CPUQuota: 10_000}},
		"a pod's sum":       {pause, profiles.Default, nil, spec.Limits{Memory: 160 * mib, Processes: 1024, CPUQuota: 50_000}},
		"a pod's container": {member, profiles.Default, asking(8192*mib, 5000, -1), spec.Limits{Memory: 160 * mib, Processes: 128, CPUQuota: 50_000}},
	} {
		c := newContainer(t, e.from, e.profile)
		c.Spec.Linux.Resources = e.asked
		expect(t, name, c.mustHarden(t).Limits, e.want)
	}
}

func TestTimeout(t *testing.T) {
	for name, e := range map[string]struct {
		from         engine
		profile, env string
		want         time.Duration
	}{
		"none":                {ctr, profiles.Default, "A=b", 0},
		"the profile's":       {member, profiles.Strict, "A=b", 10 * time.Second},
		"the pause is exempt": {pause, profiles.Strict, "A=b", 0},
		"shortened":           {ctr, profiles.Strict, "BELLGLASS_TIMEOUT=2", 2 * time.Second},
		"never lengthened":    {ctr, profiles.Strict, "BELLGLASS_TIMEOUT=1h", 10 * time.Second},
	} {
		c := newContainer(t, e.from, e.profile)
		c.setenv(e.env)
		expect(t, name, c.mustHarden(t).Timeout, e.want)
	}
}

func TestIdentityFiles(t *testing.T) {
	c := newContainer(t, nerdctl, profiles.Default)
	c.annotate("nerdctl/extraHosts", `["db:10.0.0.5", "bad name:10.0.0.6"]`)
	r := c.mustHarden(t)
	expect(t, "passwd", fileAt(t, r, "/etc/passwd"), c.host.image["/etc/passwd"]+"sandbox:x:1001:1001:sandbox:/root:/bin/sh\n")
	expect(t, "group", fileAt(t, r, "/etc/group"), "root:x:0:\nsandbox:x:1001:\n")
	expect(t, "resolv.conf", fileAt(t, r, "/etc/resolv.conf"), "# the engine's resolv.conf\n")
	hosts := fileAt(t, r, "/etc/hosts")
	for line, want := range map[string]bool{"127.0.0.1\tlocalhost\n": true, "127.0.0.1\t" + c.Spec.Hostname + "\n": true, "10.0.0.5\tdb\n": true, "10.0.0.6": false} {
		expect(t, "hosts has "+line, strings.Contains(hosts, line), want)
	}

	c.Spec.Process.User = specs.User{UID: 1000, GID: 1000}
	expect(t, "the image's own user", fileAt(t, c.mustHarden(t), "/etc/passwd"), "root:x:0:0:root:/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n")
}

func TestAccessToBinds(t *testing.T) {
	hostFolder := func(owner uint32, options ...string) func(*container) {
		return func(c *container) { c.allow("/srv", true); c.bind(c.host.dir("/srv", owner), options...) }
	}
	for name, e := range map[string]struct {
		from     engine
		edit     func(*container)
		access   spec.Access
		writable bool
	}{
		"someone's folder":  {ctr, hostFolder(1000), spec.MapOwner, true},
		"the user's folder": {ctr, hostFolder(1001), spec.AsIs, true},
		"root's, read-only": {ctr, hostFolder(0, "ro"), spec.AsIs, false},
		"a named volume":    {nerdctl, func(c *container) { c.bind(c.host.dir(nerdctlStore+"/volumes/default/v/_data", 0)) }, spec.ChownTree, true},
		"a secret":          {member, func(c *container) { c.bind(c.host.tmpfs(podVolume("secret", "key")), "rw") }, spec.MapOwner, false},
		"a claim":           {member, func(c *container) { c.bind(c.host.dir(podVolume("csi", "pv/mount"), 0)) }, spec.ChownTop, true},
		"a claim with an fsGroup": {member, func(c *container) {
			c.Spec.Process.User.AdditionalGids = []uint32{2000}
			c.bind(c.host.add(podVolume("nfs", "pv"), spec.HostFile{Mode: fs.ModeDir | 0o775, GID: 2000}))
		}, spec.AsIs, true},
	} {
		c := newContainer(t, e.from, profiles.Default)
		e.edit(c)
		bind := bindAt(t, c.mustHarden(t), "/mnt")
		expect(t, name+": access", bind.Access, e.access)
		expect(t, name+": writable", bind.Writable, e.writable)
	}
	expect(t, "termination log", bindAt(t, newContainer(t, member, profiles.Default).mustHarden(t), "/dev/termination-log").Access, spec.Capped)
}

func TestImageVolumes(t *testing.T) {
	c := newContainer(t, nerdctl, profiles.Default)
	c.annotate("nerdctl/anonymous-volumes", `["a", "b", "c"]`)
	volume := func(name string) string { return c.host.dir(nerdctlStore+"/volumes/default/"+name+"/_data", 0) }
	c.mount("/usr", "none", volume("a"), "rbind")
	c.mount("/cache", "none", volume("b"), "rbind")
	c.mount("/asked", "none", volume("c"), "rbind", "rprivate")
	r := c.mustHarden(t)
	expect(t, "VOLUME /usr", mountAt(r, "/usr").Type, "")
	expect(t, "a VOLUME", layerPaths(r), []string{"/cache", "/root", "/run"})
	expect(t, "-v /asked", bindAt(t, r, "/asked").Writable, true)
	c.Spec.Root.Readonly = true
	r = c.mustHarden(t)
	expect(t, "VOLUME /usr under a read-only root", mountAt(r, "/usr").Type, "")
	expect(t, "an empty VOLUME under a read-only root", mountAt(r, "/cache").Type, "tmpfs")
}

func TestRootlessSwapsTheUserWithZero(t *testing.T) {
	c := newContainer(t, nerdctl, profiles.Default)
	c.host.rootless = true
	expect(t, "uid map", c.mustHarden(t).Spec.Linux.UIDMappings, []specs.LinuxIDMapping{
		{ContainerID: 0, HostID: 1001, Size: 1}, {ContainerID: 1001, HostID: 0, Size: 1},
		{ContainerID: 1, HostID: 1, Size: 1000}, {ContainerID: 1002, HostID: 1002, Size: 64535},
	})
}

func TestNoexecCoversReadOnlyViewsOfWritableFolders(t *testing.T) {
	c := newContainer(t, member, profiles.Strict)
	c.allow(c.host.dir("/srv/work", 1000), true)
	c.allow(c.host.dir("/srv", 1000), false)
	noexec := map[string]bool{
		c.host.tmpfs(podVolume("empty-dir", "twice")): true, "/srv/work": true, "/srv": true,
		c.host.dir("/srv/tools", 1000): false, c.host.dir(podVolume("configmap", "scripts"), 0): false,
	}
	for source := range noexec {
		c.mount("/mnt/"+path.Base(source), "bind", source, "ro")
	}
	result, refusal := c.harden(t)
	if refusal != nil {
		t.Fatal(refusal)
	}
	for source, want := range noexec {
		i := slices.IndexFunc(result.Spec.Mounts, func(m specs.Mount) bool { return m.Destination == "/mnt/"+path.Base(source) })
		expect(t, "noexec on "+source, slices.Contains(result.Spec.Mounts[i].Options, "noexec"), want)
	}
}
