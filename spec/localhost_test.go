package spec_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/test/assert"
)

// onDisk is a ctr container in a real bundle, with /etc in its image.
func onDisk(t *testing.T) (c *container, rootfs string) {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	assert.NoError(t, err)
	rootfs = filepath.Join(dir, "rootfs")
	assert.NoError(t, os.MkdirAll(rootfs+"/etc", 0o755))
	c = newContainer(t, ctr, profiles.Default)
	c.Bundle, c.Host = dir, spec.LocalHost(rootfs)
	return c, rootfs
}

func TestImagesLinksNeverReadTheHost(t *testing.T) {
	const generated = "sandbox:x:1001:1001:sandbox:/root:/bin/sh\n"
	const secret = "secret:x:5:5::/:/bin/sh\n"

	c, rootfs := onDisk(t)
	assert.NoError(t, os.WriteFile(c.Bundle+"/outside", []byte(secret), 0o644))
	assert.NoError(t, os.Symlink("../../outside", rootfs+"/etc/passwd"))
	expect(t, "a link out of the image", fileAt(t, c.mustHarden(t), "/outside"), generated)
	assert.NoError(t, os.WriteFile(rootfs+"/outside", []byte(secret), 0o644))
	expect(t, "the same link, inside it", fileAt(t, c.mustHarden(t), "/outside"), secret+generated)

	c, rootfs = onDisk(t)
	assert.NoError(t, syscall.Mkfifo(rootfs+"/etc/passwd", 0o644))
	expect(t, "a pipe", fileAt(t, c.mustHarden(t), "/etc/passwd"), generated)

	c, rootfs = onDisk(t)
	assert.NoError(t, os.Symlink("passwd", rootfs+"/etc/passwd"))
	if _, refusal := c.harden(t); refusal == nil {
		t.Error("a loop of links passed")
	}
}

func TestNulInADestination(t *testing.T) {
	c, _ := onDisk(t)
	c.mount("/missing/a\x00b", "tmpfs", "tmpfs")
	if _, refusal := c.harden(t); refusal == nil {
		t.Error("not refused")
	}
}

func TestLinkOutOfAnAllowedFolder(t *testing.T) {
	c, _ := onDisk(t)
	allowed, link := c.Bundle+"/allowed", c.Bundle+"/allowed/link"
	assert.NoError(t, os.MkdirAll(allowed+"/inside", 0o755))
	c.allow(allowed, false)
	c.bind(link, "ro")

	assert.NoError(t, os.Mkdir(link, 0o755))
	expect(t, "source", bindAt(t, c.mustHarden(t), "/mnt").Source.Path, link)

	assert.NoError(t, os.Chmod(allowed, 0o777))
	for target, cause := range map[string]string{"..": "is not under an allowed folder", "inside": "a sandbox could have made"} {
		assert.NoError(t, os.Remove(link))
		assert.NoError(t, os.Symlink(target, link))
		if _, refusal := c.harden(t); refusal == nil || refusal.Reasons[0].Rule != wire.RuleHostMount || !strings.Contains(refusal.Reasons[0].Cause, cause) {
			t.Errorf("%s: got %v", target, refusal)
		}
	}
}

func TestWorkOnAnImageIsBounded(t *testing.T) {
	root := t.TempDir()
	assert.NoError(t, os.Symlink("."+strings.Repeat("/", 4000)+"x", filepath.Join(root, "tangled")))
	assert.NoError(t, os.WriteFile(filepath.Join(root, "large"), append([]byte("#!/x"), make([]byte, 2<<20)...), 0o600))
	host := spec.LocalHost(root)
	_, err := host.ResolveInImage("/tangled")
	assert.Contains(t, err.Error(), "more than 128 names")
	_, err = host.ReadImageFile("/large")
	assert.Contains(t, err.Error(), "more than 1048576 bytes")
	start, err := host.ReadImageStart("/large", 4)
	assert.NoError(t, err)
	assert.Equal(t, "the start", string(start), "#!/x")
}

func TestPlantedLinkLeadsToNoVolume(t *testing.T) {
	c := newContainer(t, nerdctl, profiles.Default)
	volume := c.host.dir(nerdctlStore+"/volumes/default/other/_data", 0)
	c.allow(c.host.dir("/srv/work", 1000), true)
	c.host.links["/srv/work/out"] = volume
	c.bind("/srv/work/out")
	if _, refusal := c.harden(t); refusal == nil || !strings.Contains(refusal.Error(), "through the link /srv/work/out") {
		t.Errorf("got %v", refusal)
	}
	c.Spec.Mounts[len(c.Spec.Mounts)-1].Source = volume
	c.mustHarden(t)
}

func TestMountThatShouldFollowTheHostIsRefused(t *testing.T) {
	c := newContainer(t, ctr, profiles.Default)
	c.allow(c.host.dir("/srv", 1000), true)
	c.bind("/srv", "rprivate")
	c.mustHarden(t)
	c.Spec.Mounts = c.Spec.Mounts[:len(c.Spec.Mounts)-1]
	c.bind("/srv", "rslave")
	if _, refusal := c.harden(t); refusal == nil || !strings.Contains(refusal.Error(), "the host's later mounts") {
		t.Errorf("got %v", refusal)
	}
}
