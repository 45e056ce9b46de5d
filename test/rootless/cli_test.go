//go:build e2e

package rootless

import (
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func TestDoctorVerifyAndRun(t *testing.T) {
	u := newUser(t)
	u.Run("bellglass", "doctor").Fails(t, "accept_unenforced_limits = true")
	u.Run("bellglass", "run", "--json", busybox, "true").Fails(t, `"reason":"refused"`, "accept_unenforced_limits = true")

	acceptUnenforcedLimits(t, u)
	u.Run("bellglass", "doctor").OK(t)
	u.Run("bellglass", "verify").OK(t)
	u.Run("bellglass", "verify", "--runtime", harness.Runc).Fails(t, "BROKEN")
	if r := u.Run("bellglass", "run", busybox, "sh", "-c", "id -u; exit 7"); r.Exits(t, 7) != "1001" || r.Stderr != "" {
		t.Errorf("want 1001 and nothing else from %v", r)
	}
	// A timeout needs no cgroup.
	u.Run("bellglass", "run", "--json", "--timeout", "1s", busybox, "sleep", "999").Fails(t, `"reason":"timeout"`)
}

func TestWorkspace(t *testing.T) {
	u := newUser(t)
	acceptUnenforcedLimits(t, u)
	u.Script("mkdir -m 700 project").OK(t)
	u.Run("bellglass", "run", "--workspace", "project", busybox, "sh", "-c", "echo one >file").OK(t)

	id := u.Run("bellglass", "start", "--workspace", "project", busybox).OK(t)
	u.Run("bellglass", "exec", id, "sh", "-c", "echo two >>file && cp file /tmp/copy").OK(t)
	u.Run("bellglass", "cp", id+":/tmp/copy", "copy").OK(t)
	u.Run("bellglass", "rm", id).OK(t)
	u.Script("cmp copy project/file; cat copy; stat -c %u:%g project/file").Prints(t, "one\ntwo\n"+owner)
}

func TestServerOnAVolume(t *testing.T) {
	u := newUser(t)
	acceptUnenforcedLimits(t, u)
	id := u.Run("bellglass", "start", "--volume", "state:/etc/state", busybox, "sh", "-c", "cd /etc/state; mkdir sealed; id -u | tee sealed/id; chmod 500 sealed").OK(t)
	u.Run("bellglass", "logs", "--follow", id).Prints(t, "1001\n[bellglass: it ended with status 0]")
	u.Run("bellglass", "volume", "rm", "state").Fails(t, "is in use")
	u.Run("bellglass", "rm", id).OK(t)

	u.Run("bellglass", "run", "--user", "1234", "--volume", "state:/state", busybox, "sh", "-c", "id -u >>/state/sealed/id").OK(t)
	const store = ".local/share/bellglass/volumes/v1/default"
	u.Script("cd "+store+"/state/files/sealed; cat id; stat -c %u:%g id").Prints(t, "1001\n1234\n"+owner)
	u.Script("bellglass volume rm state && ls -A "+store).Prints(t, "")
}

func TestInstallWritesTheConfigThatTheShimReads(t *testing.T) {
	u := newUser(t)
	acceptUnenforcedLimits(t, u)
	u.Script("mkdir project && XDG_CONFIG_HOME=$HOME/only-in-this-shell bellglass install --allow-mount project").OK(t)
	u.NerdctlRun("--volume="+home(u)+"/project:/work", busybox, "true").OK(t)
}

// As under LXD or Sysbox, containerd is the root of a user namespace, with a home.
func TestSystemContainerReadsEtc(t *testing.T) {
	t.Parallel()
	settings := harness.DefaultProfile("default", "[commands]\nallow = ['id']")
	settings["/etc/bellglass/config.toml"] += "accept_unenforced_limits = true\n"
	b := harness.New(t, harness.Options{NoContainerd: true, Files: settings})
	holder, err := b.Service("sh", "-c", `echo $$ >/run/holder; exec unshare --user --mount --propagation=slave sh -c 'until grep -q . /proc/self/uid_map; do sleep 0.05; done; exec containerd'`)
	assert.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(holder.Log())
		}
	})
	harness.Eventually(t, func() error {
		return b.Script(`cd /proc/$(cat /run/holder) && ! grep -q . uid_map && echo 0 0 65536 >gid_map && echo 0 0 65536 >uid_map`).Failure()
	})
	harness.Eventually(t, func() error { return b.Ctr("version").Failure() })
	b.Load(t, harness.Busybox())
	assert.NoError(t, b.SetBaseline())
	inside := b.Through("sh", "-c", `exec nsenter --user --mount --target $(cat /run/holder) "$@"`, "sh")
	inside.Run("bellglass", "run", busybox, "true").Fails(t, "commands: the profile does not allow")
	inside.Run("bellglass", "run", busybox, "id", "-u").Prints(t, "1001")
	assert.Contains(t, inside.Run("bellglass", "profile", "check").OK(t), "/etc/bellglass/config.toml: ok")
	b.Host(t, "ls /var/log/bellglass/*.jsonl")
}
