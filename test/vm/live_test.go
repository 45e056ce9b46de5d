//go:build e2e

package vm

import (
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// The guard rests on the kernel's seccomp listeners, and on its rules for reading another process.
func TestLiveMountIsGuarded(t *testing.T) {
	assert.NoError(t, startRootless())
	for name, as := range map[string]func(...string) harness.Result{"root": run, "rootless": asUser} {
		t.Run(name, func(t *testing.T) {
			project := asUser("mktemp", "-d", "-p", "/home/user").OK(t)
			asUser("sh", "-ec", "cd $0; mkdir -p .git/hooks; echo secret >.env", project).OK(t)
			as("env", "CONTAINERD_NAMESPACE="+namespace, "bellglass", "run", "--workspace", project, "--hide", ".env", busybox, "sh", "-ec",
				"cp .env seen; touch set /tmp/armed; chmod 6755 set /tmp/armed; cp /tmp/armed made; "+
					`{ printf 'DIRC\0\0\0\2'; head -c 24 /dev/zero; } >.git/index.lock; mv .git/index.lock .git/index; touch .git/hooks/pre-commit`).Fails(t, "Read-only file system")
			sh("cd $0; cat seen; stat -c %a set made; find .git -type f", project).Prints(t, "755\n755\n.git/index")
		})
	}
}
