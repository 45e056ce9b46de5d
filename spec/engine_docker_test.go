package spec_test

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/test/assert"
)

const (
	dockerData   = "/var/lib/docker"
	dockerRecord = dockerData + "/containers/web/config.v2.json"
)

var anonymousName = strings.Repeat("ab", 32)

func newDockerContainer(t *testing.T) *container {
	t.Helper()
	c := newContainer(t, ctr, profiles.Default)
	c.Spec.Root.Path = c.host.dir(dockerData+"/overlay2/1/merged", 0)
	c.host.file(dockerRecord, `{"Name": "/named"}`)
	c.host.file(dockerData+"/containers/web/hostconfig.json", `{}`)
	return c
}

// dockerVolume mounts one at /mnt/sub, inside the bind at /mnt if there is one.
func (c *container) dockerVolume(name, driver string) {
	c.mount("/mnt/sub", "bind", c.host.dir(dockerData+"/volumes/"+name+"/_data", 0), "rbind")
	c.host.file(dockerRecord, `{"MountPoints": {"/mnt": {"Type": "bind"}, "/mnt/sub": {"Type": "volume", "Name": "`+name+`", "Driver": "`+driver+`"}}}`)
}

func TestDockerRefusals(t *testing.T) {
	for want, edit := range map[string]func(*container){
		"overlay2/1/merged is not under an allowed folder": func(c *container) { c.host.add(dockerRecord, spec.HostFile{Mode: 0o644, UID: 1000}) },
		"is not under an allowed folder":                   func(c *container) { c.host.add(dockerData+"/containers", spec.HostFile{Mode: fs.ModeDir | 0o777}) },
		"cannot read Docker's record":                      func(c *container) { c.host.file(dockerRecord, "{") },
		"makes no overlay":                                 func(c *container) { c.Spec.Root.Path = c.host.dir(dockerData+"/vfs/dir/1", 0) },
		"this Docker is rootless":                          func(c *container) { c.host.rootless = true },
		"has the driver sshfs":                             func(c *container) { c.dockerVolume("remote", "sshfs") },
		"nvidia-container-runtime-hook would run on the host": func(c *container) {
			c.Spec.Hooks = &specs.Hooks{Prestart: []specs.Hook{{Path: "/usr/bin/nvidia-container-runtime-hook"}}} //nolint:staticcheck // Docker uses it
		},
		"a part of Docker's own data": func(c *container) {
			c.allow("/", false)
			c.dockerVolume("bound", "local")
			c.host.file(dockerData+"/volumes/bound/opts.json", `{"MountOpts": "ro,bind", "MountDevice": "`+dockerData+`/containers"}`)
		},
		"is a link in the mount above it": func(c *container) {
			c.allow("/srv", true)
			c.bind(c.host.dir("/srv/work", 1000))
			c.host.links["/srv/work/sub"] = "/etc"
			c.dockerVolume(anonymousName, "local")
		},
	} {
		c := newDockerContainer(t)
		expect(t, "the name", c.Caller().Name, "named")
		c.mustHarden(t)
		edit(c)
		if _, refusal := c.harden(t); refusal == nil {
			t.Errorf("want a refusal with %q", want)
		} else {
			assert.Contains(t, refusal.Error(), want)
		}
	}
}

func TestDockersNetworkHookNeverRuns(t *testing.T) {
	c := newDockerContainer(t)
	c.Spec.Hooks = &specs.Hooks{Prestart: []specs.Hook{{Path: "/proc/7/exe", Args: []string{"libnetwork-setkey", "-exec-root=/run/docker", "web", "c0"}}}} //nolint:staticcheck // Docker uses it
	expect(t, "the hooks", c.mustHarden(t).Spec.Hooks, nil)
}
