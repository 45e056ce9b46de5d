//go:build e2e

// Package rootless tests bellglass under an ordinary user's own containerd,
// on a machine that delegates no cgroup. test/vm covers one that does.
package rootless

import (
	"bytes"
	"testing"

	"github.com/bellglass/bellglass/test/harness"
)

const (
	busybox = harness.BusyboxImage
	owner   = "4321:4321"
)

// The checkout may lie where only root can go, so its programs are mounted in
// the home folder. The tun device is the test's own, open as udev leaves it.
const createUser = `
install -d -o 4321 -g 4321 "$HOME" /run/user/4321
cd
mkdir tools download
mount --bind "$0" tools
for program in "$@"; do
	touch "download/${program##*/}"
	mount --bind "$program" "download/${program##*/}"
done
ln -s ../tools/runsc download
mount -t tmpfs -o mode=755 tmpfs /dev/net
mknod -m 666 /dev/net/tun c 10 200
echo "tester:x:4321:4321::$HOME:/bin/sh" >>/etc/passwd
echo tester:x:4321: >>/etc/group
echo tester:300000:65536 | tee /etc/subuid >/etc/subgid
`

// A user has a rootless containerd with the busybox image, and has installed
// bellglass without sudo.
type user struct{ *harness.Daemon }

func newUser(t *testing.T) user {
	t.Helper()
	t.Parallel()
	u := user{harness.New(t, harness.Options{NoContainerd: true})}
	u.Run("sh", "-ec", createUser, harness.Tool("bin"), harness.Repo("bin/static/bellglass"),
		harness.Repo("bin/containerd-shim-bellglass-v1"), harness.Repo("bin/bellglass-probe"), harness.Repo("bin/bellglass-init")).OK(t)
	u.sh(`mkdir -p .config/containerd && cp /etc/containerd/config.toml .config/containerd`).OK(t)
	containerd, err := u.Service("setpriv", u.setpriv("containerd-rootless.sh")...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(containerd.Log())
		}
	})
	harness.Eventually(t, func() error { return u.run("nerdctl", "images").Failure() })

	var archive bytes.Buffer
	if err := harness.Busybox().WriteArchive(&archive); err != nil {
		t.Fatal(err)
	}
	load := u.command("nerdctl", "load")
	load.Stdin = &archive
	load.Run().OK(t)
	if err := u.SetBaseline(); err != nil {
		t.Fatal(err)
	}
	u.run("download/bellglass", "install").OK(t)
	return u
}

func (u user) home() string { return u.Dir + "/home" }

func (u user) setpriv(command ...string) []string {
	return append([]string{
		"--reuid=4321", "--regid=4321", "--clear-groups", "env", "-C", u.home(), "USER=tester", "XDG_RUNTIME_DIR=/run/user/4321",
		"PATH=" + u.home() + "/.local/bin:" + u.home() + "/tools:/usr/sbin:/usr/bin:/sbin:/bin",
	}, command...)
}

func (u user) command(args ...string) *harness.Command {
	return u.Command("setpriv", u.setpriv(args...)...)
}

func (u user) run(args ...string) harness.Result { return u.command(args...).Run() }

func (u user) sh(script string, args ...string) harness.Result {
	return u.run(append([]string{"sh", "-ec", script}, args...)...)
}

func (u user) sandbox(args ...string) harness.Result {
	return u.run(append([]string{"nerdctl", "run", "--runtime", harness.Bellglass}, args...)...)
}

func (u user) acceptUnenforcedLimits(t *testing.T) {
	t.Helper()
	u.sh(`mkdir -p .config/bellglass && printf 'version = 1\naccept_unenforced_limits = true\n' >.config/bellglass/config.toml`).OK(t)
}
