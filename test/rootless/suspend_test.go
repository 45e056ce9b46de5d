//go:build e2e

package rootless

import (
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// The layers' whiteouts and attributes are of another kind in a user namespace.
func TestSuspend(t *testing.T) {
	u := newUser(t)
	acceptUnenforcedLimits(t, u)
	u.Load(t, harness.Layered())
	assert.NoError(t, u.SetBaseline())
	const list = "find /app /data ~ /tmp/file | sort; cat /app/main /app/moved/file /tmp/file; wc -c <~/large; ps | grep -c '[s]leep 60[1]'"
	u.Run("bellglass", "start", "--name", "resting", harness.LayeredImage).OK(t)
	u.Run("bellglass", "exec", "resting", "sh", "-ec", harness.LayeredWork+"yes | head -c 100000 >~/large; echo kept >/tmp/file; setsid sleep 601 >/dev/null 2>&1 &").OK(t)
	before := u.Run("bellglass", "exec", "resting", "sh", "-ec", list).OK(t)
	u.Run("bellglass", "suspend", "resting").OK(t)
	u.Run("bellglass", "exec", "resting", "sh", "-ec", list).Prints(t, before)
	u.Run("bellglass", "rm", "resting").OK(t)
}
