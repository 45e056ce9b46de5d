//go:build e2e

package vm

import (
	"os"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// This kernel cannot idmap an overlay, and its tmpfs has no attributes for users.
func TestLayers(t *testing.T) {
	archive, err := os.Create("/var/tmp/layered.tar")
	assert.NoError(t, err)
	assert.NoError(t, harness.WriteArchive(archive, harness.Layered()))
	assert.NoError(t, archive.Close())
	for name, as := range map[string]func(...string) harness.Result{"root": run, "rootless": asUser} {
		t.Run(name, func(t *testing.T) {
			if name == "rootless" {
				assert.NoError(t, startRootless())
			}
			as("nerdctl", "-n", namespace, "load", "-i", archive.Name()).OK(t)
			under := func(scratch, script string) harness.Result {
				profile := as("sh", "-c", `file=$(mktemp --suffix=.toml); printf 'version = 1\n[scratch]\n%s\n' "$0" >$file; echo $file`, scratch).OK(t)
				return as("bellglass", "run", "--namespace", namespace, "--memory", "64m", "--profile", profile, harness.LayeredImage, "sh", "-ec", script)
			}
			under("layers = '2m'", harness.LayeredWork+"dd if=/dev/zero of=large bs=1M count=3").Fails(t, "ok\n", "No space left on device")
			under("disk = '96m'", harness.LayeredWork+"dd if=/dev/zero of=/tmp/a bs=1M count=70; echo fits; cp /tmp/a /tmp/b").Fails(t, "ok\nfits\n", "No space left on device")
		})
	}
	sh("losetup --all").Prints(t, "")
}
