//go:build e2e

package rootless

import (
	"testing"

	"github.com/bellglass/bellglass/test/harness"
)

func TestDoctorVerifyAndRun(t *testing.T) {
	u := newUser(t)
	u.run("bellglass", "doctor").Fails(t, "accept_unenforced_limits = true")
	u.run("bellglass", "run", "--json", busybox, "true").Fails(t, `"reason":"refused"`, "accept_unenforced_limits = true")

	u.acceptUnenforcedLimits(t)
	u.run("bellglass", "doctor").OK(t)
	u.run("bellglass", "verify").OK(t)
	u.run("bellglass", "verify", "--runtime", harness.Runc).Fails(t, "BROKEN")
	if r := u.run("bellglass", "run", busybox, "sh", "-c", "id -u; exit 7"); r.Exits(t, 7) != "1001" || r.Stderr != "" {
		t.Errorf("want 1001 and nothing else from %v", r)
	}
	// A timeout needs no cgroup.
	u.run("bellglass", "run", "--json", "--timeout", "1s", busybox, "sleep", "999").Fails(t, `"reason":"timeout"`)
}

func TestWorkspace(t *testing.T) {
	u := newUser(t)
	u.acceptUnenforcedLimits(t)
	u.sh("mkdir -m 700 project").OK(t)
	u.run("bellglass", "run", "--workspace", "project", busybox, "sh", "-c", "echo one >file").OK(t)

	id := u.run("bellglass", "start", "--workspace", "project", busybox).OK(t)
	u.run("bellglass", "exec", id, "sh", "-c", "echo two >>file && cp file /tmp/copy").OK(t)
	u.run("bellglass", "cp", id+":/tmp/copy", "copy").OK(t)
	u.run("bellglass", "rm", id).OK(t)
	u.sh("cmp copy project/file; cat copy; stat -c %u:%g project/file").Prints(t, "one\ntwo\n"+owner)
}
