//go:build e2e

package fleet

import (
	"slices"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/cluster"
)

func TestFleet(t *testing.T) {
	c, agents := newFleet(t)
	orchestrator := c.NamedNamespace(t, "orchestrator")
	orchestrator.Start(cluster.Manifest{Name: "client", Runc: true, Spec: "containers: [{name: a, image: busybox:1}]"})
	field := func(t *testing.T, object, path string) string {
		return agents.Kubectl("get", object, "-o", "jsonpath={"+path+"}").OK(t)
	}
	// Each server answers with its pod's name.
	answers := func(t *testing.T, address, pod string) {
		orchestrator.For(t).Eventually(func() error {
			page := orchestrator.Shell("client", "timeout 10 wget -qO- "+address)
			return assert.Missing(page.Stdout+page.Stderr, pod+"\n")
		})
	}
	ready := func(t *testing.T, object string) {
		agents.Kubectl("wait", "--for=condition=Ready", "--timeout=100s", object).OK(t)
	}

	t.Run("a Sandbox becomes Ready, and serves behind a Service", func(t *testing.T) {
		agents.For(t).Apply(fromManual(t, "sandbox.yaml"))
		ready(t, "sandbox/notebook")
		answers(t, field(t, "sandbox/notebook", ".status.podIPs[0]")+":8888", "notebook")
		assert.Contains(t, agents.Shell("notebook", "bellglass-probe").OK(t), "loopback only, besides published ports")
		assert.Equal(t, "its Service", field(t, "sandbox/notebook", ".status.service"), "notebook")

		agents.Kubectl("expose", "pod/notebook", "--name=front", "--port=80", "--target-port=8888").OK(t)
		answers(t, field(t, "service/front", ".spec.clusterIP"), "notebook")
	})

	t.Run("a claim gets a warm pod, which answers", func(t *testing.T) {
		n := agents.For(t)
		full := func() {
			n.Eventually(func() error {
				return assert.Mismatch("ready in the pool", field(t, "sandboxwarmpool/python", ".status.readyReplicas"), "2")
			})
		}
		n.Apply(fromManual(t, "pool.yaml"))
		full()
		warm := strings.Fields(field(t, "pods", ".items[*].metadata.name"))
		n.Apply(fromManual(t, "claim.yaml"))
		ready(t, "sandboxclaim/task-1")
		name := field(t, "sandboxclaim/task-1", ".status.sandbox.name")
		assert.Equal(t, name+" was warm", slices.Contains(warm, name), true)
		answers(t, field(t, "sandboxclaim/task-1", ".status.sandbox.podIPs[0]")+":8888", name)

		n.Kubectl("delete", "sandboxclaim/task-1").OK(t)
		n.Eventually(func() error { return assert.Missing(n.Kubectl("get", "pod", name).Stderr, "NotFound") })
		full()
	})

	t.Run("a rejected pod's reason is on its Sandbox", func(t *testing.T) {
		n := agents.For(t)
		n.Apply(strings.NewReplacer("notebook", "stray", `"8888"`, `"22"`).Replace(fromManual(t, "sandbox.yaml")))
		n.Eventually(func() error {
			return assert.Missing(n.Kubectl("describe", "sandbox", "stray").Stdout, "io.bellglass.ports asks for 22")
		})
	})
}
