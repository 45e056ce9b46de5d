//go:build e2e

package rootless

import (
	"testing"

	"github.com/bellglass/bellglass/test/harness"
)

func TestLayers(t *testing.T) {
	u := newUser(t)
	acceptUnenforcedLimits(t, u)
	u.Load(t, harness.Layered())
	work := func(flags ...string) harness.Result {
		return u.NerdctlRun(append(flags, harness.LayeredImage, "sh", "-ec", harness.LayeredWork)...)
	}
	work().Prints(t, "ok")
	work().Prints(t, "ok")
	work("--user=7:8", "--env=HOME=/root").Prints(t, "ok")
	work("--user=501:20", "--env=HOME=/root", "--volume=state:/root/.agent").Prints(t, "ok")

	u.Script(`printf 'version = 1\n[scratch]\ndisk = "32m"\n' >disk.toml`).OK(t)
	u.Run("bellglass", "run", "--profile=disk.toml", harness.LayeredImage, "sh", "-ec",
		"dd if=/dev/zero of=/tmp/a bs=1M count=20; echo fits; cp /tmp/a /tmp/b").Fails(t, "fits", "No space left on device")
}
