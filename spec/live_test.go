package spec_test

import (
	"slices"
	"testing"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/test/assert"
)

func TestWhichMountsAreClaimed(t *testing.T) {
	for name, e := range map[string]struct {
		from   engine
		source func(*container) string
		access string
		claims int
	}{
		"a host folder":       {ctr, func(c *container) string { return c.host.dir("/srv/a", 1000) }, "rw", 1},
		"a read-only one":     {ctr, func(c *container) string { return c.host.dir("/srv/a", 1000) }, "ro", 0},
		"a named volume":      {nerdctl, func(c *container) string { return c.host.dir(nerdctlStore+"/volumes/default/v/_data", 0) }, "rw", 1},
		"a persistent volume": {member, func(c *container) string { return c.host.dir(podVolume("nfs", "v"), 0) }, "rw", 1},
		"an emptyDir":         {member, func(c *container) string { return c.host.tmpfs(podVolume("empty-dir", "v")) }, "rw", 0},
	} {
		c := newContainer(t, e.from, profiles.Default)
		c.allow("/srv", true)
		c.Spec.Mounts = nil
		c.bind(e.source(c), e.access, "rprivate")
		live := c.mustHarden(t).Live
		expect(t, name+": claims", len(live.Claims), e.claims)
		expect(t, name+": modes are watched", live.Watch >= spec.WatchModes, e.claims > 0)
	}
}

func TestPodIsWatchedIfItCanHaveALiveMount(t *testing.T) {
	c := newContainer(t, pause, profiles.Default)
	c.host.tmpfs(podVolume("empty-dir", "v"))
	expect(t, "with an emptyDir", c.mustHarden(t).Live.Watch, spec.WatchNothing)
	c.host.dir(podVolume("csi", "v"), 0)
	expect(t, "with a persistent volume", c.mustHarden(t).Live.Watch, spec.WatchChanges)

	c = newContainer(t, pause, profiles.Default)
	c.allow("/srv", true)
	expect(t, "with a writable host folder", c.mustHarden(t).Live.Watch, spec.WatchChanges)
}

func TestSubPathDoesNotUncoverHooks(t *testing.T) {
	c := newContainer(t, member, profiles.Default)
	c.allow(c.host.dir("/srv", 1000), true)
	c.host.file("/srv/.git/HEAD", "")
	c.host.dir("/srv/.git/refs", 1000)
	hooks := c.host.dir(podDir+"/volume-subpaths/v/a/0", 1000)
	c.host.boundFrom[hooks] = c.host.dir("/srv/.git/hooks", 1000)
	c.bind(hooks)
	isReadOnly := func() bool {
		return slices.Contains(c.mustHarden(t).Live.Places, spec.Place{Path: "/mnt", Kind: spec.ReadOnly})
	}
	expect(t, "by default", isReadOnly(), true)
	c.Profile.Mounts.WritableGit = true
	expect(t, "with mounts.writable_git", isReadOnly(), false)
}

func TestBadLiveAnnotationsAreRefused(t *testing.T) {
	for key, value := range map[string]string{
		wire.AnnotationShared: "yes", wire.AnnotationHide: "relative", wire.AnnotationGitName: "a\n[core]\npager=x", "io.bellglass.writable-git": "true",
	} {
		c := newContainer(t, ctr, profiles.Default)
		c.annotate(key, value)
		_, refusal := c.harden(t)
		if refusal == nil {
			t.Fatalf("%s=%q was accepted", key, value)
		}
		assert.Contains(t, refusal.Error(), key)
	}
}
