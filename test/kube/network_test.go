//go:build e2e

package kube

import (
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/cluster"
)

var server = manifest{Name: "server", Spec: `
terminationGracePeriodSeconds: 1
containers:
- name: a
  image: busybox:1
  command: [sh, -c, "echo served >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"]
  readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 30}`}

func TestNothingGetsInOrOut(t *testing.T) {
	_, n := shared(t)
	n.Create(server)
	n.Start(server.UnderRunc())
	n.AwaitEvent("server", "Readiness probe failed")
	n.Eventually(func() error { return n.Shell("server", "wget -qO- 127.0.0.1:8080").Failure() })

	fetch := func(name string) string { return "wget -qO- " + n.Pod(name).Status.PodIP + ":8080" }
	n.Shell("server-runc", fetch("server-runc")).Prints(t, "served")
	n.Shell("server-runc", fetch("server")).Fails(t, "Connection refused")
	n.Shell("server", fetch("server-runc")).Fails(t, "unreachable")
	n.Shell("server-runc", "nc "+cluster.NodeIP+" 443 </dev/null").OK(t)
	n.Shell("server", "nc "+cluster.NodeIP+" 443 </dev/null").Fails(t, "unreachable")
	if n.Pod("server").Ready() {
		t.Error("an http probe reached the sandbox")
	}
}

func TestUserLearnsEarlyThatThereIsNoWayIn(t *testing.T) {
	c, n := shared(t, enforced)
	applied := c.Apply(n.Name, server.YAML())
	applied.OK(t)
	assert.Contains(t, applied.Stderr, "Warning:", "never reach a sandbox", "use exec")

	tcp := strings.Replace(server.YAML(), "httpGet", "tcpSocket", 1)
	assert.Contains(t, c.Apply(n.Name, strings.Replace(tcp, "server", "tcp", 1), "--dry-run=server").Stderr, "never reach a sandbox")
	if quiet := c.Apply(n.Name, manifest{Name: "quiet", Spec: idle}.YAML(), "--dry-run=server"); quiet.Stderr != "" {
		t.Errorf("want no warning from %v", quiet)
	}

	n.Await("server", func(p pod) bool { return p.Status.Phase == "Running" })
	n.Kubectl("port-forward", "server", ":8080").Fails(t, "port-forward cannot reach a sandbox", "kubectl exec")
}
