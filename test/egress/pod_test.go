//go:build e2e

package egress

import (
	"fmt"
	"testing"

	"github.com/bellglass/bellglass/internal/tally"
	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/cluster"
	"github.com/bellglass/bellglass/test/egress/mocknet"
	"github.com/bellglass/bellglass/test/harness"
)

func TestPodGetsOutThroughItsOwnNetwork(t *testing.T) {
	t.Parallel()
	c, err := cluster.Start(cluster.Options{Handler: true, Files: settings("", map[string]string{
		"agent": `allow = ["*.example.test:80"]
			[ingress]
			ports = [8080]
			[egress.hosts."api.example.test"]
			requests = ["GET /"]`,
	})})
	assert.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Stop()) })
	w := connect(t, c.Bed)
	// Only the pod's own settings now name a server that answers.
	assert.NoError(t, c.WriteFile("/etc/resolv.conf", "nameserver 127.0.0.1\n"))

	n := c.Namespace(t)
	n.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata:
  name: agent
  annotations: {io.bellglass.profile: agent, io.bellglass.ports: "8080", io.bellglass.egress: "api.example.test:80, own.example.test:80"}
spec:
  runtimeClassName: bellglass
  dnsPolicy: None
  dnsConfig: {nameservers: [%s], searches: [search.test], options: [{name: ndots, value: "5"}]}
  containers:
    - {name: one, image: %[2]q, command: [sleep, "3600"]}
    - {name: two, image: %[2]q, command: [httpd, -f, -p, "8080", -h, /etc], readinessProbe: {httpGet: {port: 8080, path: /hosts}, periodSeconds: 1, timeoutSeconds: 30}}`, mocknet.Private, harness.BusyboxImage))
	address := n.Await("agent", cluster.Pod.Ready).Status.PodIP

	w.net.Seen()
	for _, container := range []string{"one", "two"} {
		n.Kubectl("exec", "agent", "-c", container, "--", "sh", "-ec", fetch+"; tail -n1 $SSL_CERT_FILE").Prints(t, "hello\n-----END CERTIFICATE-----")
	}
	var requests int
	for _, s := range w.net.Seen() {
		assert.Equal(t, "the source of "+s.What, s.From, address)
		switch s.What {
		case "GET api.example.test/":
			requests++
		case "lookup api.example.test", "connect 80":
		default:
			t.Errorf("the servers saw %s", s.What)
		}
	}
	assert.Equal(t, "the requests served", requests, 2)

	for _, url := range []string{"files.example.test", "own.example.test", "api.example.test/other", mocknet.Public} {
		n.Shell("agent/one", "wget -qO- http://"+url).Fails(t, "wget:")
	}
	w.nothingArrived(t, "own.example.test")
	assert.Equal(t, "the pod on record", w.awaitRecord(t, "own.example.test:80 blocked private-address").Pod.Name, "agent")
	harness.Eventually(t, func() error {
		counts, err := tally.Read(c.Path(tally.Dir(false)))
		assert.NoError(t, err)
		allowed, blocked := counts[tally.Series{Kind: tally.Egress, First: "allowed"}], counts[tally.Series{Kind: tally.Egress, First: "blocked", Second: "private-address"}]
		return assert.Mismatch("both verdicts are counted", allowed > 0 && blocked > 0, true)
	})

	w.tagNamespaces(t, w.pidOf(t, shimName))
	n.Kubectl("delete", "pod/agent", "--grace-period=1").OK(t)
	w.awaitNoNamespaces(t)
}
