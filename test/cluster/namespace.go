package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// waitLimit bounds a wait for a pod. It is generous, for a busy machine.
const waitLimit = 2 * time.Minute

// A Namespace belongs to one test. Methods with no error or result to inspect
// stop the test when they fail.
type Namespace struct {
	Name    string
	cluster *Cluster
	t       testing.TB
}

var namespaces atomic.Int64

func namespacePath(name string) string { return "/api/v1/namespaces/" + name }

// Namespace makes a namespace with the given labels ("key: 'value'"). When the
// test ends its pods are deleted, and if it failed its events are logged.
func (c *Cluster) Namespace(t testing.TB, labels ...string) *Namespace {
	t.Helper()
	return c.NamedNamespace(t, fmt.Sprintf("test-%d", namespaces.Add(1)), labels...)
}

// NamedNamespace is Namespace, for a name that a config refers to.
func (c *Cluster) NamedNamespace(t testing.TB, name string, labels ...string) *Namespace {
	t.Helper()
	n := &Namespace{Name: name, cluster: c, t: t}
	_, err := c.Request(http.MethodPost, namespacePath(""), fmt.Sprintf("metadata: {name: %s, labels: {%s}}", name, strings.Join(labels, ", ")))
	assert.NoError(n.t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("namespace %s:\n%s%s", name, n.Kubectl("get", "pods").Stdout, n.Kubectl("get", "events", "--field-selector=type=Warning").Stdout)
		}
		_, err := c.Request(http.MethodDelete, n.Path("pods?gracePeriodSeconds=1"), "")
		assert.NoError(n.t, err)
	})
	assert.NoError(n.t, c.awaitNamespace(name))
	return n
}

// For is the same namespace, for use in a subtest.
func (n *Namespace) For(t testing.TB) *Namespace {
	return &Namespace{Name: n.Name, cluster: n.cluster, t: t}
}

// Path is the API path of something in the namespace, such as "pods/a/log".
func (n *Namespace) Path(rest string) string { return namespacePath(n.Name) + "/" + rest }

// Kubectl runs kubectl in the namespace.
func (n *Namespace) Kubectl(args ...string) harness.Result { return n.Command(args...).Run() }

// Command prepares a run of kubectl in the namespace.
func (n *Namespace) Command(args ...string) *harness.Command {
	return n.cluster.Command("kubectl", append([]string{"-n", n.Name}, args...)...)
}

// Apply creates or updates the objects in YAML text.
func (n *Namespace) Apply(manifest string) {
	n.t.Helper()
	n.cluster.Apply(n.Name, manifest).OK(n.t)
}

// Shell runs a script in a pod's first container, or in the one named as
// "POD/CONTAINER".
func (n *Namespace) Shell(target, script string) harness.Result {
	pod, container, _ := strings.Cut(target, "/")
	return n.Kubectl("exec", pod, "--quiet", "--container="+container, "--", "sh", "-ec", script)
}

// A Manifest describes a pod.
type Manifest struct {
	Name string
	// Annotations are entries of a YAML map, separated by commas.
	Annotations string
	// Spec is the pod's spec as YAML, not indented.
	Spec string
	// Runc leaves out the RuntimeClass bellglass.
	Runc bool
}

// YAML is the whole pod.
func (m Manifest) YAML() string {
	spec := strings.TrimSpace(m.Spec)
	if !m.Runc {
		spec += "\nruntimeClassName: bellglass"
	}
	return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s, annotations: {%s}}\nspec:\n  %s\n",
		m.Name, m.Annotations, strings.ReplaceAll(spec, "\n", "\n  "))
}

// UnderRunc is the same pod without bellglass. Its name is NAME-runc.
func (m Manifest) UnderRunc() Manifest {
	m.Name, m.Runc = m.Name+"-runc", true
	return m
}

// Create creates pods.
func (n *Namespace) Create(pods ...Manifest) {
	n.t.Helper()
	for _, m := range pods {
		_, err := n.cluster.Request(http.MethodPost, n.Path("pods?fieldValidation=Strict"), m.YAML())
		assert.NoError(n.t, err)
	}
}

// Admit asks the API server whether it would accept a pod.
func (n *Namespace) Admit(m Manifest) error {
	_, err := n.cluster.Request(http.MethodPost, n.Path("pods?fieldValidation=Strict&dryRun=All"), m.YAML())
	return err
}

// Start creates pods and waits until they are ready. It returns the first.
func (n *Namespace) Start(pods ...Manifest) Pod {
	n.t.Helper()
	n.Create(pods...)
	for _, m := range pods[1:] {
		n.Await(m.Name, Pod.Ready)
	}
	return n.Await(pods[0].Name, Pod.Ready)
}

// Pod reads a pod.
func (n *Namespace) Pod(name string) Pod {
	n.t.Helper()
	return n.Await(name, func(Pod) bool { return true })
}

// Eventually stops the test unless check returns nil before long.
func (n *Namespace) Eventually(check func() error) {
	n.t.Helper()
	assert.NoError(n.t, harness.Await(waitLimit, check))
}

// Await waits until a pod is as wanted, as in Await("a", Pod.Ready).
func (n *Namespace) Await(name string, wanted func(Pod) bool) (pod Pod) {
	n.t.Helper()
	n.Eventually(func() (err error) {
		if pod, err = Read[Pod](n.cluster, n.Path("pods/"+name)); err == nil && !wanted(pod) {
			err = fmt.Errorf("pod %s is still %+v", name, pod.Status)
		}
		return err
	})
	return pod
}

// AwaitText waits until the answer at a Path holds phrase, and returns it.
func (n *Namespace) AwaitText(path, phrase string) (text string) {
	n.t.Helper()
	n.Eventually(func() error {
		answer, err := n.cluster.Request(http.MethodGet, n.Path(path), "")
		if text = string(answer); err == nil && !strings.Contains(text, phrase) {
			err = fmt.Errorf("%q is missing from %s: %.4000s", phrase, path, text)
		}
		return err
	})
	return text
}

// AwaitEvent waits until an event of a pod holds phrase.
func (n *Namespace) AwaitEvent(pod, phrase string) {
	n.t.Helper()
	n.AwaitText("events?fieldSelector=involvedObject.name="+pod, phrase)
}

// Delete deletes a pod with its own grace period, and waits until it is gone.
func (n *Namespace) Delete(name string) {
	n.t.Helper()
	path := n.Path("pods/" + name)
	_, err := n.cluster.Request(http.MethodDelete, path, "")
	assert.NoError(n.t, err)
	n.Eventually(func() error {
		pod, err := Read[Pod](n.cluster, path)
		if failure, ok := errors.AsType[*APIError](err); ok && failure.Code == http.StatusNotFound {
			return nil
		}
		return errors.Join(err, fmt.Errorf("pod %s is still there: %+v", name, pod.Status))
	})
}
