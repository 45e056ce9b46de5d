//go:build e2e

package vm

import (
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// No config accepts unenforced limits here, so each sandbox has its cgroup.
func TestCLI(t *testing.T) {
	for name, as := range map[string]func(...string) harness.Result{"root": run, "rootless": asUser} {
		t.Run(name, func(t *testing.T) {
			if name == "rootless" {
				assert.NoError(t, startRootless())
			}
			as("bellglass", "doctor").OK(t)
			project := asUser("mktemp", "-d", "-p", "/home/user").OK(t)
			// The gateway, which joins the sandbox's cgroup, answers the lookup itself.
			as("env", "CONTAINERD_NAMESPACE="+namespace, "bellglass", "run", "--json", "--memory", "64m", "--workspace", project, "--allow", "a.test",
				busybox, "sh", "-c", "nslookup -type=a a.test >file; exec guest allocate 80").Fails(t, `"reason":"out-of-memory"`)
			sh(`grep -o 198.19.0.1 $0/file; stat -c %U $0/file`, project).Prints(t, "198.19.0.1\nuser")
		})
	}
}
