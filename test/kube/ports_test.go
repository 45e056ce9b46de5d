//go:build e2e

package kube

import (
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/cluster"
)

func picking(name, ports string) string {
	return profile(name) + ", io.bellglass.ports: '" + ports + "'"
}

// Nothing listens on 8081 at first, and 9001 is not picked.
var serving = manifest{Name: "serving", Annotations: picking("web", "8080-8081, 9000, 9002"), Spec: `
terminationGracePeriodSeconds: 1
containers:
- name: http
  image: busybox:1
  command: [sh, -c, "echo served >/tmp/index.html; httpd -p 9001 -h /tmp; nc -l -p 9002 -e echo first & exec httpd -f -p 127.0.0.1:8080 -h /tmp"]
  ports: [{name: web, containerPort: 8080}]
  readinessProbe: {httpGet: {port: web}, periodSeconds: 1, timeoutSeconds: 30}
- name: grpc
  image: witness:1
  command: [witness, health, "localhost:9000"]
  readinessProbe: {grpc: {port: 9000}, periodSeconds: 1, timeoutSeconds: 30}
- name: tcp
  image: busybox:1
  readinessProbe: {tcpSocket: {port: 8081}, periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 1}`}

func TestPodServes(t *testing.T) {
	c, clients := shared(t)
	n := c.NamedNamespace(t, "serving", enforced)
	wantAdmission(t, n, verdict{"early", "network", picking("web", "22"), idle})
	assert.Equal(t, "the warnings", c.Apply(n.Name, serving.YAML()).Stderr, "")
	unopened := strings.NewReplacer("serving", "unopened", "8080-8081", "8081").Replace(serving.YAML())
	assert.Contains(t, c.Apply(n.Name, unopened, "--dry-run=server").Stderr, "on a port that is not open")
	clients.Start(manifest{Name: "client", Runc: true, Spec: idle})

	unready := func(p pod) bool {
		return strings.Contains(n.AwaitText("pods/serving", ""), "unready status: [tcp]") && p.Container("tcp").State.Running.StartedAt != ""
	}
	address := n.Await("serving", unready).Status.PodIP
	n.AwaitEvent("serving", address+":8081: connect: connection refused")
	for range 2 {
		server := n.Shell("serving/tcp", "httpd -f -p 8081 -h /tmp >/dev/null 2>&1 & echo $!").OK(t)
		n.Await("serving", pod.Ready)
		n.Shell("serving/tcp", "kill "+server).OK(t)
		n.Await("serving", unready)
	}

	clients.Shell("client", "wget -qO- "+address+":8080").Prints(t, "served")
	// This server takes one connection, so the shim's knocks were none.
	clients.Shell("client", "nc "+address+" 9002").Prints(t, "first")
	n.Shell("serving/tcp", "wget -qO- 127.0.0.1:9001").Prints(t, "served")
	clients.Shell("client", "wget -qO- "+address+":9001").Fails(t, "Connection refused")
	clients.Shell("client", "nc "+cluster.NodeIP+" 443 </dev/null").OK(t)
	n.Shell("serving/tcp", "nc "+cluster.NodeIP+" 443 </dev/null").Fails(t, "unreachable")

	forward, err := c.Service("kubectl", "-n", n.Name, "port-forward", "serving", "18080:8080")
	assert.NoError(t, err)
	defer forward.Kill()
	n.Eventually(func() error {
		page := c.Script(`exec 3<>/dev/tcp/127.0.0.1/18080; printf 'GET / HTTP/1.0\r\n\r\n' >&3; cat <&3`)
		return assert.Missing(page.Stdout+forward.Log(), "served")
	})
}

func TestPolicyAgreesWithShimOnPorts(t *testing.T) {
	c, _ := shared(t)
	n := c.NamedNamespace(t, "picking")
	verdicts := []verdict{
		{"inherited", "", picking("web-child", " 8080-8081/TCP,9010 "), idle},
		{"none", "", picking("web-closed", "None"), idle},
		{"closed-again", "network", picking("web-closed", "8080"), idle},
		{"across-a-gap", "network", picking("web", "8081-9000"), idle},
		{"past-the-end", "network", picking("web", "9010-9011"), idle},
		{"udp", "network", picking("web", "8080/udp"), idle},
		{"falling", "network", picking("web", "9002-9001"), idle},
	}
	wantVerdictsOfShim(t, n, verdicts)
	c.Kubectl("label", "namespace", n.Name, "bellglass.io/enforce=true").OK(t)
	for _, v := range verdicts {
		v.name += "-again"
		wantAdmission(t, n, v)
	}
	byDefault := manifest{Name: "by-default", Annotations: profile("web-child"), Spec: server.Spec}
	assert.Equal(t, "the warnings", c.Apply(n.Name, byDefault.YAML()).Stderr, "")
	n.Await(byDefault.Name, pod.Ready)
}

func TestIngressPolicyOpensTheProfilesPorts(t *testing.T) {
	c, n := shared(t)
	const from, web = "--set=networkPolicy.ingress.from[0].podSelector.matchLabels.app=client", `--set=profiles.web=ingress.ports = [80\, "90-99"]`
	namespaces := "--set=networkPolicy.ingress.namespaces={" + n.Name + "}"
	render(c, namespaces, web).Fails(t, "from is empty")
	render(c, namespaces, from).Fails(t, "no port to open")
	n.Apply(render(c, namespaces, from, web, "--show-only=templates/networkpolicy-ingress.yaml").OK(t))
	n.Kubectl("get", "networkpolicy/bellglass-ingress", "-o", "jsonpath={.spec.ingress[0]['from', 'ports']}").Prints(t,
		`[{"podSelector":{"matchLabels":{"app":"client"}}}] [{"port":80,"protocol":"TCP"},{"endPort":99,"port":90,"protocol":"TCP"}]`)
}

func TestPolicyCompilesWithNoPorts(t *testing.T) {
	c, n := shared(t)
	c.Apply(n.Name, render(c, "--show-only=templates/policy.yaml").OK(t), "--dry-run=server").OK(t)
}
