//go:build e2e

package vm

import (
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// This kernel can idmap an overlay's parts, but not the whole.
func TestReview(t *testing.T) {
	for name, as := range map[string]func(...string) harness.Result{"root": run, "rootless": asUser} {
		t.Run(name, func(t *testing.T) {
			if name == "rootless" {
				assert.NoError(t, startRootless())
			}
			bellglass := func(args ...string) harness.Result {
				return as(append([]string{"env", "CONTAINERD_NAMESPACE=" + namespace, "bellglass"}, args...)...)
			}
			project := asUser("mktemp", "-d", "-p", "/home/user").OK(t)
			asUser("sh", "-ec", "cd $0; mkdir old; touch old/a gone; echo one >file", project).OK(t)
			const list, before = `cd $0; find . -type f -printf '%p %u\n' | sort; cat file`, "./file user\n./gone user\n./old/a user\none"

			bellglass("run", "--name=task", "--review", "--workspace", project, busybox, "sh", "-ec",
				"echo two >>file; rm -r gone old; mkdir old; touch old/b").OK(t)
			sh(list, project).Prints(t, before)
			assert.Contains(t, bellglass("diff", "task").OK(t), " one\n+two")
			bellglass("apply", "task").OK(t)
			sh(list, project).Prints(t, "./file user\n./old/b user\none\ntwo")
			bellglass("undo", "task").OK(t)
			sh(list, project).Prints(t, before)
			bellglass("discard", "task").OK(t)
		})
	}
}
