//go:build e2e

package vm

import (
	"os"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// Rootless, this kernel's overlay lies under gVisor's own, and cannot say what has changed.
func TestSnapshot(t *testing.T) {
	archive, err := os.Create("/var/tmp/saved-image.tar")
	assert.NoError(t, err)
	assert.NoError(t, harness.WriteArchive(archive, harness.Layered()))
	assert.NoError(t, archive.Close())
	for name, as := range map[string]func(...string) harness.Result{"root": run, "rootless": asUser} {
		t.Run(name, func(t *testing.T) {
			if name == "rootless" {
				assert.NoError(t, startRootless())
			}
			bellglass := func(args ...string) harness.Result {
				return as(append([]string{"env", "CONTAINERD_NAMESPACE=" + namespace, "bellglass"}, args...)...)
			}
			as("nerdctl", "-n", namespace, "load", "-i", archive.Name()).OK(t)
			bellglass("start", "--name=saved", "--memory=128m", harness.LayeredImage).OK(t)
			bellglass("exec", "saved", "sh", "-ec", harness.LayeredWork).OK(t)
			state := bellglass("exec", "saved", "sh", "-ec", harness.LayeredState).OK(t)
			bellglass("snapshot", "save", "saved", "work").OK(t)
			bellglass("rm", "saved").OK(t)
			bellglass("run", "--from=work", "sh", "-ec", harness.LayeredState).Prints(t, state)
			bellglass("snapshot", "rm", "work").OK(t)
		})
	}
}
