//go:build e2e

package cli

import (
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// Like zfs and btrfs, the blockfile snapshotter gives a filesystem, and no folders.
func TestImagesUserWhereLayersAreNoFolders(t *testing.T) {
	t.Parallel()
	b := harness.New(t, harness.Options{
		NoContainerd: true,
		ContainerdConfig: harness.DefaultContainerdConfig + `[plugins."io.containerd.snapshotter.v1.blockfile"]
scratch_file = "/var/lib/empty.ext4"
`,
	})
	b.Host(t, "mkfs.ext4 -q /var/lib/empty.ext4 32m")
	assert.NoError(t, b.StartContainerd())
	b.Load(t, appImage())
	assert.NoError(t, b.SetBaseline())
	b.Run("env", "CONTAINERD_SNAPSHOTTER=blockfile", "bellglass", "run", appImage().Name).Prints(t, "1234:1235 /etc image")
}
