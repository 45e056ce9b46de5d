//go:build e2e

package cli

import (
	"bytes"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func TestPortsUnderNerdctl(t *testing.T) {
	t.Parallel()
	b := portBed{harness.New(t, harness.Options{
		Images: []harness.Image{harness.Busybox()}, Files: harness.DefaultProfile("default", `ingress.ports = [7, "80-81"]`),
	}), t}
	id := b.Detach(t, "-p", "8080:80", "-p", "127.0.0.1:7000:7", harness.BusyboxImage, "sh", "-c", servePage+"80; exec nc -ll -p 7 -e cat")
	b.awaitPage("127.0.0.2:8080")
	b.awaitClosed("127.0.0.2:7000")
	b.Nerdctl("port", id, "80").Prints(t, "0.0.0.0:8080")
	assert.Contains(t, b.Exec(id, "bellglass-probe").OK(t), "loopback only, besides published ports")

	// These take the wide buffers, and leave the bulk narrow ones.
	for range 8 {
		b.echoing("127.0.0.1:7000")
	}
	bulk := bytes.Repeat([]byte("0123456789abcde"), 1<<19)
	echo, err := b.exchange("127.0.0.1:7000", bulk)
	assert.NoError(t, err)
	assert.Equal(t, "the echo is whole", echo == string(bulk), true)

	b.Nerdctl("stop", "--time=0", id).OK(t)
	b.awaitClosed("127.0.0.1:8080")
	b.Nerdctl("start", id).OK(t)
	b.awaitPage("127.0.0.1:8080")
	b.Nerdctl("rm", "--force", id).OK(t)
	b.awaitClosed("127.0.0.1:8080")

	b.NerdctlRun("-p", "2222:22", harness.BusyboxImage, "true").Fails(t, "network: -p asks for port 22", "use ports 7, 80-81", "ingress.ports")
	b.NerdctlRun("-p", "8080:80/udp", harness.BusyboxImage, "true").Fails(t, "network: ", "only TCP")
}
