//go:build e2e

// Package rootless tests bellglass under an ordinary user's own containerd,
// on a machine that delegates no cgroup. test/vm covers one that does.
package rootless

import (
	"slices"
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

// newUser gives the bed of a user who has a rootless containerd with the busybox
// image, and has installed bellglass without sudo. Its Daemon still acts as root.
// The variables, each NAME=VALUE, are for containerd-rootless.sh.
func newUser(t *testing.T, variables ...string) harness.Bed {
	t.Helper()
	t.Parallel()
	root := harness.New(t, harness.Options{NoContainerd: true})
	setpriv := []string{
		"setpriv", "--reuid=4321", "--regid=4321", "--clear-groups", "env", "-C", home(root), "USER=tester", "XDG_RUNTIME_DIR=/run/user/4321",
		"PATH=" + home(root) + "/.local/bin:" + home(root) + "/tools:/usr/sbin:/usr/bin:/sbin:/bin",
	}
	u := root.Through(setpriv...)
	root.Script(createUser, harness.Tool("bin"), harness.Repo("bin/static/bellglass"),
		harness.Repo("bin/containerd-shim-bellglass-v1"), harness.Repo("bin/bellglass-probe"), harness.Repo("bin/bellglass-init")).OK(t)
	u.Script(`mkdir -p .config/containerd && cp /etc/containerd/config.toml .config/containerd`).OK(t)
	containerd, err := root.Service(setpriv[0], slices.Concat(setpriv[1:], variables, []string{"containerd-rootless.sh"})...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(containerd.Log())
		}
	})
	harness.Eventually(t, func() error { return u.Nerdctl("images").Failure() })

	u.Load(t, harness.Busybox())
	if err := u.SetBaseline(); err != nil {
		t.Fatal(err)
	}
	u.Run("download/bellglass", "install").OK(t)
	return u
}

func acceptUnenforcedLimits(t *testing.T, u harness.Bed) {
	t.Helper()
	u.Script(`mkdir -p .config/bellglass && printf 'version = 1\naccept_unenforced_limits = true\n' >.config/bellglass/config.toml`).OK(t)
}

func home(u harness.Bed) string { return u.Dir + "/home" }
