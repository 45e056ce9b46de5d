//go:build e2e

package rootless

import (
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func TestReview(t *testing.T) {
	u := newUser(t)
	acceptUnenforcedLimits(t, u)
	u.Script("mkdir -p project/old project/sealed && cd project && echo a >old/a && echo one >file && chmod 555 sealed").OK(t)
	const list = "cd project && find . -mindepth 1 -printf '%p %m %U\n' | sort && cat file"
	before := u.Script(list).OK(t)

	u.Run("bellglass", "run", "--name=task", "--review", "--workspace=project", busybox, "sh", "-ec",
		"echo two >>file; rm -r old; mkdir old; chmod u+w sealed; touch sealed/new unreadable; chmod u-w sealed; chmod 0 unreadable").OK(t)
	u.Script(list).Prints(t, before)
	u.Run("bellglass", "rm", "task").Fails(t, "not applied")
	assert.Contains(t, u.Script("bellglass apply task 2>&1").OK(t), `held back: "unreadable"`)
	u.Script(list).Prints(t, "./file 644 4321\n./old 755 4321\n./sealed 555 4321\n./sealed/new 644 4321\none\ntwo")
	u.Run("bellglass", "undo", "task").OK(t)
	u.Script(list).Prints(t, before)

	u.Run("bellglass", "run", "--name=task", "--review", "--resume", "--review-size=8m", "--workspace=project", busybox, "sh", "-c",
		"cat file; exec 3>big; rm big; while :; do head -c 1m /dev/zero >&3; sleep 0.05; done").Fails(t, "one\ntwo", "passed the 8MiB")
	u.Script("bellglass discard task && ls -A .local/share/bellglass/reviews/v1/default").Prints(t, "")

	image := harness.Busybox().With("bellglass.test/work:1", harness.File{Path: "/work/page", Mode: 0o644, Content: "one\n"})
	image.Config.WorkingDir = "/work"
	u.Load(t, image)
	assert.NoError(t, u.SetBaseline())
	id := u.Run("bellglass", "start", "bellglass.test/work:1").OK(t)
	u.Run("bellglass", "exec", id, "sh", "-c", "echo two >>page").OK(t)
	assert.Contains(t, u.Run("bellglass", "diff", id).OK(t), " one\n+two")
	u.Run("bellglass", "rm", id).OK(t)
}
