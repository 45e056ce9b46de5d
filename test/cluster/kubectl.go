package cluster

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/harness"
)

// waitLimit bounds a wait for a pod. It is generous, for a busy machine.
const waitLimit = 2 * time.Minute

// Kubectl runs kubectl as the cluster's administrator.
func (c *Cluster) Kubectl(args ...string) harness.Result { return c.Run("kubectl", args...) }

// Helm runs helm as the cluster's administrator.
func (c *Cluster) Helm(args ...string) harness.Result {
	helm := c.Command("helm", args...)
	helm.Timeout = 6 * time.Minute // past helm's own, whose message says more
	return helm.Run()
}

// Apply runs kubectl apply on YAML or JSON text.
func (c *Cluster) Apply(namespace, manifest string, flags ...string) harness.Result {
	apply := c.Command("kubectl", append([]string{"-n", namespace, "apply", "--validate=false", "-f", "-"}, flags...)...)
	// Without the marker, kubectl takes YAML that begins with a brace for JSON.
	apply.Stdin = strings.NewReader("---\n" + manifest)
	return apply.Run()
}

// A Namespace belongs to one test. Methods with no result to inspect stop the
// test when they fail.
type Namespace struct {
	Name    string
	cluster *Cluster
	t       testing.TB
}

var namespaces atomic.Int64

// Namespace makes a namespace with the given labels ("key=value"). When the
// test ends its pods are deleted, and if it failed its events are logged.
func (c *Cluster) Namespace(t testing.TB, labels ...string) *Namespace {
	t.Helper()
	return c.NamedNamespace(t, fmt.Sprintf("test-%d", namespaces.Add(1)), labels...)
}

// NamedNamespace is Namespace, for a name that a config refers to.
func (c *Cluster) NamedNamespace(t testing.TB, name string, labels ...string) *Namespace {
	t.Helper()
	n := &Namespace{Name: name, cluster: c, t: t}
	c.Apply(name, "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}").OK(t)
	if len(labels) > 0 {
		c.Kubectl(append([]string{"label", "--overwrite", "namespace", name}, labels...)...).OK(t)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("namespace %s:\n%s", name, n.Kubectl("get", "pods,events").Stdout)
		}
		n.Kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false").OK(t)
	})
	if err := c.awaitNamespace(name); err != nil {
		t.Fatal(err)
	}
	return n
}

// Kubectl runs kubectl in the namespace.
func (n *Namespace) Kubectl(args ...string) harness.Result {
	return n.cluster.Kubectl(append([]string{"-n", n.Name}, args...)...)
}

// Apply creates or updates the objects in YAML or JSON text.
func (n *Namespace) Apply(manifest string) {
	n.t.Helper()
	n.cluster.Apply(n.Name, manifest).OK(n.t)
}

// Exec runs a command in a pod's first container.
func (n *Namespace) Exec(pod string, command ...string) harness.Result {
	return n.Kubectl(append([]string{"exec", pod, "--"}, command...)...)
}

// Get returns a field of an object, as in Get("pod/a", "{.status.phase}").
func (n *Namespace) Get(object, jsonPath string) string {
	n.t.Helper()
	return n.Kubectl("get", object, "-o", "jsonpath="+jsonPath).OK(n.t)
}

// Wait waits for a condition of kubectl wait, such as "condition=Ready",
// "delete" or "jsonpath={.status.phase}=Succeeded".
func (n *Namespace) Wait(object, condition string) {
	n.t.Helper()
	wait := n.cluster.Command("kubectl", "-n", n.Name, "wait", object, "--for="+condition, "--timeout="+waitLimit.String())
	wait.Timeout = 2 * waitLimit
	wait.Run().OK(n.t)
}

// Await polls kubectl until it prints phrase, and returns all that it printed.
// Await("host-mount", "describe", "pod/a") waits for a refusal.
func (n *Namespace) Await(phrase string, args ...string) (output string) {
	n.t.Helper()
	if err := harness.Await(waitLimit, func() error {
		result := n.Kubectl(args...)
		if output = result.Stdout; !strings.Contains(output, phrase) {
			time.Sleep(300 * time.Millisecond) // kubectl is costly to start
			return fmt.Errorf("%q is missing from %s", phrase, result)
		}
		return nil
	}); err != nil {
		n.t.Fatal(err)
	}
	return output
}
