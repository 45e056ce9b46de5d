//go:build e2e

package vm

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

const (
	userManager = "user.slice/user-1000.slice/user@1000.service"
	userRuntime = "/run/user/1000"
)

func asUser(args ...string) harness.Result {
	return run(append([]string{
		"setpriv", "--reuid=user", "--regid=user", "--init-groups",
		"env", "-C", "/home/user", "HOME=/home/user", "USER=user", "XDG_RUNTIME_DIR=" + userRuntime,
	}, args...)...)
}

// startRootless does what containerd-rootless-setuptool.sh does: it makes
// containerd a unit of the user's own systemd.
var startRootless = sync.OnceValue(func() error {
	// Without udev nothing opens the device to users, as a real machine does.
	if err := sh(`modprobe tun && chmod 666 /dev/net/tun && loginctl enable-linger user && systemctl start user@1000`).Failure(); err != nil {
		return err
	}
	const start = `mkdir -p .config/containerd && printf '%s\n%s' "$0" "$1" >.config/containerd/config.toml
		systemctl --user start containerd-rootless`
	if err := asUser("sh", "-ec", start, harness.DefaultContainerdConfig, timeouts).Failure(); err != nil {
		return err
	}
	return asUser("nerdctl", "-n", namespace, "load", "-i", busyboxArchive).Failure()
})

func rootlessAddress(t *testing.T) string {
	t.Helper()
	assert.NoError(t, startRootless())
	pid, err := os.ReadFile(userRuntime + "/containerd-rootless/child_pid")
	assert.NoError(t, err)
	return "/proc/" + strings.TrimSpace(string(pid)) + "/root" + harness.Address
}
