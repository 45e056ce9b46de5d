//go:build e2e

package rootless

import (
	"testing"

	"github.com/bellglass/bellglass/test/harness"
)

func TestOrdinaryImageWorks(t *testing.T) {
	u := newUser(t)
	acceptUnenforcedLimits(t, u)
	u.Load(t, harness.Layered())
	work := []string{harness.LayeredImage, "sh", "-ec", harness.LayeredWork}

	u.Runc().NerdctlRun(append([]string{"--network=none"}, work...)...).Prints(t, "ok")
	u.NerdctlRun(work...).Prints(t, "ok")
	u.Run("bellglass", append([]string{"run"}, work...)...).Prints(t, "ok")
	u.NerdctlRun(harness.LayeredImage, "touch", "main").OK(t)
	// gVisor checks the owner before the mount.
	u.NerdctlRun("--read-only", harness.LayeredImage, "touch", "main").Fails(t, "Permission denied")
}
