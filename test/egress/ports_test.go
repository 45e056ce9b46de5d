//go:build e2e

package egress

import (
	"testing"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func TestPortsBesideEgress(t *testing.T) {
	w := newWorld(t, settings("", map[string]string{"plain": plainProfile}), harness.Busybox())
	id := w.Run("bellglass", "start", "--profile", "plain", "-p", "8000:80", harness.BusyboxImage,
		"sh", "-c", "echo inside >/tmp/index.html; httpd -f -h /tmp -p 127.0.0.1:80").OK(t)
	harness.Eventually(t, func() error {
		page := w.Script(`exec 3<>/dev/tcp/127.0.0.1/8000; printf 'GET / HTTP/1.0\r\n\r\n' >&3; cat <&3`)
		return assert.Missing(page.Stdout, "inside")
	})
	assert.Equal(t, "what the gateway made of the port's traffic", len(w.records(t)), 0)

	sh := func(script string) harness.Result { return w.Run("bellglass", "exec", id, "sh", "-c", script) }
	sh(fetch).Prints(t, "hello")
	w.arrived(t, "GET api.example.test/")

	// The host serves port 80 on each of its addresses.
	w.Host(t, "ip address add "+wire.PortsPeer+"/32 dev lo")
	sh("timeout 2 wget -qO- "+wire.PortsPeer+" || timeout 30 wget -qO- other.test || echo neither").Prints(t, "neither")
	w.nothingArrived(t, "api.example.test")
	w.Run("bellglass", "rm", id).OK(t)
}
