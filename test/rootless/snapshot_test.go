//go:build e2e

package rootless

import (
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func TestSnapshot(t *testing.T) {
	u := newUser(t)
	acceptUnenforcedLimits(t, u)
	u.Load(t, harness.Layered())
	assert.NoError(t, u.SetBaseline())
	const state = harness.LayeredState + " /tmp/note"
	// The files of a user other than root are a subordinate ID's, which the client cannot read.
	for _, flag := range []string{"--disk=32m", "--user=1234"} {
		u.Run("bellglass", "start", "--name=task", "--env=HOME=/root", flag, harness.LayeredImage).OK(t)
		u.Run("bellglass", "exec", "task", "sh", "-ec", harness.LayeredWork+"echo saved >/tmp/note; chmod 700 .").OK(t)
		want := u.Run("bellglass", "exec", "task", "sh", "-ec", state).OK(t)
		u.Run("bellglass", "snapshot", "save", "task", "work").OK(t)
		u.Run("bellglass", "rm", "task").OK(t)
		u.Script("stat -c '%a %u' .local/share/bellglass/snapshots/v1/default/work").Prints(t, "700 4321")
		u.Run("bellglass", "run", "--from=work", "sh", "-ec", state).Prints(t, want)
		u.Run("bellglass", "snapshot", "rm", "work").OK(t)
	}
}
