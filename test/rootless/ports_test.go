//go:build e2e

package rootless

import (
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

const get = `exec 3<>/dev/tcp/127.0.0.1/8080; printf 'GET / HTTP/1.0\r\n\r\n' >&3; cat <&3`

func TestPorts(t *testing.T) {
	u := newUser(t)
	acceptUnenforcedLimits(t, u)
	// A workspace puts gVisor in a user namespace of its own.
	u.Script("mkdir site; echo hello >site/index.html").OK(t)
	id := u.Run("bellglass", "start", "-p", "8080:80", "--workspace", "site", busybox, "httpd", "-f", "-p", "127.0.0.1:80").OK(t)
	harness.Eventually(t, func() error { return assert.Missing(u.Script(get).Stdout, "hello") })

	u.Run("bellglass", "run", "-p", "8080:80", busybox, "true").Fails(t, "127.0.0.1:8080 is already in use")
	u.Run("bellglass", "run", "-p", "80:80", busybox, "true").Fails(t, "may not listen on 127.0.0.1:80", "above 1023")
	u.Run("bellglass", "rm", id).OK(t)
	u.Script(get).Fails(t, "refused")
}

func TestPortsInRootlessKitsNetworkAreRefused(t *testing.T) {
	u := newUser(t, "CONTAINERD_ROOTLESS_ROOTLESSKIT_DETACH_NETNS=false")
	acceptUnenforcedLimits(t, u)
	u.Run("bellglass", "run", "-p", "8080:80", busybox, "true").Fails(t, "a network namespace of its own", "--detach-netns")
}

func TestPortsUnderNerdctl(t *testing.T) {
	u := newUser(t)
	acceptUnenforcedLimits(t, u)
	u.Script(`cd .config/bellglass; mkdir profiles; printf 'version = 1\ningress.ports = [80]\n' >profiles/web.toml
		echo 'default_profile = "web"' >>config.toml`).OK(t)
	id := u.Detach(t, "-p", "127.0.0.1:8080:80", busybox, "sh", "-c", "echo hello >/tmp/index.html; exec httpd -f -h /tmp")
	harness.Eventually(t, func() error { return assert.Missing(u.Script(get).Stdout, "hello") })
	u.Nerdctl("rm", "--force", id).OK(t)
	u.Script(get).Fails(t, "refused")
}
