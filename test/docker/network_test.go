//go:build e2e

package docker

import (
	"io"
	"net/http"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/egress/mocknet"
	"github.com/bellglass/bellglass/test/harness"
)

func serveMockInternet(t *testing.T, b harness.Bed) {
	t.Helper()
	internet, err := mocknet.Attach(b.Daemon)
	assert.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, internet.Close()) })
	listener, err := internet.Listen(80)
	assert.NoError(t, err)
	internet.ServeHTTP(listener, false, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
}

const serve = "echo served >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"

// checkNetwork attaches Docker's networks to a sandbox that has a gateway, and
// so takes whatever interfaces its namespace has.
func checkNetwork(t *testing.T, e engine) {
	e.docker("network", "create", "inner").OK(t)
	t.Cleanup(func() { e.docker("network", "rm", "inner").OK(t) })
	neighbour := e.runc().start(t, busybox, "sh", "-c", serve)
	e.docker("network", "connect", "inner", neighbour).OK(t)
	reach := "for address in " + mocknet.Public + " " + e.inspect(t, neighbour, "{{range .NetworkSettings.Networks}}{{.IPAddress}}:8080 {{end}}") +
		"; do timeout 5 wget -qO- http://$address 2>/dev/null || true; done | xargs"

	// Under a name of its own, Docker's interface would not clash with the gateway's.
	const bridge = "--network=name=bridge,driver-opt=com.docker.network.endpoint.ifname=eth9"
	control := e.runc().start(t, bridge, busybox, "sleep", "3600")
	id := e.start(t, bridge, harness.Profile("open"), "-p", "127.0.0.1::8080", busybox, "sh", "-c", serve)
	fetchPort := func() error {
		got := e.Run("/usr/bin/python3", "-c", "import sys, urllib.request as r; print(r.urlopen(sys.argv[1], timeout=5).read().decode(), end='')",
			"http://"+e.docker("port", id, "8080").OK(t))
		return assert.Mismatch(got.Stderr, got.Stdout, "served\n")
	}
	harness.Eventually(t, fetchPort)
	e.docker("network", "connect", "inner", control).OK(t)
	e.docker("network", "connect", "inner", id).OK(t)
	e.exec(control, reach).Prints(t, "helloserved served")
	e.exec(id, reach).Prints(t, "")
	e.exec(id, "wget -qO- http://api.example.test").Prints(t, "hello")

	// Docker's interfaces exist, and none of them is where gVisor or the workload could use it.
	const dockers = "ip -o -4 address | grep -c ' 172\\.' || true"
	e.Run("nsenter", "--net=/proc/"+e.inspect(t, id, "{{.State.Pid}}")+"/ns/net", "sh", "-c", dockers).Prints(t, "2")
	gVisor := e.Host(t, `ctr -n moby task ps "$0" | awk 'NR==2 {print $1}'`, id)
	e.Run("nsenter", "--net=/proc/"+gVisor+"/ns/net", "sh", "-c", dockers).Prints(t, "0")
	e.exec(id, dockers).Prints(t, "0")
}
