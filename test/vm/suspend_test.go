//go:build e2e

package vm

import (
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// A restored sandbox is in a cgroup of version 2 again, with its layers counted there, and its guard at work.
func TestSuspend(t *testing.T) {
	for name, as := range map[string]func(...string) harness.Result{"root": run, "rootless": asUser} {
		t.Run(name, func(t *testing.T) {
			if name == "rootless" {
				assert.NoError(t, startRootless())
			}
			bellglass := func(args ...string) harness.Result {
				return as(append([]string{"env", "CONTAINERD_NAMESPACE=" + namespace, "bellglass"}, args...)...)
			}
			bellglass("start", "--name", "resting", "--memory", "96m", busybox).OK(t)
			bellglass("exec", "resting", "sh", "-c", "yes | head -c 1000000 >~/file; echo kept >/tmp/file; setsid sleep 601 >/dev/null 2>&1 &").OK(t)
			bellglass("suspend", "resting").OK(t)
			bellglass("exec", "--json", "resting", "guest", "allocate", "200").Fails(t, `"reason":"out-of-memory"`)
			bellglass("exec", "resting", "sh", "-c", "wc -c <~/file; cat /tmp/file; ps | grep -c '[s]leep 60[1]'").Prints(t, "1000000\nkept\n1")
			bellglass("rm", "resting").OK(t)
		})
	}
}
