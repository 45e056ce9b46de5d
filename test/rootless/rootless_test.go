//go:build e2e

package rootless

import (
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/harness"
)

func TestUnenforcedLimitsMustBeAccepted(t *testing.T) {
	u := newUser(t)
	u.NerdctlRun(busybox, "true").Fails(t, "limits:", "accept_unenforced_limits = true")

	acceptUnenforcedLimits(t, u)
	u.NerdctlRun(busybox, "bellglass-probe").OK(t)
	u.Nerdctl("run", "--rm", "--net=none", busybox, "bellglass-probe").Fails(t, "BROKEN")
	if r := u.NerdctlRun(busybox, "sh", "-c", "echo hi; exit 7"); r.Exits(t, 7) != "hi" || r.Stderr != "" {
		t.Errorf("want hi and nothing else from %v", r)
	}

	u.Run("bellglass", "uninstall").OK(t)
	u.Script("test ! -e .local/bin && test ! -e .local/lib").OK(t)
}

func TestInstallFlags(t *testing.T) {
	u := newUser(t)
	u.Run("bellglass", "install", "--check").Fails(t, "a sandbox does not start", "accept_unenforced_limits")
	acceptUnenforcedLimits(t, u)
	uid := func() harness.Result { return u.Nerdctl("run", "--rm", "--net=none", busybox, "id", "-u") }
	uid().Prints(t, "0")
	u.Run("bellglass", "install", "--check", "--default").OK(t)
	uid().Prints(t, "1001")

	if said := u.Run("bellglass", "install", "--dry-run", "--prefix", "elsewhere").OK(t); !strings.Contains(said, "systemctl --user edit containerd") {
		t.Errorf("no word on containerd's PATH in:\n%s", said)
	}
}

func TestLifecycle(t *testing.T) {
	u := newUser(t)
	acceptUnenforcedLimits(t, u)
	id := u.Container("run", "-d", busybox, "sh", "-c", "echo started; exec sleep 999").Run().OK(t)
	u.Exec(id, "id", "-u").Prints(t, "1001")
	u.Nerdctl("logs", id).Prints(t, "started")
	u.Nerdctl("restart", "--time=0", id).OK(t)
	u.Nerdctl("pause", id).OK(t)
	u.Nerdctl("rm", "--force", id).OK(t)

	// With no cgroup to end it by, a sandbox must still go when its shim dies.
	id = u.Container("run", "-d", busybox, "sleep", "999").Run().OK(t)
	u.Script(`kill -KILL $(awk '/^PPid/ { print $2 }' /proc/$(nerdctl inspect --format '{{.State.Pid}}' $0)/status)`, id).OK(t)
	if err := u.AwaitNoLeaks(); err != nil {
		t.Fatal(err)
	}
}

func TestProjectFolderIsWritable(t *testing.T) {
	u := newUser(t)
	acceptUnenforcedLimits(t, u)
	u.Script("mkdir -m 700 project && echo old >project/private && chmod 600 project/private").OK(t)
	mount := "--volume=" + home(u) + "/project:/work"
	u.NerdctlRun(mount, busybox, "true").Fails(t, "not under an allowed folder")

	u.Run("bellglass", "install", "--allow-mount", "project").OK(t)
	const work = "cd /work && echo new >>private && mkdir dir && echo x >dir/file && echo x >/tmp/x && echo x >~/x && stat -c %u:%g . dir/file"
	id := u.Container("run", "-d", mount, busybox, "sleep", "999").Run().OK(t)
	u.Exec(id, "sh", "-c", work).Prints(t, "1001:1001\n1001:1001")
	u.Exec(id, "bellglass-probe").OK(t)
	// The image's files now appear as the user's too, and still cannot change.
	u.Exec(id, "sh", "-c", "stat -c %u /bin && chmod 777 /bin").Fails(t, "1001", "Read-only")
	u.Nerdctl("rm", "--force", id).OK(t)
	u.Script("cat project/private; stat -c %u:%g project/dir project/dir/file").Prints(t, "old\nnew\n"+owner+"\n"+owner)

	u.NerdctlRun("--user=2000:3000", mount, busybox, "touch", "/work/other").OK(t)
	u.Run("stat", "-c", "%u:%g", "project/other").Prints(t, owner)
	u.NerdctlRun(mount+":ro", busybox, "sh", "-c", "cat /work/private && touch /work/no").Fails(t, "old", "Read-only")
	u.NerdctlRun("--user=70000", mount, busybox, "true").Fails(t, "outside the range", "/etc/subuid")

	u.Daemon.Run("install", "-d", "-m777", home(u)+"/project/foreign").OK(t)
	u.NerdctlRun("--volume="+home(u)+"/project/foreign:/work", busybox, "true").Fails(t, "is not yours")
}

func TestNamedVolume(t *testing.T) {
	u := newUser(t)
	acceptUnenforcedLimits(t, u)
	u.NerdctlRun("--volume=data:/data", busybox, "sh", "-c", "echo kept >/data/file").OK(t)
	u.NerdctlRun("--volume=data:/data", busybox, "cat", "/data/file").Prints(t, "kept")
}
